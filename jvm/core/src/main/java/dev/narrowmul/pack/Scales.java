package dev.narrowmul.pack;

import dev.narrowmul.kernel.Finish;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Kernel;
import dev.narrowmul.kernel.ScaleRecord;

/**
 * What turns a weight's codes into its values, block by block.
 *
 * @param block values to a scale, a power of two
 * @param streams the scales, then any zero points that are stored apart from them
 */
public record Scales(Finish finish, int block, float center, Stream... streams) {
    /** The longest chain of multiply-adds. */
    public static final int LONGEST_GROUP = 128;

    /** A block that holds any row whole. */
    static final int WHOLE_ROW = 1 << 30;

    static final Scales NONE = new Scales(Finish.PLAIN, WHOLE_ROW, 0);

    /**
     * Scale records, a column of the plane to each row of the weight, in a thin weight too.
     *
     * @param kernels one for the scales or zero points, and another if the records hold minimums too
     * @param sharing 1, or how many consecutive panels of the weight, whole strips of them, use one panel of the plane
     */
    public record Stream(ScaleRecord record, int records, Kernel[] kernels, Plane plane, int sharing) {
        static Stream pack(ScaleRecord record, int columns, long blocks, int sharing, Rows words) {
            int[] buffer = new int[Rows.RUN];
            int records = (int) Math.ceilDiv(blocks, record.blocks);
            long length = (long) records * (record.bytes / 4);
            Plane plane = Plane.of(columns, length, 0, 320, (column, first, count) -> {
                words.read(column, first * 4, count * 4, buffer);
                return buffer;
            });
            Kernel[] kernels = new Kernel[record.outputs];
            for (int output = 0; output < kernels.length; output++) kernels[output] = Kernel.scales(record, output);
            return new Stream(record, records, kernels, plane, sharing);
        }
    }

    public boolean coversWholeRows() {
        return block == WHOLE_ROW;
    }

    public int group() {
        return Math.min(block, LONGEST_GROUP);
    }

    public int blockShift() {
        return Integer.numberOfTrailingZeros(block);
    }

    /** Whether value {@code first} is the first of a window of blocks. */
    public boolean startsWindow(int first) {
        return (first & (long) Frame.WINDOW * block - 1) == 0;
    }

    /** Where {@link #decodeWindow} leaves the scale of a value, for the first column. */
    public long slot(int value) {
        return (value >> blockShift() & Frame.WINDOW - 1) * Frame.STRIP_BYTES;
    }

    /** Decodes the window of blocks that holds value {@code first}, for the strip that holds a row, into the scratch. */
    public void decodeWindow(Frame frame, int row, int first) {
        int firstBlock = first >> blockShift() & -Frame.WINDOW;
        frame.targetAt = 0;
        for (Stream stream : streams) {
            int words = stream.record.bytes / 4;
            int recordShift = Integer.numberOfTrailingZeros(stream.record.blocks);
            int firstRecord = firstBlock >> recordShift;
            int panel = row / Frame.STRIP_COLUMNS * Frame.STRIP;
            frame.depth = Math.min(Frame.WINDOW >> recordShift, stream.records - firstRecord);
            stream.plane.point(frame, stream.sharing > 1 ? panel / stream.sharing : panel, (long) firstRecord * words);
            if (stream.sharing > 1) frame.panels = 1;
            for (Kernel kernel : stream.kernels) {
                kernel.run(frame);
                frame.targetAt += Frame.OFFSETS;
            }
        }
    }

    long byteSize() {
        long bytes = 0;
        for (Stream stream : streams) bytes += stream.plane.byteSize();
        return bytes;
    }

    void release() {
        for (Stream stream : streams) stream.plane.release();
    }
}

package dev.narrowmul.pack;

import dev.narrowmul.kernel.Finish;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Kernel;
import dev.narrowmul.kernel.Lanes;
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
     * @param sharing how many consecutive panels of the weight use one panel of the plane
     */
    public record Stream(ScaleRecord record, Kernel kernel, Plane plane, int sharing) {
        static Stream pack(ScaleRecord record, int columns, long blocks, int sharing, Rows words) {
            int[] buffer = new int[Rows.RUN];
            long length = Math.ceilDiv(blocks, record.blocks) * (record.bytes / 4);
            Plane plane = Plane.of(columns, length, 320, (column, first, count) -> {
                words.read(column, first * 4, count * 4, buffer);
                return buffer;
            });
            return new Stream(record, Kernel.scales(record), plane, sharing);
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

    /** Decodes the window of blocks that holds value {@code first}, for some panels, into the scratch. */
    public void decodeWindow(Frame frame, int firstPanel, int panels, int first) {
        int firstBlock = first >> blockShift() & -Frame.WINDOW;
        for (int s = 0; s < streams.length; s++) {
            Stream stream = streams[s];
            Plane plane = stream.plane;
            long recordBytes = stream.record.bytes * (long) Lanes.COUNT;
            long at = firstBlock / stream.record.blocks * recordBytes;
            frame.depth = (int) Math.min(Frame.WINDOW / stream.record.blocks, (plane.pitch - at) / recordBytes);
            for (int p = 0; p < panels; p++) {
                frame.read(plane.words, (firstPanel + p) / stream.sharing * plane.pitch + at, 0, 1);
                frame.targetAt = s * Frame.OFFSETS + p * Lanes.BYTES;
                stream.kernel.run(frame);
            }
        }
    }

    long byteSize() {
        long bytes = 0;
        for (Stream stream : streams) bytes += stream.plane.words.byteSize();
        return bytes;
    }

    void release() {
        for (Stream stream : streams) stream.plane.release();
    }
}

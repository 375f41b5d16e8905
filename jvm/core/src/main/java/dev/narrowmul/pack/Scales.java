package dev.narrowmul.pack;

import dev.narrowmul.kernel.Coding;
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
     * @param kernels one for the scales or zero points, and another if the records hold minimums too
     * @param rowKernels the same, for rows that are decoded one by one
     * @param sharing 1, or how many consecutive panels of the weight, whole strips of them, use one panel of the plane
     */
    public record Stream(
            ScaleRecord record, int records, Kernel[] kernels, Kernel[] rowKernels, Plane plane, int sharing) {
        static Stream pack(ScaleRecord record, int columns, long blocks, int sharing, Rows words) {
            ScaleRecord quicker = record.withSmallHalves();
            Stream stream = quicker == record ? null : pack(quicker, Coding.F16_SMALL, columns, blocks, sharing, words);
            return stream != null ? stream : pack(record, Coding.F32, columns, blocks, sharing, words);
        }

        /** Returns null if the coding cannot hold the words. */
        private static Stream pack(
                ScaleRecord record, Coding coding, int columns, long blocks, int sharing, Rows words) {
            int[] buffer = new int[Rows.RUN];
            int records = (int) Math.ceilDiv(blocks, record.blocks);
            long length = (long) records * (record.bytes / 4);
            Plane plane = Plane.inStrips(columns, length, 0).filled(columns, 320, (column, first, count) -> {
                words.read(column, first * 4, count * 4, buffer);
                return coding.encode(buffer, count * Integer.SIZE / coding.bits) ? buffer : null;
            });
            if (plane == null) return null;
            Kernel[] kernels = new Kernel[record.outputs];
            Kernel[] rowKernels = new Kernel[record.outputs];
            for (int output = 0; output < kernels.length; output++) {
                kernels[output] = Kernel.scales(record, output);
                rowKernels[output] = Kernel.rowScales(record, output);
            }
            return new Stream(record, records, kernels, rowKernels, plane, sharing);
        }

        /** Points a frame at the records of a window of blocks, which holds whole ones, from a panel of the weight on. */
        private void point(Frame frame, int panel, int firstBlock, int window) {
            int recordShift = Integer.numberOfTrailingZeros(record.blocks);
            int firstRecord = firstBlock >> recordShift;
            frame.depth = Math.min(window >> recordShift, records - firstRecord);
            plane.point(frame, sharing > 1 ? panel / sharing : panel, (long) firstRecord * (record.bytes / 4));
            if (sharing > 1) frame.panels = 1;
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
        frame.targetAt = 0;
        for (Stream stream : streams) {
            stream.point(
                    frame,
                    row / Frame.STRIP_COLUMNS * Frame.STRIP,
                    first >> blockShift() & -Frame.WINDOW,
                    Frame.WINDOW);
            for (Kernel kernel : stream.kernels) {
                kernel.run(frame);
                frame.targetAt += Frame.OFFSETS;
            }
        }
    }

    /** Decodes the scales of the chunk from value {@code first}, for the panel that holds a row, into the row scales. */
    void decodeChunk(Frame frame, int row, int first) {
        frame.targetAt = 0;
        for (Stream stream : streams) {
            stream.point(frame, row / Lanes.COUNT, first >> blockShift() & -chunkWindow(), chunkWindow());
            for (Kernel kernel : stream.rowKernels) {
                kernel.run(frame);
                frame.targetAt += Frame.ROW_OFFSETS;
            }
        }
    }

    /** Sets the arguments with which a row kernel finds the scales that {@link #decodeChunk} left. */
    void pointAtChunk(Frame frame, int row, int first) {
        frame.scalesAt = (first >> blockShift() & chunkWindow() - 1) * Lanes.COUNT + row % Lanes.COUNT;
        frame.blockShift = blockShift();
        frame.center = center;
    }

    /** No record holds more than 16 blocks. */
    private int chunkWindow() {
        return Math.max(16, Frame.THIN_CHUNK >> blockShift());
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

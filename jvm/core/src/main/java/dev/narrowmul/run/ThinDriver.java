package dev.narrowmul.run;

import dev.narrowmul.kernel.Coding;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Kernel;
import dev.narrowmul.kernel.Lanes;
import dev.narrowmul.pack.Codes;
import dev.narrowmul.pack.Packed;
import dev.narrowmul.pack.RowDecoder;
import java.util.Arrays;

/** The swap route: a chunk of a thin weight is decoded once, and the activations stream past it where they lie. */
final class ThinDriver {
    /** By tile rows, tile columns, and whether the activations are on the heap. */
    private static final Kernel[][][] DOTS = new Kernel[5][4][2];

    static {
        for (int rows = 1; rows < DOTS.length; rows++) {
            for (int columns = 1; columns < DOTS[rows].length; columns++) {
                DOTS[rows][columns] = new Kernel[] {Kernel.dot(rows, columns, false), Kernel.dot(rows, columns, true)};
            }
        }
    }

    /** So many activation rows meet one tile of the weight, which meanwhile stays in the first-level cache. */
    private static final int BLOCK_ROWS = 24;

    private final Frame frame;
    private Packed weight;
    private Operand x;
    private int length;
    private int firstRow;
    private int rows;
    private int column;
    private int columns;
    private int tileRows;
    private int tileColumns;

    ThinDriver(Frame frame) {
        this.frame = frame;
    }

    void multiply(
            Product product, Operand input, int fromRow, int toRow, int fromColumn, int toColumn, Workbench bench) {
        weight = product.weight;
        x = product.staged == null ? input : product.staged.thinRows;
        length = product.staged == null ? weight.k() : weight.depth();
        firstRow = fromRow;
        rows = toRow - fromRow;
        column = fromColumn;
        columns = toColumn - fromColumn;
        product.loadBias(column, columns, bench);
        if (ShortRows.pay(weight, rows, columns)) {
            decode(0, columns, 0, 0);
            ShortRows.multiply(product, x, firstRow, rows, columns, bench);
        } else if (!multiplyByChunks(true, bench) && length < weight.depth()) {
            multiplyByChunks(false, bench);
        }
        product.target.writeRows(firstRow, rows, column, columns, frame.results, bench.converter);
    }

    void forget() {
        weight = null;
        x = null;
    }

    /**
     * Leaves the rows' results, bias included, end to end in the frame, and says whether none is NaN.
     *
     * @param overrun whether a row's padding may be whatever follows it. Its weights are zero, so that either changes
     *     nothing or gives a NaN.
     */
    private boolean multiplyByChunks(boolean overrun, Workbench bench) {
        tileColumns = Lanes.dotColumns(columns);
        tileRows = Lanes.dotRows(rows, columns);
        int blockRows = columns > tileColumns ? BLOCK_ROWS : tileRows;
        int pitch = frame.resultsPitch = (int) Codes.roundUp(columns, tileColumns);
        Arrays.fill(frame.results, 0, rows * pitch, 0);
        // As many chunks as the scratch holds are taken together, so that the rows are read in long runs.
        int span = Frame.THIN_ROWS / columns * Frame.THIN_CHUNK;
        for (int start = 0, depth = weight.depth(), end; start < depth; start = end) {
            end = start + Math.min(span, depth - start);
            for (int row = 0; row < rows; row += blockRows) {
                for (int first = start, slot = 0; first < end; first += Frame.THIN_CHUNK, slot += columns) {
                    multiplyBlock(row, Math.min(blockRows, rows - row), first, slot, overrun, bench);
                }
            }
        }
        boolean clean = true;
        for (int r = 0; r < rows; r++) {
            for (int c = 0; c < columns; c++) {
                float sum = frame.results[r * pitch + c];
                clean &= !Float.isNaN(sum);
                frame.results[r * columns + c] = sum + frame.bias[c];
            }
        }
        return clean;
    }

    /** The first block of rows decodes the chunk for the others, into the scratch's rows from {@code slot} on. */
    private void multiplyBlock(int row, int height, int first, int slot, boolean overrun, Workbench bench) {
        int count = Math.min(Frame.THIN_CHUNK, weight.depth() - first);
        boolean onHeap = locate(firstRow + row, height, first, count, overrun, bench);
        Kernel tile = DOTS[tileRows][tileColumns][onHeap ? 1 : 0];
        long blockAt = frame.externalAt;
        for (int c = 0; c < columns; c += tileColumns) {
            int width = Math.min(tileColumns, columns - c);
            if (weight.codes().coding() == Coding.F32) {
                weight.codes().point(frame, column + c, first / Lanes.COUNT);
                frame.panels = width;
            } else {
                // With no other block, every tile takes the same few, which stay in the first-level cache.
                int at = height == rows ? 0 : slot + c;
                if (row == 0) decode(c, width, first, at);
                frame.read(frame.scratch, Frame.PANELS + at * Frame.THIN_PITCH, Frame.THIN_PITCH, width);
            }
            frame.depth = count;
            for (int r = 0; r < height; r += tileRows) {
                frame.externalAt = blockAt + r * frame.externalPitch;
                frame.rows = height - r;
                frame.resultsAt = (row + r) * frame.resultsPitch + c;
                tile.run(frame);
            }
        }
    }

    private void decode(int from, int count, int first, int slot) {
        int values = Math.min(Frame.THIN_CHUNK, weight.length() - first);
        int padding = Math.min(Frame.THIN_CHUNK, weight.depth() - first) - values;
        for (int c = from; c < from + count; c++) {
            long at = Frame.PANELS + (slot + c - from) * Frame.THIN_PITCH;
            RowDecoder.weights(weight, column + c, first, values, c > 0, frame, at);
            // Padding is zero after scaling: a zero activation would not cancel an infinite or left-over value.
            if (padding > 0) frame.clear(at + 4L * values, 4L * padding);
        }
    }

    /** Points the frame at a chunk of some rows, copying it only if it must, and says whether it is on the heap. */
    private boolean locate(int row, int height, int first, int count, boolean overrun, Workbench bench) {
        int supplied = Math.min(count, length - first);
        frame.externalAt = x.offset + row * x.stride + first;
        frame.externalPitch = x.stride;
        boolean whole = supplied == count || overrun && x.holds(frame.externalAt + (height - 1) * x.stride + count);
        if (whole && x.array != null) {
            frame.x = x.array;
        } else if (whole && x.isPlainNative()) {
            frame.external = x.segment;
            return false;
        } else {
            frame.x = bench.row.atLeast(height * count);
            for (int r = 0; r < height; r++) {
                x.read(row + r, first, frame.x, r * count, supplied, bench.converter);
                Arrays.fill(frame.x, r * count + supplied, (r + 1) * count, 0);
            }
            frame.externalAt = 0;
            frame.externalPitch = count;
        }
        return true;
    }
}

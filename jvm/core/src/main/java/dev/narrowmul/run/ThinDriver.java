package dev.narrowmul.run;

import dev.narrowmul.FloatType;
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

    private ThinDriver() {}

    static void multiply(Product product, Operand x, int firstRow, int rows, int column, int columns, Workbench bench) {
        Packed weight = product.weight;
        Frame frame = bench.frame;
        product.loadBias(column, columns, bench);
        Operand input = product.staged == null ? x : product.staged.thinRows;
        if (ShortRows.pay(weight, rows, columns)) {
            decode(weight, column, columns, 0, weight.depth(), frame);
            ShortRows.multiply(product, input, firstRow, rows, columns, bench);
        } else {
            multiplyByChunks(product, input, firstRow, rows, column, columns, bench);
        }
        if (product.target.stride == columns) {
            product.target.write(firstRow, column, frame.results, 0, rows * columns, bench.converter);
            return;
        }
        for (int r = 0; r < rows; r++) {
            product.target.write(firstRow + r, column, frame.results, r * columns, columns, bench.converter);
        }
    }

    /** Leaves the rows' results, bias included, end to end in the frame. */
    private static void multiplyByChunks(
            Product product, Operand x, int firstRow, int rows, int column, int columns, Workbench bench) {
        Packed weight = product.weight;
        Frame frame = bench.frame;
        int tileColumns = Lanes.dotColumns(columns);
        int tileRows = Lanes.dotRows(rows, columns);
        int blockRows = columns > tileColumns ? BLOCK_ROWS : tileRows;
        int pitch = frame.resultsPitch = (int) Codes.roundUp(columns, tileColumns);
        int length = product.staged == null ? weight.k() : weight.depth();
        Arrays.fill(frame.results, 0, rows * pitch, 0);
        for (int first = 0, depth = weight.depth(); first < depth; first += Frame.THIN_CHUNK) {
            int count = Math.min(Frame.THIN_CHUNK, depth - first);
            decode(weight, column, columns, first, count, frame);
            frame.depth = count;
            for (int row = 0; row < rows; row += blockRows) {
                int height = Math.min(blockRows, rows - row);
                boolean onHeap = locate(x, firstRow + row, height, first, Math.min(count, length - first), bench);
                runTiles(DOTS[tileRows][tileColumns][onHeap ? 1 : 0], tileRows, row, columns, frame);
            }
        }
        for (int r = 0; r < rows; r++) {
            for (int c = 0; c < columns; c++)
                frame.results[r * columns + c] = frame.results[r * pitch + c] + frame.bias[c];
        }
    }

    /** Multiplies the block of rows that the frame points at. */
    private static void runTiles(Kernel tile, int tileRows, int firstRow, int columns, Frame frame) {
        long blockAt = frame.sourceAt;
        int rows = frame.panels;
        for (int c = 0; c < columns; c += Lanes.dotColumns(columns)) {
            frame.targetAt = Frame.PANELS + c * Frame.THIN_PITCH;
            frame.columns = columns - c;
            for (int r = 0; r < rows; r += tileRows) {
                frame.sourceAt = blockAt + r * frame.sourcePitch;
                frame.panels = rows - r;
                frame.resultsAt = (firstRow + r) * frame.resultsPitch + c;
                tile.run(frame);
            }
        }
    }

    private static void decode(Packed weight, int column, int columns, int first, int count, Frame frame) {
        int length = Math.min(count, weight.length() - first);
        for (int from = column; from < column + columns; ) {
            int to = Math.min(column + columns, (from | Frame.STRIP_COLUMNS - 1) + 1);
            for (int done = 0; done < length; done += Frame.THIN_PIECE) {
                int size = Math.min(Frame.THIN_PIECE, length - done);
                if (done == 0 || weight.scales().startsWindow(first + done)) {
                    weight.scales().decodeWindow(frame, from, first + done);
                }
                for (int c = from; c < to; c++) {
                    long at = Frame.PANELS + (c - column) * Frame.THIN_PITCH + 4L * done;
                    RowDecoder.codes(weight, c, first + done, size, frame, at);
                    RowDecoder.scale(weight, c, first + done, size, frame, at);
                }
            }
            from = to;
        }
        // Padding is zero after scaling: a zero activation would not cancel an infinite or left-over value.
        for (int c = 0; length < count && c < columns; c++) {
            frame.clear(Frame.PANELS + c * Frame.THIN_PITCH + 4L * length, 4L * (count - length));
        }
    }

    /** Points the frame at a chunk of some rows, copying it only if it must, and says whether it is on the heap. */
    private static boolean locate(Operand x, int row, int rows, int first, int supplied, Workbench bench) {
        Frame frame = bench.frame;
        int count = frame.depth;
        long at = x.offset + row * x.stride + first;
        if (supplied == count && x.array != null) {
            frame.x = x.array;
            frame.read(frame.scratch, at, x.stride, rows);
        } else if (supplied == count && x.type == FloatType.F32 && x.isNative() && !x.segment.isMapped()) {
            frame.read(x.segment, 4 * at, 4 * x.stride, rows);
            return false;
        } else {
            frame.x = bench.row.atLeast(rows * count);
            for (int r = 0; r < rows; r++) {
                x.read(row + r, first, frame.x, r * count, supplied, bench.converter);
                Arrays.fill(frame.x, r * count + supplied, (r + 1) * count, 0);
            }
            frame.read(frame.scratch, 0, count, rows);
        }
        return true;
    }
}

package dev.narrowmul.run;

import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Kernel;
import dev.narrowmul.kernel.Lanes;
import dev.narrowmul.pack.Packed;
import java.util.Arrays;

/** The swap route for many short rows: the decoded weight is turned, so that its outputs lie across the lanes. */
final class ShortRows {
    private static final int TILE_ROWS = Frame.SHORT_TILE_ROWS;

    /** By log2 of their passes. */
    private static final Kernel[] TILES = {
        Kernel.shortDot(1), Kernel.shortDot(2), Kernel.shortDot(4), Kernel.shortDot(8)
    };

    private ShortRows() {}

    /** Compares estimates in cycles. Turning costs once, and saves a fold across the lanes for each output. */
    static boolean pay(Packed weight, int rows, int columns) {
        if (!Lanes.VECTORS || weight.depth() == 0 || weight.depth() > Frame.CHUNK) return false;
        int turned = Math.ceilDiv(columns, Lanes.COUNT) * (depth(weight) + 16);
        int copying = weight.length() < weight.depth() ? 24 : 0;
        int folded = columns * (weight.depth() / Lanes.COUNT + 12) + copying;
        return rows * (folded - turned) > 4 * columns * depth(weight);
    }

    /** Leaves the rows' results, bias included, end to end in the frame. The weight must have been decoded. */
    static void multiply(Product product, Operand x, int firstRow, int rows, int columns, Workbench bench) {
        Frame frame = bench.frame;
        int length = product.weight.length();
        frame.depth = depth(product.weight);
        int panels = Math.ceilDiv(columns, Lanes.COUNT);
        int passes = Math.min(frame.depth / 4, 8);
        Kernel tile = TILES[Integer.numberOfTrailingZeros(passes)];
        turn(frame, columns, passes);
        frame.totalsAt = 0;
        frame.resultsPitch = columns;
        frame.x = bench.row.atLeast(TILE_ROWS * Frame.PITCH);
        Arrays.fill(frame.x, 0, TILE_ROWS * Frame.PITCH, 0);
        for (int row = 0; row < rows; row += TILE_ROWS) {
            for (int r = 0; r < Math.min(TILE_ROWS, rows - row); r++) {
                x.read(firstRow + row + r, 0, frame.x, r * Frame.PITCH, length, bench.converter);
            }
            // The last panel goes first, since its spare lanes land on the start of the next row.
            for (int panel = panels - 1; panel >= 0; panel--) {
                frame.targetAt = Frame.SHORT_PANELS + panel * Frame.SHORT_PANEL;
                frame.biasAt = panel * Lanes.COUNT;
                frame.resultsAt = row * columns + frame.biasAt;
                tile.run(frame);
            }
        }
    }

    /** A row of up to 16 values needs fewer than 32 partial sums, since the rest would stay zero. */
    private static int depth(Packed weight) {
        return weight.length() > 16 ? weight.depth() : Math.max(4, Integer.highestOneBit(2 * weight.length() - 1));
    }

    /** Writes each decoded row down a lane of the panels, in the order that the kernel's passes take its values. */
    private static void turn(Frame frame, int columns, int passes) {
        frame.clear(Frame.SHORT_PANELS + (columns - 1) / Lanes.COUNT * Frame.SHORT_PANEL, frame.depth * Lanes.BYTES);
        for (int c = 0; c < columns; c++) {
            long from = Frame.PANELS + c * Frame.THIN_PITCH;
            long to = Frame.SHORT_PANELS + c / Lanes.COUNT * Frame.SHORT_PANEL + c % Lanes.COUNT * 4L;
            for (int pass = 0; pass < passes; pass++) {
                for (int i = pass; i < frame.depth; i += passes, to += Lanes.BYTES) {
                    frame.scratch.set(Lanes.INT, to, frame.scratch.get(Lanes.INT, from + 4L * i));
                }
            }
        }
    }
}

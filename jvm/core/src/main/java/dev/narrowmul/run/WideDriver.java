package dev.narrowmul.run;

import dev.narrowmul.Route;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Kernel;
import dev.narrowmul.kernel.Lanes;
import dev.narrowmul.pack.Packed;
import dev.narrowmul.pack.Scales;

/** The gemv and gemm routes: one strip of a wide weight, from its first value to its last, for some rows. */
final class WideDriver {
    private WideDriver() {}

    static void multiply(Product product, int firstRow, int rows, int column, Workbench bench) {
        Packed weight = product.weight;
        Frame frame = bench.frame;
        int columns = Math.min(Frame.STRIP_COLUMNS, weight.n() - column);
        frame.x = product.staged.buffer.floats;
        frame.pairs = product.staged.pairs;
        frame.rounded = product.staged.rounded;
        frame.group = weight.scales().group();
        frame.blockShift = weight.scales().blockShift();
        frame.clear(Frame.TOTALS, rows * Frame.STRIP_BYTES);
        Kernel[] fused = weight.kernels().fused;
        int tileHeight = rows / Math.ceilDiv(rows, fused.length - 1);
        int width = Frame.STRIP;
        // Tiles of half a strip follow one half to its end, if it is a stream of its own.
        if (product.route == Route.GEMV) {
            width = Math.max(fused[tileHeight].panels, weight.codes().plane().interleavedAt(column / Lanes.COUNT));
        }
        for (int panel = 0; panel * Lanes.COUNT < columns; panel += width) {
            sweep(product, firstRow, rows, column, panel, width, frame);
        }
        product.loadBias(column, columns, bench);
        frame.depth = rows;
        frame.totalsAt = Frame.TOTALS;
        Kernel.DRAIN.run(frame);
        for (int r = 0; r < rows; r++) {
            product.target.write(firstRow + r, column, frame.results, r * Frame.STRIP_COLUMNS, columns, bench.converter);
        }
    }

    /** Runs along k over {@code width} panels of the strip. */
    private static void sweep(Product product, int firstRow, int rows, int column, int panel, int width, Frame frame) {
        Packed weight = product.weight;
        Scales scales = weight.scales();
        boolean fused = product.route == Route.GEMV;
        Kernel[] kernels = fused ? weight.kernels().fused : weight.kernels().overPanel;
        // When several tiles reuse a piece, a short one lets the prefetcher fetch the next meanwhile.
        int step = fused && rows < kernels.length ? Frame.CHUNK : Frame.PANEL_DEPTH;
        for (int first = 0, depth = weight.depth(); first < depth; first += step) {
            if (scales.startsWindow(first)) scales.decodeWindow(frame, column, first);
            weight.codes().point(frame, column / Lanes.COUNT + panel, first);
            frame.panels = Math.min(frame.panels, width);
            frame.depth = Math.min(step, depth - first);
            if (!fused) {
                frame.targetAt = Frame.PANELS;
                weight.kernels().decodeStrip.run(frame);
                frame.readPanels();
            }
            frame.scalesAt = scales.slot(first) + panel * Lanes.BYTES;
            frame.totalsAt = Frame.TOTALS + panel * Lanes.BYTES;
            tiles(product, kernels, first, firstRow, rows, frame);
        }
    }

    /** Covers the rows with tiles of nearly equal height, since a short last tile would wait on its loads. */
    private static void tiles(Product product, Kernel[] kernels, int first, int firstRow, int rows, Frame frame) {
        Activations staged = product.staged;
        int inChunk = first % Frame.CHUNK;
        frame.xAt = staged.rowAt(first, firstRow) + inChunk;
        frame.sumAt = staged.rowAt(first, firstRow) + Frame.CHUNK + inChunk / frame.group;
        int count = Math.ceilDiv(rows, kernels.length - 1);
        int shortest = rows / count;
        int taller = rows - shortest * count;
        for (int tile = 0; tile < count; tile++) {
            int height = tile < taller ? shortest + 1 : shortest;
            Kernel kernel = staged.paired ? product.weight.kernels().integer : kernels[height];
            kernel.run(frame);
            if (frame.panels > kernel.panels) {
                frame.movePairs(1);
                kernel.run(frame);
                frame.movePairs(-1);
            }
            frame.xAt += height * Frame.PITCH;
            frame.sumAt += height * Frame.PITCH;
            frame.totalsAt += height * Frame.STRIP_BYTES;
        }
    }
}

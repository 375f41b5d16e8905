package dev.narrowmul.run;

import dev.narrowmul.Route;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Kernel;
import dev.narrowmul.kernel.Lanes;
import dev.narrowmul.pack.Codes;
import dev.narrowmul.pack.Packed;
import dev.narrowmul.pack.Scales;

/** The gemv and gemm routes: one strip of a wide weight, from its first value to its last, for some rows. */
final class WideDriver {
    private WideDriver() {}

    static void multiply(Product product, int firstRow, int rows, int column, Workbench bench) {
        Packed weight = product.weight;
        Codes codes = weight.codes();
        Scales scales = weight.scales();
        Frame frame = bench.frame;
        int columns = Math.min(Frame.STRIP_COLUMNS, weight.n() - column);
        int firstPanel = column / Lanes.COUNT;
        int panels = Math.ceilDiv(columns, Lanes.COUNT);
        boolean fused = product.route == Route.GEMV;
        frame.x = product.staged.buffer.floats;
        frame.pairs = product.staged.pairs;
        frame.rounded = product.staged.rounded;
        frame.group = scales.group();
        frame.blockShift = scales.blockShift();
        frame.clear(Frame.TOTALS, rows * Frame.STRIP_BYTES);
        int step = fused ? Frame.CHUNK : Frame.PANEL_DEPTH;
        for (int first = 0, depth = weight.depth(); first < depth; first += step) {
            if (scales.startsWindow(first)) scales.decodeWindow(frame, firstPanel, panels, first);
            frame.depth = Math.min(step, depth - first);
            frame.read(codes.plane().words, codes.offset(firstPanel, first), codes.plane().pitch, panels);
            if (!fused) {
                frame.targetAt = Frame.PANELS;
                weight.kernels().decodeStrip.run(frame);
                frame.read(frame.scratch, Frame.PANELS, Frame.PANEL_BYTES, panels);
            }
            tiles(product, fused ? weight.kernels().fused : weight.kernels().overPanel, first, firstRow, rows, frame);
        }
        product.loadBias(column, columns, bench);
        frame.depth = rows;
        frame.totalsAt = Frame.TOTALS;
        Kernel.DRAIN.run(frame);
        for (int r = 0; r < rows; r++) {
            product.target.write(firstRow + r, column, frame.results, r * Frame.STRIP_COLUMNS, columns, bench.converter);
        }
    }

    /** Covers the rows with tiles of nearly equal height, since a short last tile would wait on its loads. */
    private static void tiles(Product product, Kernel[] kernels, int first, int firstRow, int rows, Frame frame) {
        Activations staged = product.staged;
        long sourceAt = frame.sourceAt;
        int panels = frame.panels;
        long scalesAt = product.weight.scales().slot(first);
        int inChunk = first % Frame.CHUNK;
        int firstSum = Frame.CHUNK + inChunk / frame.group;
        int count = Math.ceilDiv(rows, Lanes.TILE_ROWS);
        int shortest = rows / count;
        int taller = rows - shortest * count;
        for (int tile = 0, row = 0; tile < count; tile++) {
            int height = tile < taller ? shortest + 1 : shortest;
            Kernel kernel = staged.paired ? product.weight.kernels().integer : kernels[height];
            int rowAt = staged.rowAt(first, firstRow + row);
            frame.xAt = rowAt + inChunk;
            frame.sumAt = rowAt + firstSum;
            for (int p = 0; p < panels; p += Lanes.tilePanels(height)) {
                frame.sourceAt = sourceAt + p * frame.sourcePitch;
                frame.panels = panels - p;
                frame.scalesAt = scalesAt + p * Lanes.BYTES;
                frame.totalsAt = Frame.TOTALS + row * Frame.STRIP_BYTES + p * Lanes.BYTES;
                kernel.run(frame);
            }
            row += height;
        }
    }
}

package dev.narrowmul.run;

import dev.narrowmul.Route;
import dev.narrowmul.kernel.Finish;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Kernel;
import dev.narrowmul.kernel.Lanes;
import dev.narrowmul.pack.Packed;
import dev.narrowmul.pack.Scales;

/** The gemv and gemm routes: strips of a wide weight, each from its first value to its last, for some rows. */
final class WideDriver {
    private final Frame frame;
    private Product product;
    private Packed weight;
    private int firstRow;
    private int rows;

    /** The rows are covered by tiles of nearly equal height, since a short last tile would wait on its loads. */
    private int tiles;

    private int height;
    private int tallerTiles;
    private Kernel tile;
    private Kernel tallerTile;

    WideDriver(Frame frame) {
        this.frame = frame;
    }

    void multiply(Product work, int fromRow, int toRow, int fromColumn, int toColumn, Workbench bench) {
        prepare(work, fromRow, toRow);
        // With no scales to share, tiles of half a strip follow one half to its end: two streams suit them best.
        boolean byHalves = product.route == Route.GEMV && weight.scales().finish() == Finish.PLAIN;
        int width = byHalves ? tile.panels : Frame.STRIP;
        for (int columns, column = fromColumn; column < toColumn; column += columns) {
            columns = Math.min(Frame.STRIP_COLUMNS, toColumn - column);
            frame.clear(Frame.TOTALS, rows * Frame.STRIP_BYTES);
            for (int panel = 0; panel * Lanes.COUNT < columns; panel += width) sweep(column, panel, width);
            drain(column, columns, bench);
        }
    }

    void forget() {
        product = null;
        weight = null;
    }

    private void prepare(Product work, int fromRow, int toRow) {
        product = work;
        weight = work.weight;
        firstRow = fromRow;
        rows = toRow - fromRow;
        Kernel[] byHeight = weight.kernels().tiles(work.route == Route.GEMV, weight.n());
        tiles = Math.ceilDiv(rows, byHeight.length - 1);
        height = rows / tiles;
        tallerTiles = rows % tiles;
        tile = work.staged.paired ? weight.kernels().integer : byHeight[height];
        tallerTile = tallerTiles > 0 ? byHeight[height + 1] : tile;
        frame.x = work.staged.buffer.floats;
        frame.pairs = work.staged.pairs;
        frame.rounded = work.staged.rounded;
        frame.group = weight.scales().group();
        frame.blockShift = weight.scales().blockShift();
    }

    /** Runs along k over {@code width} panels of the strip. */
    private void sweep(int column, int panel, int width) {
        Scales scales = weight.scales();
        boolean fused = product.route == Route.GEMV;
        // When several tiles reuse a piece, a short one lets the prefetcher fetch the next meanwhile.
        int step = fused && tiles == 1 && tile.panels == width ? Frame.CHUNK : Frame.PANEL_DEPTH;
        for (int first = 0, depth = weight.depth(); first < depth; first += step) {
            if (scales.startsWindow(first)) scales.decodeWindow(frame, column, first);
            weight.codes().point(frame, column / Lanes.COUNT + panel, first);
            frame.panels = Math.min(frame.panels, width);
            frame.depth = Math.min(step, depth - first);
            if (!fused) {
                frame.targetAt = Frame.PANELS;
                runOverStrip(weight.kernels().decodeStrip);
                frame.readPanels();
            }
            frame.scalesAt = scales.slot(first) + panel * Lanes.BYTES;
            frame.totalsAt = Frame.TOTALS + panel * Lanes.BYTES;
            runTiles(first);
        }
    }

    private void runTiles(int first) {
        int chunkAt = product.staged.rowAt(first, firstRow);
        int inChunk = first % Frame.CHUNK;
        frame.xAt = chunkAt + inChunk;
        frame.sumAt = chunkAt + Frame.CHUNK + (inChunk >> Integer.numberOfTrailingZeros(frame.group));
        for (int i = 0; i < tiles; i++) {
            runOverStrip(i < tallerTiles ? tallerTile : tile);
            int covered = i < tallerTiles ? height + 1 : height;
            frame.xAt += covered * Frame.PITCH;
            frame.sumAt += covered * Frame.PITCH;
            frame.totalsAt += covered * Frame.STRIP_BYTES;
        }
    }

    private void runOverStrip(Kernel kernel) {
        kernel.run(frame);
        if (frame.panels <= kernel.panels) return;
        frame.movePairs(1);
        kernel.run(frame);
        frame.movePairs(-1);
    }

    private void drain(int column, int columns, Workbench bench) {
        product.loadBias(column, columns, bench);
        frame.depth = rows;
        frame.totalsAt = Frame.TOTALS;
        Kernel.DRAIN.run(frame);
        for (int r = 0; r < rows; r++) {
            product.target.write(
                    firstRow + r, column, frame.results, r * Frame.STRIP_COLUMNS, columns, bench.converter);
        }
    }
}

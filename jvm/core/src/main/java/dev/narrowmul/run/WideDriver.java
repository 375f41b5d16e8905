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
    private final Outlet outlet;
    private Product product;
    private Packed weight;
    private int firstRow;
    private int rows;

    /** The rows are covered by some taller tiles and then by others. */
    private int tiles;

    private int tallerTiles;
    private int height;
    private int tallerHeight;
    private Kernel tile;
    private Kernel tallerTile;

    WideDriver(Frame frame) {
        this.frame = frame;
        outlet = new Outlet(frame);
    }

    void multiply(Product work, int fromRow, int toRow, int fromColumn, int toColumn, Workbench bench) {
        prepare(work, fromRow, toRow);
        frame.clear(Frame.TOTALS, rows * Frame.STRIP_BYTES);
        int columns = toColumn - fromColumn;
        int direct = Outlet.canReach(work.target) ? columns & -Frame.STRIP_COLUMNS : 0;
        // Short rows are quicker to write out all at once than to finish one by one.
        if (direct < columns && columns <= Frame.GATHERED) direct = 0;
        outlet.aimAt(work.target, firstRow, fromColumn);
        multiplyStrips(fromColumn, fromColumn + direct, bench);
        for (int column = fromColumn + direct; column < toColumn; column += columns) {
            columns = Math.min(Frame.GATHERED, toColumn - column);
            gather(column, columns, bench);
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
        cutRows(work.staged.tiles.mostRows());
        frame.x = work.staged.buffer.floats;
        frame.pairs = work.staged.pairs;
        frame.rounded = work.staged.rounded;
        frame.group = weight.scales().group();
        frame.blockShift = weight.scales().blockShift();
    }

    /**
     * Tiles are of nearly equal height, since a short last one would wait on its loads. But where registers are few, two
     * rows take as long as three, and a single row half that.
     */
    private void cutRows(int most) {
        tiles = Math.ceilDiv(rows, most);
        boolean singleLast = Lanes.VECTORS && most == 3 && rows % most == 1;
        height = singleLast ? 1 : rows / tiles;
        tallerHeight = singleLast ? most : height + 1;
        tallerTiles = singleLast ? tiles - 1 : rows % tiles;
    }

    /** Multiplies some columns into the frame's results, and copies them out. */
    private void gather(int column, int columns, Workbench bench) {
        int whole = columns & -Frame.STRIP_COLUMNS;
        // A partial strip goes first, since its spare columns land on the start of the next row.
        outlet.aimAtResults(whole, columns);
        multiplyStrips(column + whole, column + columns, bench);
        outlet.aimAtResults(0, columns);
        multiplyStrips(column, column + whole, bench);
        product.target.writeRows(firstRow, rows, column, columns, frame.results, bench.converter);
    }

    /** Takes whole strips, or one partial strip. */
    private void multiplyStrips(int from, int to, Workbench bench) {
        if (from == to) return;
        int columns = Math.min(Frame.STRIP_COLUMNS, to - from);
        int panels = Math.ceilDiv(columns, Lanes.COUNT);
        Activations staged = product.staged;
        tile = staged.paired ? weight.kernels().integer : staged.tiles.of(height, panels);
        tallerTile = tallerTiles > 0 ? staged.tiles.of(tallerHeight, panels) : tile;
        // With no scales to share, tiles of half a strip follow one half to its end: two streams suit them best.
        boolean byHalves = product.route == Route.GEMV && weight.scales().finish() == Finish.PLAIN;
        int width = byHalves ? tile.panels : Frame.STRIP;
        for (int column = from; column < to; column += columns) {
            product.loadBias(column, columns, bench);
            for (int panel = 0; panel < panels; panel += width) sweep(column, panel, width, panel + width >= panels);
            outlet.nextStrip();
        }
    }

    /** Runs along k over {@code width} panels of the strip. Its last sweep writes each tile out as it is finished. */
    private void sweep(int column, int panel, int width, boolean last) {
        Scales scales = weight.scales();
        boolean fused = product.route == Route.GEMV;
        // When several tiles reuse a piece, a short one lets the prefetcher fetch the next meanwhile.
        int step = fused && tiles == 1 && tile.panels == width ? Frame.CHUNK : Frame.PANEL_DEPTH;
        for (int first = 0, depth = weight.depth(); first < Math.max(1, depth); first += step) {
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
            runTiles(first, last && first + step >= depth);
        }
    }

    private void runTiles(int first, boolean last) {
        int chunkAt = product.staged.rowAt(first, firstRow);
        int inChunk = first % Frame.CHUNK;
        frame.xAt = chunkAt + inChunk;
        frame.sumAt = chunkAt + Frame.CHUNK + (inChunk >> Integer.numberOfTrailingZeros(frame.group));
        for (int i = 0, row = 0; i < tiles; i++) {
            runOverStrip(i < tallerTiles ? tallerTile : tile);
            int covered = i < tallerTiles ? tallerHeight : height;
            if (last) outlet.drain(row, covered);
            row += covered;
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
}

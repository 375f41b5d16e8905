package dev.narrowmul.run;

import dev.narrowmul.Route;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Lanes;
import dev.narrowmul.pack.Lease;
import dev.narrowmul.pack.Packed;
import java.util.Arrays;

/** One weight's share of a call, and how the current block of rows is cut into tasks. */
public final class Product {
    /** Tasks to a thread, where the shape allows: enough for a thread that starts late or runs slowly to do less. */
    private static final int TASKS_PER_THREAD = 8;

    /** Fewer rows than this in a task would not repay decoding the weight again. */
    private static final int FEWEST_ROWS = 24;

    public final Operand bias = new Operand();
    public final Operand output = new Operand();

    /** Where the current block's rows go: the output, or the outbox if only the caller may touch that. */
    final Operand target = new Operand();

    final Buffer outbox = new Buffer();
    final Buffer biasCopy = new Buffer();
    final Activations own = new Activations();

    Lease lease;
    Packed weight;
    Route route;

    /** Those of this product or of an earlier one; null if a thin weight reads the caller's rows. */
    Activations staged;

    int rows;
    int rowParts;
    int columnParts;

    /** Columns are dealt out in multiples of this. */
    private int columnUnit;

    int divide(int rowCount, int threads) {
        rows = rowCount;
        columnUnit = weight.isThin() ? Lanes.dotColumns(weight.n()) : Frame.STRIP_COLUMNS;
        // Threads that shared short rows would share their cache lines too.
        if (!weight.isThin() && weight.n() <= Frame.GATHERED && rows >= threads * FEWEST_ROWS)
            columnUnit = Frame.GATHERED;
        int units = Math.ceilDiv(weight.n(), columnUnit);
        int wanted = threads == 1 ? 1 : threads * TASKS_PER_THREAD;
        int mostRowParts = Math.max(1, rows / FEWEST_ROWS);
        rowParts = Math.ceilDiv(rows, Frame.MOST_ROWS);
        if (weight.isThin() || units < wanted && units % threads != 0) {
            rowParts = Math.min(Math.ceilDiv(rowParts, threads) * threads, Math.max(mostRowParts, threads));
            rowParts = Math.clamp(
                    rowParts,
                    Math.ceilDiv(rows, Frame.MOST_ROWS),
                    Math.ceilDiv(rows, units < threads ? 2 : FEWEST_ROWS));
        }
        columnParts = Math.min(units, Math.ceilDiv(weight.isThin() ? threads : wanted, rowParts));
        return rowParts * columnParts;
    }

    void run(int task, Operand x, Workbench bench) {
        int rowPart = task / columnParts;
        int firstRow = (int) ((long) rows * rowPart / rowParts);
        int endRow = (int) ((long) rows * (rowPart + 1) / rowParts);
        int first = column(task % columnParts);
        int end = column(task % columnParts + 1);
        if (weight.isThin()) bench.thin.multiply(this, x, firstRow, endRow, first, end, bench);
        else bench.wide.multiply(this, firstRow, endRow, first, end, bench);
    }

    /** Puts the bias of some columns in the frame; zeros if there is none. */
    void loadBias(int first, int count, Workbench bench) {
        if (bias.isAbsent()) Arrays.fill(bench.frame.bias, 0);
        else bias.read(0, first, bench.frame.bias, 0, count, bench.converter);
    }

    void tidy() {
        Lease held = lease;
        lease = null;
        weight = null;
        staged = null;
        bias.clear();
        output.clear();
        target.clear();
        outbox.trim();
        biasCopy.trim();
        own.tidy();
        held.release();
    }

    private int column(int part) {
        long units = Math.ceilDiv(weight.n(), columnUnit);
        return (int) Math.min(weight.n(), units * part / columnParts * columnUnit);
    }
}

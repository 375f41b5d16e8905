package dev.narrowmul.run;

import dev.narrowmul.kernel.Finish;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.pack.Packed;
import dev.narrowmul.pack.Scales;
import java.util.Arrays;

/**
 * A block of activation rows, staged for one weight: in its stored order, padded, and rounded in the int8 mode. For a
 * wide weight they lie chunk by chunk as {@link Frame#CHUNK} describes; for a thin one, row by row.
 */
final class Activations {
    final Buffer buffer = new Buffer();
    int[] pairs = {};
    int rows;
    boolean rounded;

    /** Whether the values are also in {@link #pairs}, for the integer tile. */
    boolean paired;

    /** Whether the values were multiplied by the fused tiles' gains, and whether that changed none of their digits. */
    private boolean withGains;

    volatile boolean exact;

    private Packed weight;

    /** The floats that a row takes. */
    static long rowSize(Packed weight) {
        return weight.isThin() ? weight.depth() : (long) Math.ceilDiv(weight.depth(), Frame.CHUNK) * Frame.PITCH;
    }

    void prepare(Packed target, int rowCount, boolean round, boolean fused) {
        weight = target;
        rows = rowCount;
        rounded = round;
        paired = fused && round && rows == 1 && weight.kernels().integer != null;
        withGains = fused && !paired && weight.kernels().gains != null;
        exact = true;
        int size = buffer.atLeast(rows * rowSize(weight)).length;
        if (paired && pairs.length < rowSize(weight)) pairs = new int[(int) Math.min(size, rowSize(weight))];
    }

    /** Whether another weight would be given the same values. */
    boolean suits(Packed other) {
        return !weight.isThin()
                && !other.isThin()
                && other.format() == weight.format()
                && other.kernels() == weight.kernels()
                && other.regrouping() == weight.regrouping()
                && other.scales().block() == weight.scales().block();
    }

    void tidy() {
        weight = null;
        buffer.trim();
        if (pairs.length > buffer.floats.length) pairs = new int[0];
    }

    /** The index of a row of the chunk that holds value {@code first}. */
    int rowAt(int first, int row) {
        return (first / Frame.CHUNK * rows + row) * Frame.PITCH;
    }

    void stage(Operand x, int row, Workbench bench) {
        int depth = weight.depth();
        int block = weight.scales().block();
        float[] values = bench.row.atLeast(depth);
        load(x, row, values, bench);
        float[] units = rounded ? bench.units.atLeast(Math.ceilDiv(depth, block)) : null;
        if (rounded) Rounding.round(values, depth, block, units);
        if (weight.isThin()) {
            int shift = weight.scales().blockShift();
            for (int i = 0; rounded && i < depth; i++) values[i] *= units[i >> shift];
            System.arraycopy(values, 0, buffer.floats, row * depth, depth);
            return;
        }
        for (int first = 0; first < depth; first += Frame.CHUNK) {
            int count = Math.min(Frame.CHUNK, depth - first);
            int at = rowAt(first, row);
            if (weight.scales().finish().isQuantized()) sumGroups(values, first, count, units, at + Frame.CHUNK);
            if (paired) pair(values, first, count, at);
            else if (withGains) applyGains(values, first, count, at, bench.frame.results);
            else System.arraycopy(values, first, buffer.floats, at, count);
        }
    }

    private void load(Operand x, int row, float[] values, Workbench bench) {
        int k = weight.k();
        if (weight.regrouping() == null) {
            x.read(row, 0, values, 0, k, bench.converter);
        } else {
            float[] supplied = bench.supplied.atLeast(k + 1);
            x.read(row, 0, supplied, 0, k, bench.converter);
            supplied[k] = 0;
            int[] order = weight.regrouping().order();
            for (int i = 0; i < order.length; i++) values[i] = supplied[order[i]];
        }
        Arrays.fill(values, weight.length(), weight.depth(), 0);
    }

    /** Stores each group's sum in the form that the finish takes it. */
    private void sumGroups(float[] values, int first, int count, float[] units, int at) {
        Scales scales = weight.scales();
        Finish finish = scales.finish();
        float factor = finish == Finish.CENTERED ? -scales.center() : finish == Finish.ZERO_POINT ? -1 : 1;
        float[] staged = buffer.floats;
        for (int from = first, group = scales.group(); from < first + count; from += group, at++) {
            float sum = sum(values, from, Math.min(from + group, first + count)) * factor;
            if (rounded) {
                float unit = units[from >> scales.blockShift()];
                staged[at + Frame.UNITS] = unit;
                if (finish == Finish.MINIMUM) sum *= unit;
            }
            staged[at] = sum;
        }
    }

    /** Adds sixteen values at a time, in a tree. */
    private static float sum(float[] v, int from, int to) {
        float sum = 0;
        for (int i = from; i < to; i += 16) sum += sumOfEight(v, i) + sumOfEight(v, i + 8);
        return sum;
    }

    private static float sumOfEight(float[] v, int i) {
        return ((v[i] + v[i + 1]) + (v[i + 2] + v[i + 3])) + ((v[i + 4] + v[i + 5]) + (v[i + 6] + v[i + 7]));
    }

    private void pair(float[] values, int first, int count, int at) {
        for (int i = 0; i < count; i += 4) {
            int from = first + i;
            int to = at + (i & -16) + (i & 15) / 2;
            pairs[to] = (int) values[from] & 0xFFFF | (int) values[from + 2] << 16;
            pairs[to + 1] = (int) values[from + 1] & 0xFFFF | (int) values[from + 3] << 16;
        }
    }

    // C2 vectorizes loops over arrays only if their indices are the same, hence the copies.
    private void applyGains(float[] values, int first, int count, int at, float[] spare) {
        System.arraycopy(values, first, spare, 0, count);
        if (!multiplyExactly(spare, weight.kernels().gains, weight.kernels().losses, count)) exact = false;
        System.arraycopy(spare, 0, buffer.floats, at, count);
    }

    private static boolean multiplyExactly(float[] values, float[] gains, float[] losses, int count) {
        int changed = 0;
        for (int i = 0; i < count; i++) {
            float value = values[i];
            float gained = value * gains[i];
            changed |= Float.floatToRawIntBits(gained * losses[i]) ^ Float.floatToRawIntBits(value);
            values[i] = gained;
        }
        return changed == 0;
    }
}

package dev.narrowmul.run;

import dev.narrowmul.kernel.Finish;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Kernel;
import dev.narrowmul.kernel.Lanes;
import dev.narrowmul.kernel.Reading;
import dev.narrowmul.kernel.Tiles;
import dev.narrowmul.pack.Codes;
import dev.narrowmul.pack.Packed;
import dev.narrowmul.pack.Scales;
import java.util.Arrays;

/**
 * A block of activation rows, staged for one weight: in its stored order, padded, and rounded in the int8 mode. For a
 * wide weight they lie chunk by chunk as {@link Frame#CHUNK} describes; for a thin one, row by row.
 */
final class Activations {
    /** Short rows are staged together, up to so many values. */
    private static final int BATCH_VALUES = 2048;

    final Buffer buffer = new Buffer();

    /** The buffer as a matrix, for a thin weight. */
    final Operand thinRows = new Operand();

    int[] pairs = {};
    int rows;
    boolean rounded;

    /** Whether the values are also in {@link #pairs}, for the integer tile. */
    boolean paired;

    /** The tiles whose gains the values were multiplied by, and whether that changed none of their digits. */
    Tiles tiles;

    volatile boolean exact;

    private Packed weight;

    /** The floats that a row takes. */
    static long rowSize(Packed weight) {
        return weight.isThin() ? weight.depth() : (long) Math.ceilDiv(weight.depth(), Frame.CHUNK) * Frame.PITCH;
    }

    void prepare(Packed target, int rowCount, boolean round, Reading reading) {
        weight = target;
        rows = rowCount;
        rounded = round;
        paired = reading != Reading.DECODED && round && rows == 1 && weight.kernels().integer != null;
        tiles = weight.kernels().tiles(paired ? Reading.DECODED : reading, rows);
        exact = true;
        int size = buffer.atLeast(rows * rowSize(weight)).length;
        thinRows.set(buffer.floats, 0, weight.depth());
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
        thinRows.clear();
        buffer.trim();
        if (pairs.length > buffer.floats.length) pairs = new int[0];
    }

    /** The index of a row of the chunk that holds value {@code first}. */
    int rowAt(int first, int row) {
        return (first / Frame.CHUNK * rows + row) * Frame.PITCH;
    }

    void stage(Operand x, int fromRow, int toRow, Workbench bench) {
        if (weight.depth() == 0) return;
        if (rounded || weight.regrouping() != null) {
            for (int row = fromRow; row < toRow; row++) stageAltered(x, row, bench);
            return;
        }
        int k = weight.k();
        int batch = Math.max(1, BATCH_VALUES / k);
        for (int row = fromRow; row < toRow; row += batch) {
            int count = Math.min(batch, toRow - row);
            long at = x.offset + row * x.stride;
            // The kernel reads whole vectors, and masks what lies past a row.
            if (x.array != null && x.holds(at + (count - 1) * x.stride + k + 16)) {
                bench.frame.x = x.array;
                distribute(row, count, (int) at, (int) x.stride, bench.frame);
            } else {
                bench.frame.x = bench.row.atLeast(count * k + 16L);
                x.readRows(row, count, k, bench.frame.x, bench.converter);
                distribute(row, count, 0, k, bench.frame);
            }
        }
    }

    private void stageAltered(Operand x, int row, Workbench bench) {
        int depth = weight.depth();
        Frame frame = bench.frame;
        frame.depth = (int) Codes.roundUp(depth, 16);
        float[] values = frame.x = bench.row.atLeast(frame.depth);
        load(x, row, values, bench);
        Arrays.fill(values, weight.length(), frame.depth, 0);
        float[] units = rounded ? round(bench) : null;
        if (weight.isThin()) {
            System.arraycopy(values, 0, buffer.floats, row * depth, depth);
            return;
        }
        distribute(row, 1, 0, 0, frame);
        if (rounded) addUnits(row, units);
        for (int first = 0; paired && first < depth; first += Frame.CHUNK) {
            pair(values, first, Math.min(Frame.CHUNK, depth - first), rowAt(first, row));
        }
    }

    /** Stages rows from the frame's array, with each group's sum in the form that the finish takes it. */
    private void distribute(int row, int count, int at, int pitch, Frame frame) {
        Scales scales = weight.scales();
        frame.xAt = at;
        frame.xPitch = pitch;
        frame.depth = weight.length();
        frame.rows = count;
        frame.group = scales.group();
        frame.sumFactor =
                scales.finish() == Finish.CENTERED ? -scales.center() : scales.finish() == Finish.ZERO_POINT ? -1 : 1;
        frame.gains = tiles.gains;
        frame.out = buffer.floats;
        frame.resultsAt = rowAt(0, row);
        frame.resultsPitch = rows * Frame.PITCH;
        (tiles.gains == null ? Kernel.STAGE : Kernel.STAGE_WITH_GAINS).run(frame);
        for (int lane = 0; tiles.gains != null && lane < Lanes.COUNT; lane++) {
            if (Float.floatToRawIntBits(frame.results[lane]) != 0) exact = false;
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
    }

    /** Rounds each block to integers from -127 to 127, and returns what one is worth in each. */
    private float[] round(Workbench bench) {
        Frame frame = bench.frame;
        frame.group = weight.scales().block();
        frame.blockShift = weight.scales().blockShift();
        int blocks = Math.ceilDiv(frame.depth, frame.group);
        float[] units = frame.out = bench.units.atLeast(blocks);
        Kernel.LARGEST.run(frame);
        for (int b = 0; b < blocks; b++) {
            float unit = units[b] / 127;
            // A subnormal unit is too coarse to keep the quotients within 127, and a non-finite one poisons the row.
            units[b] = unit < Float.MIN_NORMAL ? Math.nextUp(unit) : Float.isFinite(unit) ? unit : Float.NaN;
        }
        (weight.isThin() ? Kernel.ROUND_AND_RESTORE : Kernel.ROUND).run(frame);
        return units;
    }

    private void addUnits(int row, float[] units) {
        Scales scales = weight.scales();
        float[] staged = buffer.floats;
        for (int first = 0, at = 0, depth = weight.depth(); first < depth; first += scales.group(), at++) {
            if (first % Frame.CHUNK == 0) at = rowAt(first, row) + Frame.CHUNK;
            float unit = staged[at + Frame.UNITS] = units[first >> scales.blockShift()];
            if (scales.finish() == Finish.MINIMUM) staged[at] *= unit;
        }
    }

    /**
     * Stages the integer tile's factors, two to an int. The tile multiplies a code together with those above it in its
     * word, so a code's factor is its activation less what it has had from the factor of the code below.
     */
    private void pair(float[] values, int first, int count, int at) {
        int bits = weight.codes().coding().bits;
        int perWord = Integer.SIZE / bits;
        float radix = 1 << bits;
        // A quad's codes lie in the four bytes of a word, each above a code of the quad before, or of the byte before.
        for (int i = 0; i < count; i += 4) {
            int place = (i & perWord - 1) / 4;
            int from = first + i;
            int below = place > 0 ? from - 4 : from + perWord - 5;
            int to = at + (i & -16) + (i & 15 & -perWord) / 2 + place;
            pairs[to] = shorts(
                    place > 0 ? values[from] - radix * values[below] : values[from],
                    values[from + 2] - radix * values[below + 2]);
            pairs[to + perWord / 4] =
                    shorts(values[from + 1] - radix * values[below + 1], values[from + 3] - radix * values[below + 3]);
        }
    }

    /** Adding the constant leaves a small integer in a float's low bits, which is quicker than a cast. */
    private static int shorts(float low, float high) {
        return Float.floatToRawIntBits(low + 0x1.8p23f) & 0xFFFF | Float.floatToRawIntBits(high + 0x1.8p23f) << 16;
    }
}

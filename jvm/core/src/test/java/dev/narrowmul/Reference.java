package dev.narrowmul;

import dev.narrowmul.kernel.Finish;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Lanes;
import dev.narrowmul.pack.Packed;
import dev.narrowmul.pack.RowDecoder;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** The order of arithmetic, in plain scalar code. Every route must equal it bit for bit. */
final class Reference {
    private final Packed weight;
    private final Finish finish;
    private final int block;
    private final boolean rounded;
    private final Frame frame = new Frame();

    private Reference(Weight w, Compute compute) {
        weight = w.lease.packed;
        finish = weight.scales().finish();
        block = weight.scales().block();
        rounded = compute == Compute.INT8 && finish.isQuantized();
    }

    /** A row of activations in stored order. It is worth {@code values[i] * units[i / block]}. */
    private record Input(float[] values, float[] units) {}

    /** A row of the weight: a stored value for each input, and a scale and an offset for each block. */
    private record Row(float[] stored, float[] scales, float[] offsets) {}

    static float[] linear(float[] x, int m, Weight w, float[] bias, Compute compute) {
        Reference reference = new Reference(w, compute);
        int n = (int) w.n();
        int k = (int) w.k();
        Input[] inputs = new Input[m];
        for (int r = 0; r < m; r++) inputs[r] = reference.input(Arrays.copyOfRange(x, r * k, (r + 1) * k));
        float[] y = new float[m * n];
        for (int c = 0; c < n; c++) {
            Row row = n < 32 ? null : reference.row(c);
            float[] exact = n < 32 ? reference.inStoredOrder(w.rows(c)) : null;
            for (int r = 0; r < m; r++) {
                float total = n < 32 ? reference.thin(inputs[r], exact) : reference.wide(inputs[r], row);
                y[r * n + c] = total + (bias == null ? 0 : bias[c]);
            }
        }
        return y;
    }

    private float wide(Input input, Row row) {
        float[] x = input.values;
        int group = Math.min(block, 128);
        float total = 0;
        for (int from = 0; from < x.length; from += group) {
            int to = Math.min(from + group, x.length);
            float sum = finish.isQuantized() ? sum(x, from, to) : 0;
            float chain = finish == Finish.CENTERED ? -weight.scales().center() * sum : 0;
            for (int i = from; i < to; i++) chain = Math.fma(row.stored[i], x[i], chain);
            int b = from / block;
            if (finish == Finish.ZERO_POINT) chain = Math.fma(row.offsets[b], -sum, chain);
            chain *= input.units[b];
            total = finish == Finish.PLAIN ? total + chain : Math.fma(row.scales[b], chain, total);
            if (finish == Finish.MINIMUM) total = Math.fma(row.offsets[b], sum * input.units[b], total);
        }
        return total;
    }

    private static float sum(float[] x, int from, int to) {
        float[] partial = new float[16];
        for (int i = from; i < to; i++) partial[i % 16] += x[i];
        return fold(partial);
    }

    private static float fold(float[] partial) {
        for (int half = partial.length / 2; half > 0; half /= 2) {
            for (int i = 0; i < half; i++) partial[i] += partial[i + half];
        }
        return partial[0];
    }

    private float thin(Input input, float[] w) {
        float total = 0;
        for (int from = 0; from < w.length; from += 2048) {
            float[] partial = new float[32];
            for (int i = from; i < Math.min(from + 2048, w.length); i++) {
                partial[i % 32] = Math.fma(w[i], input.values[i] * input.units[i / block], partial[i % 32]);
            }
            total += fold(partial);
        }
        return total;
    }

    private Input input(float[] supplied) {
        float[] x = inStoredOrder(supplied);
        float[] units = new float[Math.ceilDiv(x.length, block)];
        Arrays.fill(units, 1);
        for (int b = 0; rounded && b < units.length; b++) {
            int to = Math.min((b + 1) * block, x.length);
            float largest = 0;
            for (int i = b * block; i < to; i++) largest = Math.max(largest, Math.abs(x[i]));
            float unit = Float.isFinite(largest) ? largest / 127 : Float.NaN;
            units[b] = unit < Float.MIN_NORMAL ? Math.nextUp(unit) : unit;
            for (int i = b * block; i < to; i++) x[i] = (int) Math.rint(x[i] / units[b]);
        }
        return new Input(x, units);
    }

    private float[] inStoredOrder(float[] supplied) {
        float[] stored = new float[weight.depth()];
        for (int i = 0; i < weight.length(); i++) {
            int from = weight.regrouping() == null ? i : weight.regrouping().order()[i];
            stored[i] = from < supplied.length ? supplied[from] : 0;
        }
        return stored;
    }

    // The decoders are held to ml_dtypes, gguf and ONNX Runtime by the Python tests.
    private Row row(int index) {
        int depth = weight.depth();
        int blocks = Math.ceilDiv(depth, block);
        Row row = new Row(new float[depth], new float[blocks], new float[blocks]);
        for (int first = 0; first < depth; first += 512) {
            int count = Math.min(512, depth - first);
            RowDecoder.codes(weight, index, first, count, frame, Frame.PANELS);
            MemorySegment.copy(frame.scratch, Lanes.FLOAT, Frame.PANELS, row.stored, first, count);
        }
        for (int b = 0; b < blocks; b++) {
            if (weight.scales().startsWindow(b * block)) weight.scales().decodeWindow(frame, index, b * block);
            long at = weight.scales().slot(b * block) + 4L * (index % Frame.STRIP_COLUMNS);
            row.scales[b] = frame.scratch.get(Lanes.FLOAT, at);
            row.offsets[b] = frame.scratch.get(Lanes.FLOAT, at + Frame.OFFSETS);
        }
        return row;
    }
}

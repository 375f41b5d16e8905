package dev.narrowmul;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.narrowmul.Samples.Kind;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Lanes;
import dev.narrowmul.run.Router;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Every route equals the reference bit for bit. */
class OrderTest {
    private final Random random = new Random(1);

    static List<Kind> kinds() {
        return Samples.all();
    }

    @ParameterizedTest
    @MethodSource("kinds")
    void everyTileHeight(Kind kind) {
        try (Weight w = kind.make(67, 41, random)) {
            int most = Router.mostGemvRows(w.lease.packed.codes().coding()) + 1;
            check(w, Samples.gaussian(most * (int) w.k(), random), 1, 2, 3, 4, 5, 6, 7, 8, most - 1, most);
        }
    }

    /** Past a chunk of activations, a window of scales, and a thin weight's chunk, with a tail after each. */
    @ParameterizedTest
    @MethodSource("kinds")
    void longRaggedRows(Kind kind) {
        for (int[] shape : new int[][] {{1, 4133}, {7, 2051}, {33, 1061}}) {
            try (Weight w = kind.make(shape[0], shape[1], random)) {
                check(w, Samples.gaussian(5 * (int) w.k(), random), 1, w.n() < 32 ? 5 : 2);
            }
        }
    }

    /** A NaN and an infinity stay in their rows, though the rows' ends are padded and their results overlap. */
    @ParameterizedTest
    @ValueSource(strings = {"F16", "NBITS4 regrouped"})
    void manyShortRows(String name) {
        for (int[] shape : new int[][] {{5, 1}, {31, 5}, {17, 9}, {16, 17}, {29, 70}, {16, 256}}) {
            try (Weight w = Samples.named(name).make(shape[0], shape[1], random)) {
                float[] x = Samples.gaussian(100 * shape[1], random);
                x[shape[1]] = Float.NaN;
                x[5 * shape[1] - 1] = Float.POSITIVE_INFINITY;
                check(w, x, 1, 100);
            }
        }
    }

    /** Scratch memory is reused, and a NaN left in a row's padding would survive its zero weight. */
    @ParameterizedTest
    @ValueSource(strings = {"F16", "NBITS4"})
    void tailsKeepNothingOfAnEarlierCall(String name) {
        for (int[] shape : new int[][] {{40, 1}, {40, 30}, {3, 2}, {20, 60}}) {
            int m = shape[1];
            float[] nans = new float[m * 64];
            Arrays.fill(nans, Float.NaN);
            float[] x = Samples.gaussian(m * 37, random);
            try (Engine engine = Engine.builder().threads(1).build();
                    Weight longer = Weight.pack(new float[shape[0] * 64], shape[0], 64);
                    Weight w = Samples.named(name).make(shape[0], 37, random)) {
                // Halves are always copied, even for a thin weight.
                Matrix unused = Matrix.of(new float[m * shape[0]], m, shape[0]);
                engine.linear(Samples.encoded(nans, FloatType.F16, m, 64), longer, null, unused);
                assertArrayEquals(Reference.linear(x, m, w, null, Compute.FP32), engine.linear(x, w));
            }
        }
    }

    /** A last strip of each width, alone and after others, has tiles of its own. */
    @ParameterizedTest
    @ValueSource(strings = {"BF16", "Q4_K"})
    void partialStrips(String name) {
        for (int n : new int[] {32, 40, 64, 81, 128, 129, 168}) {
            try (Weight w = Samples.named(name).make(n, 300, random)) {
                check(w, Samples.gaussian(29 * (int) w.k(), random), 1, 2, 4, 7, 29);
            }
        }
    }

    /** Kernels read and write whole vectors, past the end of a row where they can. */
    @ParameterizedTest
    @CsvSource({"F32, 1, 2051", "Q8_0, 7, 64", "F16, 7, 2051", "F16, 40, 37", "NBITS4, 70, 37", "F16, 200, 37"})
    void gapsBetweenRowsAreLeftAlone(String name, int n, int k) {
        int m = 30;
        int gap = 40;
        try (Weight w = Samples.named(name).make(n, k, random);
                Arena arena = Arena.ofShared()) {
            float[] x = Samples.gaussian(m * k, random);
            float[] expected = spread(Reference.linear(x, m, w, null, Compute.FP32), n, gap, 7);
            for (float between : new float[] {1e30f, Float.NaN, Float.NEGATIVE_INFINITY}) {
                for (boolean onHeap : new boolean[] {true, false}) {
                    Function<float[], MemorySegment> place =
                            onHeap ? MemorySegment::ofArray : values -> arena.allocateFrom(Lanes.FLOAT, values);
                    MemorySegment input = place.apply(spread(x, k, gap, between));
                    MemorySegment y = place.apply(spread(new float[m * n], n, gap, 7));
                    Engine.shared()
                            .linear(
                                    new Matrix(input, FloatType.F32, m, k, k + gap),
                                    w,
                                    null,
                                    new Matrix(y, FloatType.F32, m, n, n + gap));
                    assertArrayEquals(expected, y.toArray(Lanes.FLOAT));
                }
            }
        }
    }

    /** Gemv multiplies activations by powers of two, which these cannot all take. */
    @ParameterizedTest
    @ValueSource(strings = {"F16", "F8_E4M3", "F8_E5M2", "Q4_0", "Q4_1", "NBITS8 float zeros", "IQ4_NL"})
    void extremeActivations(String name) {
        try (Weight w = Samples.named(name).make(40, 96, random)) {
            for (int exponent : new int[] {-140, -120, -105, -90, -72, 21, 23, 30, 110}) {
                float[] x = Samples.gaussian(2 * 96, random);
                for (int i = 0; i < 96; i++) x[i] = Math.scalb(x[i], exponent);
                // A bias would hide the last digits of a tiny sum.
                check(w, x, new float[40], 1, 2);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"BF16", "NBITS4 packed zeros"})
    void moreRowsThanATaskHolds(String name) {
        int m = 2 * Frame.MOST_ROWS + 7;
        for (int n : new int[] {3, 35}) {
            try (Weight w = Samples.named(name).make(n, 150, random)) {
                check(w, Samples.gaussian(m * 150, random), m);
            }
        }
    }

    /** The reference shares the decoders with the kernels, but not with this check of what it computes. */
    @ParameterizedTest
    @MethodSource("kinds")
    void theReferenceIsAProduct(Kind kind) {
        for (int n : new int[] {2, 32}) {
            try (Weight w = kind.make(n, 1024, random)) {
                float[] x = Samples.gaussian(1024, random);
                float[] values = w.rows(0);
                double exact = 0;
                double largest = 0;
                double size = 0;
                for (int i = 0; i < x.length; i++) {
                    exact += (double) x[i] * values[i];
                    largest = Math.max(largest, Math.abs(values[i]));
                    size += Math.abs(x[i]);
                }
                assertEquals(exact, Reference.linear(x, 1, w, null, Compute.FP32)[0], 1e-6 * largest * size);
            }
        }
    }

    private static float[] spread(float[] values, int columns, int gap, float between) {
        float[] spread = new float[values.length / columns * (columns + gap)];
        Arrays.fill(spread, between);
        for (int i = 0; i < values.length; i++) spread[i + i / columns * gap] = values[i];
        return spread;
    }

    private void check(Weight w, float[] x, int... batches) {
        check(w, x, Samples.gaussian((int) w.n(), random), batches);
    }

    /** Multiplies the first rows of x in batches of each size. */
    private void check(Weight w, float[] x, float[] bias, int... batches) {
        int n = (int) w.n();
        int k = (int) w.k();
        for (Compute compute : Samples.modes(w)) {
            float[] expected = Reference.linear(x, x.length / k, w, bias, compute);
            try (Engine engine = Engine.builder().threads(3).compute(compute).build()) {
                for (int m : batches) {
                    float[] y = new float[m * n];
                    engine.linear(Arrays.copyOf(x, m * k), w, bias, y);
                    assertArrayEquals(Arrays.copyOf(expected, m * n), y, w + ", " + compute + ", m = " + m);
                }
            }
        }
    }
}

package dev.narrowmul;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Random;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** BF16 in 12 bits has the values and the results of the same weight in float32. */
class CompactTest {
    private static final int N = 239;
    private static final int K = 603;

    private final Random random = new Random(7);

    @Test
    void normalValues() {
        check(i -> FloatType.BF16.encode((float) random.nextGaussian() * 0.02f), true, 1, 2, 3, 4, 5, 6, 7, 33);
    }

    @Test
    void zerosOfBothSignsDoNotDefeatIt() {
        check(i -> random.nextBoolean() ? random.nextInt(2) << 15 : within(100, 15), true, 1);
    }

    @Test
    void theWidestSpanThatFits() {
        for (int lowest : new int[] {1, 2, 128}) check(i -> within(lowest, 15), true, 1);
        check(i -> within(100, 16), false, 1);
        check(i -> within(129, 15), false, 1);
    }

    @Test
    void strayValuesMakeTheirTilesRaw() {
        int[] strays = {0x0001, 0x807F, 0x0080, 0x7E00, 0x7F80, 0xFF80};
        check(i -> i % 6007 == 0 ? strays[i % strays.length] : within(120, 8), true, 1, 3, 33);
    }

    @Test
    void aSignallingNanKeepsItsBits() {
        check(i -> i == N * K - 1 ? 0x7F81 : within(120, 8), false, 1);
    }

    private int within(int lowestExponent, int binades) {
        return random.nextInt() & 0x807F | lowestExponent + random.nextInt(binades) << 7;
    }

    private void check(IntUnaryOperator pattern, boolean shrinks, int... batches) {
        short[] stored = new short[N * K];
        short[] transposed = new short[N * K];
        float[] values = new float[N * K];
        for (int i = 0; i < stored.length; i++) {
            stored[i] = transposed[i % K * N + i / K] = (short) pattern.applyAsInt(i);
            values[i] = Float.intBitsToFloat(stored[i] << 16);
        }
        try (Weight w = Weight.pack(Matrix.of(stored, FloatType.BF16, N, K));
                Weight fromKn = Weight.pack(Matrix.of(transposed, FloatType.BF16, K, N), Layout.KN);
                Weight wide = Weight.pack(values, N, K)) {
            assertEquals(shrinks && Info.current().vectorBits() == 512, w.byteSize() < 0.82 * 2 * N * K);
            assertArrayEquals(bits(values), bits(w.toFloats()));
            assertArrayEquals(bits(values), bits(fromKn.toFloats()));
            for (int m : batches) {
                float[] x = Samples.gaussian(m * K, random);
                assertArrayEquals(
                        Engine.shared().linear(x, wide), Engine.shared().linear(x, w), "m = " + m);
            }
        }
    }

    private static int[] bits(float[] values) {
        return IntStream.range(0, values.length)
                .map(i -> Float.floatToRawIntBits(values[i]))
                .toArray();
    }
}

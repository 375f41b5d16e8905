package dev.narrowmul.kernel;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Random;
import org.junit.jupiter.api.Test;

class FmaTest {
    private static final float[] EDGES = {
        0f,
        -0f,
        1f,
        -1f,
        Float.MIN_VALUE,
        -Float.MIN_NORMAL,
        Float.MAX_VALUE,
        -Float.MAX_VALUE,
        0x1p-75f,
        0x1p64f,
        Float.POSITIVE_INFINITY,
        Float.NEGATIVE_INFINITY,
        Float.NaN
    };

    @Test
    void edges() {
        for (float a : EDGES) {
            for (float b : EDGES) {
                for (float c : EDGES) check(a, b, c);
            }
        }
    }

    @Test
    void anyBits() {
        Random random = new Random(1);
        for (int i = 0; i < 1_000_000; i++) {
            float a = Float.intBitsToFloat(random.nextInt());
            float b = Float.intBitsToFloat(random.nextInt());
            check(a, b, i % 2 == 0 ? Float.intBitsToFloat(random.nextInt()) : -a * b);
        }
    }

    /** The product is a tie between two floats, and only an addend too small for a double breaks it. */
    @Test
    void roundsOnce() {
        for (int odd = 4097; odd < 5791; odd += 2) {
            check(odd, 4099, 0x1p-60f);
            check(odd, 4099, -0x1p-60f);
        }
    }

    private static void check(float a, float b, float c) {
        assertEquals(Math.fma(a, b, c), Fma.inSoftware(a, b, c), () -> a + " * " + b + " + " + c);
    }
}

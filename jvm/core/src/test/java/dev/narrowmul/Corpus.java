package dev.narrowmul;

import dev.narrowmul.Samples.Kind;
import dev.narrowmul.kernel.Allocation;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.Random;

/** One seeded product for each format, route and mode, and the digest of their results. Any JVM set-up can run it. */
final class Corpus {
    /** n, k and m: swap with long and short rows, gemv alone and in a batch, and gemm. Block formats round k up. */
    private static final int[][] SHAPES = {{3, 301, 5}, {13, 11, 14}, {69, 141, 1}, {33, 141, 3}, {33, 19, 41}};

    private Corpus() {}

    interface Multiplier {
        float[] linear(float[] x, int m, Weight w, float[] bias, Compute compute);
    }

    /** Prints the vector width and the digest. Products of the formats that match the argument run until compiled. */
    public static void main(String[] arguments) {
        String hot = arguments.length > 0 ? arguments[0] : "";
        long digest = digest((x, m, w, bias, compute) -> {
            try (Engine engine = Engine.builder().threads(1).compute(compute).build()) {
                float[] y = new float[m * (int) w.n()];
                if (w.format().name().matches(hot)) untilCompiled(() -> engine.linear(x, w, bias, y), w + ", m = " + m);
                engine.linear(x, w, bias, y);
                return y;
            }
        });
        System.out.println(Info.current().vectorBits() + " " + Long.toHexString(digest));
    }

    static long digest(Multiplier multiplier) {
        Random random = new Random(6);
        long digest = 0;
        for (Kind kind : Samples.all()) {
            for (int[] shape : SHAPES) {
                try (Weight w = kind.make(shape[0], shape[1], random)) {
                    float[] x = Samples.gaussian(shape[2] * (int) w.k(), random);
                    float[] bias = Samples.gaussian(shape[0], random);
                    for (Compute compute : Samples.modes(w)) {
                        // Arrays.hashCode makes all NaNs alike.
                        digest = digest * 1_000_003 + Arrays.hashCode(multiplier.linear(x, shape[2], w, bias, compute));
                    }
                }
            }
        }
        return digest;
    }

    static float[] inNativeMemory(Engine engine, float[] x, int m, Weight w, float[] bias) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment y = arena.allocate(ValueLayout.JAVA_FLOAT, m * w.n());
            MemorySegment input = arena.allocateFrom(ValueLayout.JAVA_FLOAT, x);
            engine.linear(input, w, arena.allocateFrom(ValueLayout.JAVA_FLOAT, bias), y);
            return y.toArray(ValueLayout.JAVA_FLOAT);
        }
    }

    /** Vector code allocates until C2 has compiled it, and for good if it boxes. Scalar code gets a fixed warm-up. */
    static void untilCompiled(Runnable product, String name) {
        if (Info.current().vectorBits() == 0) {
            for (int i = 0; i < 100; i++) product.run();
            return;
        }
        Instant deadline = Instant.now().plus(Duration.ofMinutes(1));
        while (Allocation.by(product) > 0) {
            if (Instant.now().isAfter(deadline)) throw new AssertionError(name + " never stops boxing");
        }
    }
}

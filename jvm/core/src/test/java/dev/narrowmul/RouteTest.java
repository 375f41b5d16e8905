package dev.narrowmul;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.narrowmul.kernel.Lanes;
import dev.narrowmul.kernel.Platform;
import dev.narrowmul.kernel.Watch;
import java.util.Arrays;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The kernels that run, and what {@code explain} says, on each side of each threshold. */
class RouteTest {
    private final Random random = new Random(2);

    @ParameterizedTest
    @CsvSource({
        "F32, 24, 12",
        "BF16, 24, 12",
        "F16, 24, 12",
        "NBITS2, 24, 12",
        "Q4_0, 24, 12",
        "Q8_0, 24, 12",
        "Q6_K, 16, 4"
    })
    void gemvEndsAtItsThreshold(String name, int withManyRegisters, int withFew) {
        int last = Lanes.MANY_REGISTERS ? withManyRegisters : withFew;
        for (int k : new int[] {1, 256, 777}) {
            try (Weight w = Samples.named(name).make(32, k, random)) {
                expect(Route.GEMV, 1, w);
                expect(Route.GEMV, last - 1, w);
                expect(Route.GEMV, last, w);
                expect(Route.GEMM, last + 1, w);
            }
        }
    }

    @ParameterizedTest
    @CsvSource({"1, SWAP, SWAP", "31, SWAP, SWAP", "32, GEMV, GEMM", "33, GEMV, GEMM"})
    void thinWeightsSwapAtEveryBatchSize(int n, Route alone, Route inABatch) {
        for (String name : new String[] {"F16", "NBITS4"}) {
            for (int k : new int[] {1, 200, 2100}) {
                try (Weight w = Samples.named(name).make(n, k, random)) {
                    expect(alone, 1, w);
                    expect(inABatch, 65, w);
                }
            }
        }
    }

    @ParameterizedTest
    @CsvSource({"256, 300, true", "257, 300, false", "8, 300, true", "8, 1, false"})
    void onlyManyShortRowsTurnAThinWeight(int k, int m, boolean turned) {
        try (Weight w = Samples.named("F16").make(16, k, random);
                Engine alone = Engine.builder().threads(1).build()) {
            assertEquals(turned && Lanes.VECTORS, any(run(alone, m, w), "Dot_SHORT"));
        }
    }

    @Test
    void compactBf16LeavesGemvSooner() {
        int last = Info.current().vectorBits() < 512 && Lanes.MANY_REGISTERS ? 24 : 12;
        try (Weight w = Samples.named("BF16").make(256, 512, random)) {
            expect(Route.GEMV, last, w);
            expect(Route.GEMM, last + 1, w);
        }
    }

    @Test
    void fp8LeavesGemvSoonerWhereSubnormalsAreSlow() {
        boolean quick = Platform.CURRENT.quickSubnormals();
        gemvEndsAtItsThreshold("F8_E4M3", quick ? 24 : 16, quick ? 12 : 4);
    }

    @ParameterizedTest
    @CsvSource({"0, U4_SUBNORMAL", "-90, U4_CENTERED", "30, U4_CENTERED", "-120, F32"})
    void extremeActivationsTakeTheNextQuickestTile(int exponent, String reading) {
        float[] x = new float[64];
        Arrays.fill(x, Math.scalb(Math.nextUp(1f), exponent));
        String expected = Platform.CURRENT.quickSubnormals() ? reading : reading.replace("SUBNORMAL", "CENTERED");
        try (Weight w = Samples.named("Q4_0").make(32, 64, random)) {
            Set<String> kernels = Watch.kernels(() -> Engine.shared().linear(x, w));
            assertTrue(any(kernels, "Tile_" + expected), kernels.toString());
        }
    }

    @ParameterizedTest
    @CsvSource({"F16, 16, 256", "F16, 5, 300", "Q4_0, 168, 64"})
    void warmingUpRunsTheKernelsOfEveryBatch(String name, int n, int k) {
        try (Weight w = Samples.named(name).make(n, k, random)) {
            Set<String> warmed = Watch.kernels(() -> Engine.shared().warmUp(w));
            for (int m = 1; m < 500; m += 1 + m / 16) {
                Set<String> cold = run(Engine.shared(), m, w);
                cold.removeAll(warmed);
                assertEquals(Set.of(), cold, "m = " + m);
            }
        }
    }

    @Test
    void onlyInt8ModeTakesIntegerLanes() {
        try (Weight w = Samples.named("Q4_0").make(32, 64, random);
                Engine int8 = Engine.builder().compute(Compute.INT8).build()) {
            assertEquals(Info.current().vectorBits() > 0, any(run(int8, 1, w), "IntegerTile"));
            assertFalse(any(run(Engine.shared(), 1, w), "IntegerTile"));
        }
    }

    @Test
    void onlyLargeProductsUseThreads() {
        try (Engine engine = Engine.builder().threads(4).build()) {
            assertEquals(1, engine.explain(1, Format.F16, 64, 64).threads());
            assertEquals(4, engine.explain(1, Format.F16, 4096, 4096).threads());
            assertTrue(engine.explain(4096, Format.F16, 1, 2048).threads() > 1);
        }
    }

    @Test
    void threadsPastTheCoresWaitForLargerProducts() {
        int cores = Runtime.getRuntime().availableProcessors();
        long n = 40L * cores * Lanes.COUNT;
        try (Engine engine = Engine.builder().threads(2 * cores).build()) {
            assertEquals(cores, engine.explain(1, Format.F16, n, 1024).threads());
            assertEquals(2 * cores, engine.explain(1, Format.F16, 4 * n, 1024).threads());
        }
    }

    private static void expect(Route route, int m, Weight w) {
        Set<String> kernels = run(Engine.shared(), m, w);
        Route seen = any(kernels, "Dot") ? Route.SWAP : any(kernels, "Decode") ? Route.GEMM : Route.GEMV;
        assertEquals(route, seen, w + ", m = " + m + ": " + kernels);
        assertEquals(route != Route.SWAP, any(kernels, "Tile"), kernels.toString());
        assertEquals(route, Engine.shared().explain(m, w).route());
        assertEquals(route, Engine.shared().explain(m, w.format(), w.n(), w.k()).route());
    }

    private static Set<String> run(Engine engine, int m, Weight w) {
        float[] x = new float[m * (int) w.k()];
        Arrays.fill(x, 0.5f);
        return Watch.kernels(() -> engine.linear(x, w));
    }

    private static boolean any(Set<String> kernels, String prefix) {
        return kernels.stream().anyMatch(name -> name.startsWith(prefix));
    }
}

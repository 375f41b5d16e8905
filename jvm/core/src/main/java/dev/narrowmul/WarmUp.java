package dev.narrowmul;

import dev.narrowmul.kernel.Allocation;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Lanes;
import dev.narrowmul.pack.Packed;
import dev.narrowmul.pack.Scales;
import dev.narrowmul.run.Router;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.locks.LockSupport;

/** Runs products until their kernels are compiled. */
final class WarmUp {
    /** How long to wait for one batch size's kernels. The scalar path may have no C2 to wait for. */
    private static final Duration PATIENCE = Duration.ofMillis(Lanes.VECTORS ? 10_000 : 200);

    /** Batches of up to so many rows use all of gemv's tiles between them. */
    private static final int EVERY_GEMV_TILE = 8;

    private WarmUp() {}

    static void run(Engine engine, Weight[] weights) {
        Map<List<Object>, Weight> smallest = new HashMap<>();
        for (Weight weight : weights) {
            if (weight.isClosed()) throw new IllegalStateException("the weight is closed");
            if (weight.n() * weight.k() == 0) continue;
            smallest.merge(kind(weight.lease.packed), weight, (a, b) -> a.byteSize() <= b.byteSize() ? a : b);
        }
        try {
            // A virtual thread's allocations cannot be read.
            CompletableFuture.runAsync(
                            () -> smallest.values().forEach(weight -> warm(engine, weight)),
                            Thread.ofPlatform().daemon().name("narrowmul-warm-up")::start)
                    .join();
        } catch (CompletionException failure) {
            if (failure.getCause() instanceof Error error) throw error;
            throw (RuntimeException) failure.getCause();
        }
    }

    private static List<Object> kind(Packed packed) {
        // The kernels depend on the last strip's width, on whether there are others, and on a short row's length.
        int n = packed.n();
        int width = n <= Frame.GATHERED ? n : Frame.GATHERED + 1 + Math.ceilDiv(n, Lanes.COUNT) % Frame.STRIP;
        List<Object> kind =
                new ArrayList<>(List.of(packed.kernels(), width, Math.min(packed.length(), Frame.CHUNK + 1)));
        for (Scales.Stream stream : packed.scales().streams()) kind.add(stream.record());
        return kind;
    }

    private static void warm(Engine engine, Weight weight) {
        Packed packed = weight.lease.packed;
        int mostGemvRows = Router.mostGemvRows(packed.codes().coding());
        try (Engine alone =
                Engine.builder().threads(1).compute(engine.compute()).build()) {
            for (int m = 1; m <= mostGemvRows + Lanes.TILE_ROWS; m++) {
                if (m <= EVERY_GEMV_TILE || m > mostGemvRows) warm(alone, engine, weight, m);
            }
            if (packed.isThin() && packed.depth() <= Frame.CHUNK) warm(alone, engine, weight, Frame.MOST_ROWS);
        }
    }

    private static void warm(Engine alone, Engine engine, Weight weight, int m) {
        float[] x = Checks.newFloats(m, weight.k());
        float[] y = Checks.newFloats(m, weight.n());
        Arrays.fill(x, 1);
        untilCompiled(() -> alone.linear(x, weight, null, y));
        // Threads may cut the rows into lower tiles.
        untilCompiled(() -> engine.linear(x, weight, null, y));
        if (m > 1 && !weight.lease.packed.isThin()) return;
        try (Arena arena = Arena.ofShared()) {
            MemorySegment nativeX = arena.allocateFrom(Lanes.FLOAT, x);
            MemorySegment nativeY = arena.allocateFrom(Lanes.FLOAT, y);
            untilCompiled(() -> alone.linear(nativeX, weight, null, nativeY));
        }
    }

    private static void untilCompiled(Runnable product) {
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        for (int round = 0; System.nanoTime() - deadline < 0; round++) {
            if (Allocation.by(product) == 0) return;
            // By now the compiler has been asked, and may need this core.
            if (round > 64) LockSupport.parkNanos(1_000_000);
        }
    }
}

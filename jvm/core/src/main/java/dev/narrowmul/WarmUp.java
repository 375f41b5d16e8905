package dev.narrowmul;

import com.sun.management.ThreadMXBean;
import dev.narrowmul.kernel.Coding;
import dev.narrowmul.kernel.Lanes;
import dev.narrowmul.pack.Codes;
import dev.narrowmul.pack.Packed;
import dev.narrowmul.pack.Scales;
import dev.narrowmul.run.Router;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.locks.LockSupport;

/** Runs products until their kernels are compiled. It can tell, because a kernel boxes its vectors until then. */
final class WarmUp {
    /** How long to wait for one batch size's kernels. The scalar path may have no C2 to wait for. */
    private static final Duration PATIENCE = Duration.ofMillis(Lanes.VECTORS ? 10_000 : 200);

    private static final ThreadMXBean THREADS = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);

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
        List<Object> kind = new ArrayList<>(List.of(packed.kernels(), Math.min(packed.n(), Codes.WIDE + 1)));
        for (Scales.Stream stream : packed.scales().streams()) kind.add(stream.record());
        return kind;
    }

    private static void warm(Engine engine, Weight weight) {
        Coding coding = weight.lease.packed.codes().coding();
        int mostGemvRows = Router.mostGemvRows(coding);
        try (Engine alone =
                        Engine.builder().threads(1).compute(engine.compute()).build();
                Arena arena = Arena.ofShared()) {
            for (int m = 1; m <= mostGemvRows + Lanes.TILE_ROWS; m++) {
                // Gemv's tiles are all in use by the time there are rows for a full one.
                if (m > Lanes.fusedRows(coding) && m <= mostGemvRows) continue;
                float[] x = Checks.newFloats(m, weight.k());
                float[] y = Checks.newFloats(m, weight.n());
                Arrays.fill(x, 1);
                untilCompiled(() -> alone.linear(x, weight, null, y));
                engine.linear(x, weight, null, y);
                if (!weight.lease.packed.isThin()) continue;
                MemorySegment nativeX = arena.allocateFrom(Lanes.FLOAT, x);
                MemorySegment nativeY = arena.allocateFrom(Lanes.FLOAT, y);
                untilCompiled(() -> alone.linear(nativeX, weight, null, nativeY));
            }
        }
    }

    private static void untilCompiled(Runnable product) {
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        for (int round = 0; System.nanoTime() - deadline < 0; round++) {
            long before = THREADS.getCurrentThreadAllocatedBytes();
            product.run();
            if (THREADS.getCurrentThreadAllocatedBytes() == before) return;
            // By now the compiler has been asked, and may need this core.
            if (round > 64) LockSupport.parkNanos(1_000_000);
        }
    }
}

package dev.narrowmul;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.narrowmul.kernel.Watch;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Many callers, hosts' executors, and things that go wrong during a call. */
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class LoadTest {
    private static final int N = 768;
    private static final int K = 1024;

    private final Random random = new Random(4);
    private final float[] x = Samples.gaussian(2 * K, random);

    @AutoClose
    private final Weight w = Samples.named("Q4_0").make(N, K, random);

    @AutoClose
    private final Engine engine = Engine.builder().threads(3).build();

    private final float[] expected = Reference.linear(x, 2, w, null, Compute.FP32);

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void manyCallersShareTheHelpers(boolean virtual) {
        Set<Thread> helpers = ConcurrentHashMap.newKeySet();
        Thread.Builder callers = (virtual ? Thread.ofVirtual() : Thread.ofPlatform()).name("caller");
        try (ExecutorService pool = Executors.newThreadPerTaskExecutor(callers.factory())) {
            Watch.during(() -> callFrom(pool, virtual ? 300 : 24, engine), kernel -> {
                if (!Thread.currentThread().getName().equals("caller")) helpers.add(Thread.currentThread());
            });
        }
        assertTrue(helpers.size() <= 2, helpers.toString());
    }

    @Test
    void callsFromTheHostsOwnThreadsDoNotDeadlock() {
        Set<String> names = ConcurrentHashMap.newKeySet();
        try (ExecutorService host = Executors.newFixedThreadPool(
                        2, Thread.ofPlatform().name("host").factory());
                Engine guest = Engine.builder().threads(4).executor(host).build()) {
            Watch.during(
                    () -> callFrom(host, 8, guest),
                    kernel -> names.add(Thread.currentThread().getName()));
        }
        assertEquals(Set.of("host"), new HashSet<>(names));
    }

    @Test
    void theCallerDoesWhatTheExecutorRefuses() {
        Engine.Builder builder = Engine.builder().threads(4).executor(task -> {
            throw new RejectedExecutionException();
        });
        try (Engine guest = builder.build()) {
            assertArrayEquals(expected, guest.linear(x, w));
        }
    }

    @Test
    void aHelpersExceptionReachesTheCallerAndTheEngineStillWorks() {
        RuntimeException fault = new RuntimeException("in a helper");
        Thread caller = Thread.currentThread();
        CompletableFuture<Void> thrown = new CompletableFuture<>();
        Runnable call = () -> assertSame(fault, assertThrows(RuntimeException.class, () -> engine.linear(x, w)));
        Watch.during(call, kernel -> {
            if (Thread.currentThread() != caller) {
                thrown.complete(null);
                throw fault;
            }
            if (kernel.startsWith("Tile")) thrown.join();
        });
        assertArrayEquals(expected, engine.linear(x, w));
    }

    @Test
    void closingTheWeightAndTheEngineLetsACallFinish() {
        Watch.during(() -> assertArrayEquals(expected, engine.linear(x, w)), kernel -> {
            w.close();
            engine.close();
        });
        assertEquals(
                "the engine is closed",
                assertThrows(IllegalStateException.class, () -> engine.linear(x, w))
                        .getMessage());
        assertEquals(
                "the weight is closed",
                assertThrows(IllegalStateException.class, () -> Engine.shared().linear(x, w))
                        .getMessage());
    }

    @Test
    void freeingTheOutputDuringACallThrows() {
        Arena arena = Arena.ofShared();
        MemorySegment y = arena.allocate(ValueLayout.JAVA_FLOAT, 2 * N);
        AtomicBoolean freed = new AtomicBoolean();
        Runnable call = () -> engine.linear(MemorySegment.ofArray(x), w, null, y);
        assertThrows(
                IllegalStateException.class,
                () -> Watch.during(call, kernel -> {
                    if (!freed.getAndSet(true)) arena.close();
                }));
        assertArrayEquals(expected, engine.linear(x, w));
    }

    @Test
    void anInterruptIsKeptAndChangesNoResult() {
        Thread.currentThread().interrupt();
        assertArrayEquals(expected, engine.linear(x, w));
        assertTrue(Thread.interrupted());
    }

    private void callFrom(ExecutorService callers, int count, Engine on) {
        Callable<float[]> calls = () -> {
            for (int i = 0; i < 4; i++) assertArrayEquals(expected, on.linear(x, w));
            return on.linear(x, w);
        };
        try {
            List<Future<float[]>> results = callers.invokeAll(Collections.nCopies(count, calls));
            for (Future<float[]> result : results) assertArrayEquals(expected, result.resultNow());
        } catch (InterruptedException timeout) {
            throw new AssertionError(timeout);
        }
    }
}

package dev.narrowmul.bridge;

import static dev.narrowmul.bridge.RooflineLoops.STREAM_BYTES;

import com.sun.management.ThreadMXBean;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.IntFunction;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;

/**
 * Measures how fast this machine reads memory and multiplies. Each figure is the best of many short trials. Needs the
 * vector module.
 */
public final class Roofline {
    private static final long TRIAL_NANOS = 10_000_000;
    private static final long COMPILER_NANOS = 60_000_000_000L;
    private static final int[] STREAM_COUNTS = {2, 4, 8};
    private static final int MOST_STREAMS = 8;
    private static final int CALLS_PER_STEP = 64;

    /** Takes the loops' results, so that the compiler cannot drop the loops. */
    private static volatile float sink;

    private Roofline() {}

    /** Returns the bytes a second that {@code threads} threads read, going round about {@code bytes} of memory. */
    public static double readRate(long bytes, int threads, double seconds) {
        // An odd count of pages between streams keeps them from sharing a few sets of the outer caches.
        long share = ((bytes / threads / MOST_STREAMS / STREAM_BYTES) | 1) * MOST_STREAMS * STREAM_BYTES;
        try (Arena arena = Arena.ofShared()) {
            MemorySegment memory = arena.allocate(share * threads, STREAM_BYTES);
            memory.fill((byte) 1); // Pages that were never written may all be one page.
            double best = 0;
            for (int streams : STREAM_COUNTS) {
                IntFunction<LongSupplier> readers =
                        thread -> new Reader(memory.asSlice(thread * share, share), streams);
                best = Math.max(best, bestRate(threads, seconds / STREAM_COUNTS.length, readers));
            }
            return best;
        }
    }

    /** Returns the float32 operations a second of {@code threads} threads; a fused multiply-add counts as two. */
    public static double flopRate(int threads, double seconds) {
        return bestRate(threads, seconds, _ -> Roofline::multiplyAdd);
    }

    private static long multiplyAdd() {
        for (int call = 0; call < CALLS_PER_STEP; call++) {
            keep(RooflineLoops.multiplyAdd(1 + sink));
        }
        return CALLS_PER_STEP * RooflineLoops.FLOPS;
    }

    /** Writes only for a result that never comes, since threads that write one field slow each other. */
    private static void keep(float result) {
        if (result < 0) {
            sink = result;
        }
    }

    /** Runs one step after another on each thread; a step returns the amount of work that it did. */
    private static double bestRate(int threads, double seconds, IntFunction<LongSupplier> stepOfThread) {
        List<LongSupplier> steps =
                IntStream.range(0, threads).mapToObj(stepOfThread).toList();
        awaitCompiler(steps.getFirst());
        long end = System.nanoTime() + (long) (seconds * 1e9);
        double best = 0;
        try (ExecutorService pool = Executors.newFixedThreadPool(threads)) {
            do {
                long start = System.nanoTime();
                List<CompletableFuture<Long>> running = steps.stream()
                        .map(step -> CompletableFuture.supplyAsync(() -> repeat(step, start + TRIAL_NANOS), pool))
                        .toList();
                long work = running.stream().mapToLong(CompletableFuture::join).sum();
                best = Math.max(best, work * 1e9 / (System.nanoTime() - start));
            } while (System.nanoTime() < end);
        }
        return best;
    }

    /** Vector API code boxes its vectors until it is compiled, and runs at a hundredth of its speed. */
    private static void awaitCompiler(LongSupplier step) {
        ThreadMXBean threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
        long deadline = System.nanoTime() + COMPILER_NANOS;
        while (System.nanoTime() < deadline) {
            long before = threads.getCurrentThreadAllocatedBytes();
            step.getAsLong();
            if (threads.getCurrentThreadAllocatedBytes() == before) {
                return;
            }
        }
        throw new IllegalStateException("cannot measure this machine's limits: the JIT did not compile the probes");
    }

    private static long repeat(LongSupplier step, long deadline) {
        long work = 0;
        do {
            work += step.getAsLong();
        } while (System.nanoTime() < deadline);
        return work;
    }

    /** Goes round its memory, and resumes where the last trial stopped, so that no trial finds its data cached. */
    private static final class Reader implements LongSupplier {
        private final MemorySegment memory;
        private final int streams;
        private final long gap;
        private long position;

        Reader(MemorySegment memory, int streams) {
            this.memory = memory;
            this.streams = streams;
            this.gap = memory.byteSize() / streams;
        }

        @Override
        public long getAsLong() {
            long at = position;
            for (int call = 0; call < CALLS_PER_STEP; call++) {
                keep(RooflineLoops.read(memory, at, streams, gap));
                at = at + STREAM_BYTES < gap ? at + STREAM_BYTES : 0;
            }
            position = at;
            return (long) CALLS_PER_STEP * streams * STREAM_BYTES;
        }
    }
}

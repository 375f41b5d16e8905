package dev.narrowmul.run;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;

/**
 * Numbered tasks that several threads work through. Each thread has a run of its own, so that it meets the same part of
 * a weight on every call, and then takes from the far end of the others'. Nobody waits for a thread that has not started.
 *
 * <p>A job is reused. A thread that arrives late may claim a task of the next round, which is as good: it reads what to
 * do only after its claim succeeds.
 */
final class Job {
    /** Longs from one thread's run to the next, to keep them in different cache lines. */
    private static final int SPACING = 16;

    private static final long SPIN_NANOS = 100_000;

    /** Each run's next task in the low half, and its end in the high half. */
    private final AtomicLongArray runs;

    private final AtomicInteger unfinished = new AtomicInteger();
    private volatile int threads;
    private volatile Throwable failure;
    private volatile Thread sleeper;
    private Task task;

    interface Task {
        void run(int index, Workbench bench);
    }

    Job(int mostThreads) {
        runs = new AtomicLongArray((mostThreads + 1) * SPACING);
    }

    void post(Task work, int from, int to, int threadCount) {
        int tasks = to - from;
        task = work;
        threads = threadCount;
        unfinished.set(tasks);
        for (int t = 0; t < threadCount; t++) {
            long first = from + Math.ceilDiv((long) tasks * t, threadCount);
            long end = from + Math.ceilDiv((long) tasks * (t + 1), threadCount);
            runs.set((t + 1) * SPACING, end << 32 | first);
        }
    }

    boolean wants(int thread) {
        return thread < threads;
    }

    /** Runs tasks until none is left to claim. */
    void work(int thread, Workbench bench) {
        int done = 0;
        for (int turn = 0, count = threads; turn < count; turn++) {
            int run = ((thread + turn) % count + 1) * SPACING;
            for (int index; (index = claim(run, turn == 0)) >= 0; done++) {
                try {
                    if (failure == null) task.run(index, bench);
                } catch (Throwable thrown) {
                    failure = thrown;
                }
            }
        }
        if (done > 0 && unfinished.addAndGet(-done) == 0) LockSupport.unpark(sleeper);
    }

    /** Waits for the tasks that other threads hold, and throws what any task threw. */
    void finish(boolean spin) {
        long start = System.nanoTime();
        while (spin && unfinished.get() > 0 && System.nanoTime() - start < SPIN_NANOS) Thread.onSpinWait();
        if (unfinished.get() > 0) sleep();
        Throwable thrown = failure;
        if (thrown == null) return;
        failure = null;
        if (thrown instanceof Error error) throw error;
        throw (RuntimeException) thrown;
    }

    // The other threads are writing to the caller's memory, so an interrupt cannot end the wait. It is kept for later.
    private void sleep() {
        boolean interrupted = false;
        sleeper = Thread.currentThread();
        while (unfinished.get() > 0) {
            LockSupport.park(this);
            interrupted |= Thread.interrupted();
        }
        sleeper = null;
        if (interrupted) Thread.currentThread().interrupt();
    }

    private int claim(int run, boolean fromFront) {
        while (true) {
            long state = runs.get(run);
            int first = (int) state;
            int end = (int) (state >>> 32);
            if (first >= end) return -1;
            if (runs.compareAndSet(run, state, fromFront ? state + 1 : state - (1L << 32)))
                return fromFront ? first : end - 1;
        }
    }
}

package dev.narrowmul.run;

import dev.narrowmul.kernel.Platform;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;

/**
 * An engine's helpers: threads of its own, or tasks on the host's executor. They help one job at a time, and a caller
 * always works on its own job, so concurrent callers neither wait for each other nor add threads.
 */
public final class Pool {
    /** How long an idle helper watches for the next job before it parks. It outlasts the gaps between a model's layers. */
    private static final long WATCH_NANOS = 200_000;

    /** After this long it offers its core to any other thread between looks. */
    private static final long POLITE_NANOS = 20_000;

    private final Helper[] helpers;
    private final Executor executor;
    private final AtomicReference<Job> current = new AtomicReference<>();

    private volatile int round;
    private volatile boolean closed;

    /** The executor may be null. */
    public Pool(int threads, Executor executor) {
        this.executor = executor;
        helpers = new Helper[threads - 1];
        for (int i = 0; i < helpers.length; i++) helpers[i] = new Helper(i + 1);
    }

    public int threads() {
        return helpers.length + 1;
    }

    public boolean isClosed() {
        return closed;
    }

    /** Ends the helpers. Calls under way finish on their callers' threads. */
    public void close() {
        closed = true;
        for (Helper helper : helpers) LockSupport.unpark(helper.thread);
    }

    void run(Job job, Job.Task task, int tasks, int mostThreads, Workbench bench) {
        int threads = Math.min(tasks, mostThreads);
        int alone = 0;
        // While another call has the helpers, this one makes progress alone and asks again after each task.
        for (; alone < tasks && (threads == 1 || !current.compareAndSet(null, job)); alone++) task.run(alone, bench);
        if (alone == tasks) return;
        job.post(task, alone, tasks, threads);
        round++;
        try {
            for (int i = 0; i < threads - 1; i++) helpers[i].wake();
        } finally {
            job.work(0, bench);
            current.set(null);
            job.finish(threads <= Router.CORES);
        }
    }

    private final class Helper implements Runnable {
        private final int index;

        /** Whether it is running or about to be. */
        private final AtomicBoolean awake = new AtomicBoolean();

        private volatile Thread thread;
        private Workbench bench;

        Helper(int index) {
            this.index = index;
        }

        void wake() {
            if (awake.get() || !awake.compareAndSet(false, true)) return;
            if (thread != null) {
                LockSupport.unpark(thread);
                return;
            }
            boolean started = false;
            try {
                if (bench == null) bench = new Workbench();
                if (executor != null) executor.execute(this);
                else startThread();
                started = true;
            } catch (RejectedExecutionException busy) {
                // The caller does this helper's share.
            } finally {
                if (!started) awake.set(false);
            }
        }

        private void startThread() {
            Thread.ofPlatform()
                    .daemon()
                    .inheritInheritableThreadLocals(false)
                    .name("narrowmul-", index)
                    .start(this);
        }

        @Override
        public void run() {
            if (executor != null) {
                helpUntilIdle(0);
                return;
            }
            thread = Thread.currentThread();
            while (!closed) {
                // Past the cores, a thread that watched would take time from one that works.
                helpUntilIdle(index < Router.CORES ? WATCH_NANOS : 0);
                while (!awake.get() && !closed) {
                    LockSupport.park(this);
                    Thread.interrupted();
                }
            }
        }

        private void helpUntilIdle(long watchNanos) {
            int seen;
            do {
                seen = round;
                long idleSince = help(System.nanoTime());
                for (long idle = 0; idle < watchNanos && !closed; idle = System.nanoTime() - idleSince) {
                    if (round != seen) {
                        seen = round;
                        idleSince = help(idleSince);
                    } else if (idle < POLITE_NANOS) {
                        Thread.onSpinWait();
                    } else {
                        Thread.yield();
                    }
                }
                awake.set(false);
                // A caller that still saw this helper awake has not woken it.
            } while (round != seen && awake.compareAndSet(false, true));
        }

        /** Returns when this helper was last wanted. */
        private long help(long lastWanted) {
            Job job = current.get();
            if (job == null || !job.wants(index) || Platform.threadLosesSubnormals()) return lastWanted;
            job.work(index, bench);
            bench.tidy();
            return System.nanoTime();
        }
    }
}

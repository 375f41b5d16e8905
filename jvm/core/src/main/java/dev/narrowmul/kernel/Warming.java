package dev.narrowmul.kernel;

import java.util.concurrent.locks.LockSupport;

/** Hurries one kernel through the JIT. Threads race on the counts, which need not be exact. */
final class Warming {
    /** HotSpot compiles a method after thousands of calls, and real ones are slow until then. Empty ones count too. */
    private static final int EMPTY_CALLS = 400;

    /** It is over after so many calls in a row that box nothing, or after so much time in calls that do. */
    private static final int CLEAN_CALLS = 48;

    private static final long PATIENCE_NANOS = 2_000_000_000;

    /** A small product is done before this much boxed work, and so never waits. */
    private static final long UNHURRIED_NANOS = 20_000_000;

    private static final long LONGEST_PAUSE_NANOS = 10_000_000;

    /** HotSpot may drop compiled code, so a thread checks one call in so many. A prime falls on each kernel in turn. */
    private static final int SPOT_CHECK_CALLS = 251;

    private int cleanCalls;
    private long boxedNanos;

    /** Whether the next call should go through {@link #run}. */
    boolean watches(Frame frame) {
        return cleanCalls < CLEAN_CALLS || --frame.callsToSpotCheck <= 0;
    }

    void run(Kernel.Code code, Frame frame) {
        long start = System.nanoTime();
        long allocated = Lanes.VECTORS ? Allocation.soFar() : 0;
        code.run(frame);
        boolean boxed = Lanes.VECTORS && Allocation.soFar() > allocated && boxedNanos < PATIENCE_NANOS;
        long spent = System.nanoTime() - start;
        frame.callsToSpotCheck = SPOT_CHECK_CALLS;
        if (!boxed && cleanCalls >= CLEAN_CALLS) return;
        cleanCalls = boxed ? 0 : cleanCalls + 1;
        int depth = frame.depth;
        frame.depth = 0;
        for (int i = 0; i < EMPTY_CALLS; i++) code.run(frame);
        frame.depth = depth;
        if (!boxed) return;
        // Boxed work gets little done, takes a core from the compilers, and fills their queues with the JDK's
        // fallbacks.
        if (boxedNanos > UNHURRIED_NANOS) LockSupport.parkNanos(Math.min(3 * spent, LONGEST_PAUSE_NANOS));
        boxedNanos += System.nanoTime() - start;
    }
}

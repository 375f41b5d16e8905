package dev.narrowmul.kernel;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;

/** Tells whether kernels are compiled, since they box their vectors until then. A virtual thread never sees any. */
public final class Allocation {
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();

    private Allocation() {}

    /** The bytes that an action allocates on this thread. */
    public static long by(Runnable action) {
        long before = soFar();
        action.run();
        return soFar() - before;
    }

    static long soFar() {
        return THREADS.getCurrentThreadAllocatedBytes();
    }
}

package dev.narrowmul.pack;

import java.util.concurrent.atomic.AtomicInteger;

/** Guards a packed weight's memory: closing stops new uses at once, and frees it when the last use ends. */
public final class Lease {
    private static final int CLOSED = Integer.MIN_VALUE;

    public final Packed packed;

    /** The uses under way, with the sign bit set once closed. */
    private final AtomicInteger state = new AtomicInteger();

    public Lease(Packed packed) {
        this.packed = packed;
    }

    public Lease acquire() {
        int seen;
        do {
            seen = state.get();
            if (seen < 0) throw new IllegalStateException("the weight is closed");
        } while (!state.compareAndSet(seen, seen + 1));
        return this;
    }

    public void release() {
        if (state.decrementAndGet() == CLOSED) packed.release();
    }

    public void close() {
        if (state.getAndUpdate(uses -> uses | CLOSED) == 0) packed.release();
    }

    public boolean isClosed() {
        return state.get() < 0;
    }
}

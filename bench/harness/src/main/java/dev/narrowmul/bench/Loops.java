package dev.narrowmul.bench;

import com.sun.management.ThreadMXBean;
import dev.narrowmul.Engine;
import dev.narrowmul.HalfDecoder;
import dev.narrowmul.Weight;
import java.lang.management.ManagementFactory;

/** Loops that Python starts and times, so that a figure for the Java API has no crossing of JPype in each call. */
public final class Loops {
    private Loops() {}

    /** Multiplies by each weight in turn. */
    public static Runnable linear(Engine engine, float[] x, Weight[] weights, float[] y) {
        return () -> {
            for (Weight weight : weights) {
                engine.linear(x, weight, null, y);
            }
        };
    }

    /** Decodes the same halves again and again. */
    public static Runnable decode(HalfDecoder decoder, short[] halves, float[] floats, int repeats) {
        return () -> {
            for (int i = 0; i < repeats; i++) {
                decoder.decode(halves, floats);
            }
        };
    }

    /** Returns the heap bytes that this thread allocates in one run of a loop. */
    public static long allocatedBy(Runnable loop) {
        ThreadMXBean threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
        long before = threads.getCurrentThreadAllocatedBytes();
        loop.run();
        return threads.getCurrentThreadAllocatedBytes() - before;
    }
}

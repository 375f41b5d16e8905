package dev.narrowmul;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.narrowmul.kernel.Allocation;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.pack.Lease;
import dev.narrowmul.pack.Packed;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Memory and threads are there while they are needed, and no longer. */
@Timeout(120)
class LifetimeTest {
    private final Random random = new Random(5);

    @Test
    void aDroppedWeightIsFreedAtALaterCollection() throws InterruptedException {
        Lease lease = Samples.named("BF16").make(40, 40, random).lease;
        while (!isFreed(lease.packed)) {
            System.gc();
            Thread.sleep(10);
        }
        assertTrue(lease.isClosed());
    }

    @Test
    void sharedCodesLastUntilTheirLastWeightCloses() {
        Weight first = Samples.named("NBITS4").make(40, 64, random);
        float[] values = first.toFloats();
        Weight second = first.withScales(first.toNBits().scales(), null);
        first.close();
        assertArrayEquals(values, second.toFloats());
        assertFalse(isFreed(first.lease.packed));
        second.close();
        assertTrue(isFreed(first.lease.packed));
    }

    @Test
    void anIdleEngineUsesNoCpuAndADroppedOneEndsItsThreads() throws InterruptedException {
        Set<Thread> before = Thread.getAllStackTraces().keySet();
        Engine engine = Engine.builder().threads(2).build();
        try (Weight w = Samples.named("BF16").make(512, 1024, random)) {
            engine.linear(new float[1024], w);
        }
        Set<Thread> started = new HashSet<>(Thread.getAllStackTraces().keySet());
        started.removeIf(thread -> before.contains(thread) || !thread.getName().startsWith("narrowmul"));
        assertEquals(1, started.size());
        Thread helper = started.iterator().next();
        while (helper.getState() != Thread.State.WAITING) Thread.sleep(1);
        Thread.sleep(50);
        long used = ManagementFactory.getThreadMXBean().getThreadCpuTime(helper.threadId());
        Thread.sleep(200);
        assertEquals(used, ManagementFactory.getThreadMXBean().getThreadCpuTime(helper.threadId()));
        assertEquals(2, engine.threads());
        engine = null;
        while (helper.isAlive()) {
            System.gc();
            helper.join(10);
        }
    }

    @Test
    void aWarmCallAllocatesNothing() {
        try (Weight w = Samples.named("Q4_0").make(256, 1024, random);
                Engine engine = Engine.builder().threads(2).build();
                Arena arena = Arena.ofShared()) {
            engine.warmUp(w);
            for (int m : new int[] {1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 23, 47}) {
                float[] x = new float[m * 1024];
                float[] y = new float[m * 256];
                MemorySegment nativeX = arena.allocate(4L * x.length);
                MemorySegment nativeY = arena.allocate(4L * y.length);
                Runnable calls = () -> {
                    engine.linear(x, w, null, y);
                    engine.linear(nativeX, w, null, nativeY);
                };
                // The first call at a new size grows the buffers, and a deoptimization may allocate once at any time.
                long least = Long.MAX_VALUE;
                for (int i = 0; i < 4; i++) least = Math.min(least, Allocation.by(calls));
                assertEquals(0, least, "m = " + m);
            }
        }
    }

    @Test
    void weightsOutgrowTheHeapAndAnOpenEngineLetsTheJvmExit() throws Exception {
        String flags = "-Xmx48m -XX:ActiveProcessorCount=3 " + ChildJvm.VECTOR_MODULE;
        assertEquals(
                "3 threads, 1024.0",
                ChildJvm.run(flags, LargeModel.class).lines().toList().getLast());
    }

    private static boolean isFreed(Packed packed) {
        Frame frame = new Frame();
        packed.codes().point(frame, 0, 0);
        return !frame.source.scope().isAlive();
    }

    static final class LargeModel {
        private LargeModel() {}

        public static void main(String[] arguments) {
            float[] ones = new float[1024 * 1024];
            Arrays.fill(ones, 1);
            List<Weight> weights = new ArrayList<>();
            for (int i = 0; i < 50; i++) weights.add(Weight.pack(ones, 1024, 1024));
            float[] y = Engine.shared().linear(Arrays.copyOf(ones, 1024), weights.getLast());
            System.out.println(Engine.shared().threads() + " threads, " + y[1023]);
        }
    }
}

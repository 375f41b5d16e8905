package dev.narrowmul.kernel;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;

/** Runs each kernel of this vector width on zeros, so many times, and prints those that still allocate. */
public final class EveryKernel {
    private static final ThreadMXBean THREADS = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);

    private EveryKernel() {}

    public static void main(String[] arguments) {
        Frame frame = new Frame();
        frame.x = frame.out = frame.gains = new float[16 * Frame.PITCH];
        frame.pairs = new int[Frame.PITCH];
        frame.panels = Frame.STRIP;
        frame.columns = 3;
        frame.group = 16;
        frame.blockShift = 4;
        // All run once first, so that the compilers find every class loaded, as they would in a long-lived JVM.
        for (int calls : new int[] {0, Integer.parseInt(arguments[0])}) {
            for (String name : Catalog.NAMES.split(" ")) {
                if (name.matches("Scalar.*|Vector(Dot|Sums|Largest)_(?!SHORT|" + Lanes.COUNT + ").*")) continue;
                Kernel.Code kernel = Catalog.create(name);
                for (int i = 0; i < calls; i++) {
                    frame.depth = i % 64 == 0 ? 32 : 0;
                    kernel.run(frame);
                }
                frame.depth = 32;
                long before = THREADS.getCurrentThreadAllocatedBytes();
                kernel.run(frame);
                if (calls > 0 && THREADS.getCurrentThreadAllocatedBytes() > before) System.out.println("boxed " + name);
            }
        }
    }
}

package dev.narrowmul.kernel;

/** Runs each kernel of this vector width on zeros, so many times, and prints those that still allocate. */
public final class EveryKernel {
    private EveryKernel() {}

    public static void main(String[] arguments) {
        Frame frame = new Frame();
        frame.x = frame.out = frame.gains = new float[16 * Frame.PITCH];
        frame.pairs = new int[Frame.PITCH];
        frame.panels = Frame.STRIP;
        frame.rows = 3;
        frame.group = 16;
        frame.blockShift = 4;
        // All run once first, so that the compilers find every class loaded, as they would in a long-lived JVM.
        for (int calls : new int[] {0, Integer.parseInt(arguments[0])}) {
            for (String name : Catalog.NAMES.split(" ")) {
                if (name.matches("Scalar.*|Vector(Dot|Stage|Largest)_(?!SHORT|" + Lanes.COUNT + ").*")) continue;
                int depth = name.startsWith("VectorRowScales") ? 8 : 32;
                Kernel.Code kernel = Catalog.create(name);
                for (int i = 0; i < calls; i++) {
                    frame.depth = i % 64 == 0 ? depth : 0;
                    kernel.run(frame);
                }
                frame.depth = depth;
                if (Allocation.by(() -> kernel.run(frame)) > 0 && calls > 0) System.out.println("boxed " + name);
            }
        }
    }
}

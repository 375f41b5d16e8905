package dev.narrowmul.kernel;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/**
 * A generated kernel, loaded when it first runs. Each must be small enough for C1 to compile with profiling: if that
 * fails after C1 has compiled it without, HotSpot never hands it to C2, and its vectors stay boxed.
 */
public final class Kernel {
    private static final Map<String, Kernel> BY_NAME = new ConcurrentHashMap<>();
    private static final int PRIMED_CALLS = 48;
    private static final int EMPTY_CALLS = 400;

    /** Told the name of each kernel that runs, so that tests can see the route taken. */
    static Consumer<String> observer;

    public static final Kernel DRAIN = named(Frame.STRIP, "Drain");
    public static final Kernel GAIN = named(1, "Gain");
    public static final Kernel SUMS = named(1, "Sums", Integer.toString(Lanes.COUNT));
    public static final Kernel LARGEST = named(1, "Largest", Integer.toString(Lanes.COUNT));
    public static final Kernel SHORT_DOT = named(1, "Dot", "SHORT");
    public static final Kernel ROUND = named(1, "Round");
    public static final Kernel ROUND_AND_RESTORE = named(1, "RoundAndRestore");

    /** The panels that one run covers. */
    public final int panels;

    private final String name;
    // Races on these two are harmless: the code has no state, and the count need not be exact.
    private Code code;
    private int calls;

    interface Code {
        void run(Frame frame);

        default int[] exponents() {
            return new int[4];
        }
    }

    private Kernel(String name, int panels) {
        this.panels = panels;
        this.name = name;
    }

    public static Kernel tile(Coding coding, Finish finish, int rows, int panels) {
        return named(panels, "Tile", coding.name(), finish.name(), shape(rows, panels));
    }

    public static Kernel integerTile(Coding coding, Finish finish) {
        return named(Frame.STRIP, "IntegerTile", coding.name(), finish.name(), shape(1, Frame.STRIP));
    }

    public static Kernel decode(Coding coding, int panels) {
        return named(panels, "Decode", coding.name(), Integer.toString(panels));
    }

    public static Kernel scales(ScaleRecord record, int output) {
        return named(Frame.STRIP, "Scales", record.name(), Integer.toString(output));
    }

    public static Kernel dequantize(Finish finish) {
        return named(1, "Dequantize", finish.name());
    }

    public static Kernel dot(int rows, int columns, boolean onHeap) {
        return named(1, "Dot", Integer.toString(Lanes.COUNT), shape(rows, columns), onHeap ? "HEAP" : "NATIVE");
    }

    /** A tile decodes value {@code j} times {@code 2^exponents[j % 4]}, and needs its activations divided to match. */
    public int[] exponents() {
        return code().exponents();
    }

    public void run(Frame frame) {
        if (observer != null) observer.accept(name);
        code().run(frame);
        if (calls < PRIMED_CALLS) prime(frame);
    }

    /** HotSpot compiles a method after thousands of calls, and real ones are slow until then. Empty ones count too. */
    private void prime(Frame frame) {
        calls++;
        int depth = frame.depth;
        frame.depth = 0;
        for (int i = 0; i < EMPTY_CALLS; i++) code().run(frame);
        frame.depth = depth;
    }

    private Code code() {
        Code loaded = code;
        if (loaded == null) code = loaded = Catalog.create((Lanes.VECTORS ? "Vector" : "Scalar").concat(name));
        return loaded;
    }

    private static String shape(int rows, int columns) {
        return String.join("x", Integer.toString(rows), Integer.toString(columns));
    }

    private static Kernel named(int panels, String... parts) {
        return BY_NAME.computeIfAbsent(String.join("_", parts), name -> new Kernel(name, panels));
    }
}

package dev.narrowmul.kernel;

import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/**
 * A generated kernel, loaded when it first runs. Each must be small enough for C1 to compile with profiling: if that
 * fails after C1 has compiled it without, HotSpot never hands it to C2, and its vectors stay boxed.
 */
public final class Kernel {
    private static final Map<String, Kernel> BY_NAME = new ConcurrentHashMap<>();
    private static final String PATH = Lanes.VECTORS ? "Vector" : "Scalar";
    private static final Set<String> GENERATED = Set.of(Catalog.NAMES.split(" "));

    /** Told the name of each kernel that runs, so that tests can see the route taken. */
    static Consumer<String> observer;

    public static final Kernel DRAIN_TO_ARRAY = named(Frame.STRIP, "Drain", "HEAP");
    public static final Kernel DRAIN_TO_SEGMENT = named(Frame.STRIP, "Drain", "NATIVE");
    public static final Kernel STAGE = named(1, "Stage", Integer.toString(Lanes.COUNT), "PLAIN");
    public static final Kernel STAGE_WITH_GAINS = named(1, "Stage", Integer.toString(Lanes.COUNT), "GAINS");
    public static final Kernel LARGEST = named(1, "Largest", Integer.toString(Lanes.COUNT));
    public static final Kernel ROUND = named(1, "Round");
    public static final Kernel ROUND_AND_RESTORE = named(1, "RoundAndRestore");

    /** The panels that one run covers. */
    public final int panels;

    private final String name;
    private final Warming warming = new Warming();

    // A race on this is harmless, since the code has no state.
    private Code code;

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

    /** The first of these widths that was generated, or null. */
    static Kernel tile(String coding, Finish finish, int rows, int... panels) {
        for (int width : panels) {
            Kernel tile = ifGenerated(width, "Tile", coding, finish.name(), shape(rows, width));
            if (tile != null) return tile;
        }
        return null;
    }

    /** Null if the coding has none. */
    public static Kernel integerTile(Coding coding, Finish finish) {
        return ifGenerated(Frame.STRIP, "IntegerTile", coding.name(), finish.name(), shape(1, Frame.STRIP));
    }

    /** A long decoder covers half a strip, since more would be too large for C1. */
    public static Kernel decodeStrip(Coding coding) {
        Kernel whole = ifGenerated(Frame.STRIP, "Decode", coding.name(), Integer.toString(Frame.STRIP));
        return whole != null ? whole : named(Frame.STRIP / 2, "Decode", coding.name(), "2");
    }

    public static Kernel row(Coding coding, Finish finish) {
        return named(1, "Row", coding.name(), finish.name());
    }

    public static Kernel scales(ScaleRecord record, int output) {
        return named(Frame.STRIP, "Scales", record.name(), Integer.toString(output));
    }

    public static Kernel rowScales(ScaleRecord record, int output) {
        return named(1, "RowScales", record.name(), Integer.toString(output));
    }

    public static Kernel dot(int rows, int columns, boolean onHeap) {
        return named(1, "Dot", Integer.toString(Lanes.COUNT), shape(rows, columns), onHeap ? "HEAP" : "NATIVE");
    }

    public static Kernel shortDot(int passes) {
        return named(1, "Dot", "SHORT", Integer.toString(passes));
    }

    /** A tile decodes value {@code j} times {@code 2^exponents[j % 4]}, and needs its activations divided to match. */
    int[] exponents() {
        return code().exponents();
    }

    public void run(Frame frame) {
        if (observer != null) observer.accept(name);
        if (warming.watches(frame)) warming.run(code(), frame);
        else code().run(frame);
    }

    private Code code() {
        Code loaded = code;
        if (loaded == null) code = loaded = Catalog.create(PATH.concat(name));
        return loaded;
    }

    private static String shape(int rows, int columns) {
        return String.join("x", Integer.toString(rows), Integer.toString(columns));
    }

    private static Kernel ifGenerated(int panels, String... parts) {
        return GENERATED.contains(PATH.concat(String.join("_", parts))) ? named(panels, parts) : null;
    }

    private static Kernel named(int panels, String... parts) {
        return BY_NAME.computeIfAbsent(String.join("_", parts), name -> new Kernel(name, panels));
    }
}

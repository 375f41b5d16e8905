package dev.narrowmul.kernelgen;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BinaryOperator;

/**
 * The source of one kernel method. Each operation appends a statement and returns the name of its result, in Vector API
 * terms or, for the scalar path, on plain {@code int} and {@code float}.
 *
 * <p>Kernels call no helper that takes or returns a vector, since C2 stops inlining in large methods and then boxes.
 * They call abstract methods such as {@code lanewise}, which C1 leaves as calls: see {@code Vectors} in the core.
 */
final class Body {
    private static final String ORDER = "ByteOrder.LITTLE_ENDIAN";
    private static final int METHOD_INDENT = 2;

    private final boolean vector;
    private final StringBuilder entry = new StringBuilder();
    private final StringBuilder text = new StringBuilder();
    private final Map<String, String> known = new HashMap<>();
    private final Map<String, String> inLoop = new HashMap<>();
    private int names;
    private int indent = METHOD_INDENT;

    Body(boolean vector) {
        this.vector = vector;
    }

    boolean isVector() {
        return vector;
    }

    String text() {
        return entry + "        if (frame.depth == 0) return;\n" + text;
    }

    void line(String format, Object... arguments) {
        text.append("    ".repeat(indent)).append(format.formatted(arguments)).append('\n');
    }

    void open(String format, Object... arguments) {
        line(format + " {", arguments);
        indent++;
        known.clear();
    }

    /**
     * Opens the kernel's one loop, and fetches the constants of {@code Vectors} at its top. C2 would not see them as
     * constants from before the loop, and further down it may have no budget left to inline the fetch.
     */
    void loop(String header, Object... arguments) {
        open("for (" + header + ")", arguments);
        for (String name : List.of("floats", "ints", "anyFloats", "anyInts")) inLoop.put(name, species(name));
    }

    void close() {
        if (--indent == METHOD_INDENT) inLoop.clear();
        line("}");
        known.clear();
    }

    /** Names an expression, or returns the name that it already has in this block. */
    String let(String type, String format, Object... arguments) {
        return known.computeIfAbsent(format.formatted(arguments), expression -> declare(type, expression));
    }

    /** A float variable that {@link #assign} may change. */
    String variable(String initial) {
        return declare(vector ? "FloatVector" : "float", initial);
    }

    void assign(String variable, String value) {
        line("%s = %s;", variable, value);
    }

    /** A line that runs first, even in an empty call: C2 inlines only what is called often, and early in a method. */
    void onEntry(String format, Object... arguments) {
        entry.append("        ").append(format.formatted(arguments)).append('\n');
    }

    /** Reads a segment from the frame. The call gives C2 its exact class, whatever the JDK's own profiles have seen. */
    void nativeSegment(String name) {
        onEntry("MemorySegment %s = frame.%s;", name, name);
        onEntry("if (!%s.isNative()) throw new IllegalStateException();", name);
    }

    /**
     * Names a slice of constant size. C2 allocates none, and drops the bounds check of an offset that is masked to fit.
     * The form without an alignment goes through a bridge method, which may reach C2 unprofiled and then not be inlined.
     */
    void slice(String name, String segment, String at, String size) {
        onEntry("MemorySegment %s = %s.asSlice(%s, %s, 1);", name, segment, at, size);
    }

    String loadInts(String segment, String offset) {
        return ints(
                "(IntVector) %s.fromMemorySegment(%s, %s, %s)".formatted(species("ints"), segment, offset, ORDER),
                "%s.get(Lanes.INT, %s)".formatted(segment, offset));
    }

    String loadFloats(String segment, String offset) {
        return floats(
                "(FloatVector) %s.fromMemorySegment(%s, %s, %s)".formatted(species("floats"), segment, offset, ORDER),
                "%s.get(Lanes.FLOAT, %s)".formatted(segment, offset));
    }

    void store(String value, String segment, String offset) {
        if (vector) line("%s.intoMemorySegment(%s, %s, %s);", exact(value, "FLOAT"), segment, offset, ORDER);
        else line("%s.set(Lanes.FLOAT, %s, %s);", segment, offset, value);
    }

    String loadArray(String array, String index) {
        return floats(
                "FloatVector.fromArray(%s, %s, %s)".formatted(species("floats"), array, index),
                "%s[%s]".formatted(array, index));
    }

    String loadIntArray(String array, String index) {
        return ints(
                "IntVector.fromArray(%s, %s, %s)".formatted(species("ints"), array, index),
                "%s[%s]".formatted(array, index));
    }

    void storeArray(String value, String array, String index) {
        if (vector) line("((FloatVector) %s).intoArray(%s, %s);", exact(value, "FLOAT"), array, index);
        else line("%s[%s] = %s;", array, index, value);
    }

    String splat(String scalar) {
        return floats("%s.broadcast(%s)".formatted(species("anyFloats"), scalar), scalar);
    }

    String splat(float constant) {
        return splat(Float.toHexString(constant) + "f");
    }

    String splatInt(String scalar) {
        return ints("%s.broadcast(%s)".formatted(species("anyInts"), scalar), scalar);
    }

    String splatInt(int constant) {
        return splatInt("0x%08X".formatted(constant));
    }

    String fma(String a, String b, String c) {
        return floats("%s.lanewise(FMA, %s, %s)".formatted(a, b, c), "Fma.of(%s, %s, %s)".formatted(a, b, c));
    }

    /** Adds a product to a variable, with no name in between: bytecodes count against C2's budget for inlining. */
    void accumulate(String variable, String a, String b) {
        assign(variable, (vector ? "%s.lanewise(FMA, %s, %s)" : "Fma.of(%s, %s, %s)").formatted(a, b, variable));
    }

    String add(String a, String b) {
        return floats(lanewise("ADD", a, b), a + " + " + b);
    }

    String sub(String a, String b) {
        return floats(lanewise("SUB", a, b), a + " - " + b);
    }

    String mul(String a, String b) {
        return floats(lanewise("MUL", a, b), a + " * " + b);
    }

    String div(String a, String b) {
        return floats(lanewise("DIV", a, b), a + " / " + b);
    }

    String addInts(String a, String b) {
        return ints(lanewise("ADD", a, b), a + " + " + b);
    }

    String subInts(String a, String b) {
        return ints(lanewise("SUB", a, b), a + " - " + b);
    }

    String minInts(String a, String b) {
        return ints(lanewise("MIN", a, b), "Math.min(%s, %s)".formatted(a, b));
    }

    String maxInts(String a, String b) {
        return ints(lanewise("MAX", a, b), "Math.max(%s, %s)".formatted(a, b));
    }

    String and(String a, int mask) {
        return and(a, splatInt(mask));
    }

    String and(String a, String b) {
        return ints(lanewise("AND", a, b), a + " & " + b);
    }

    String xor(String a, String b) {
        return ints(lanewise("XOR", a, b), a + " ^ " + b);
    }

    String or(String a, String b) {
        return ints(lanewise("OR", a, b), a + " | " + b);
    }

    /** Shifts left, or logically right for a negative count. */
    String shift(String a, int left) {
        if (left < 0) return shiftRight(a, Integer.toString(-left));
        return left == 0 ? a : ints(byScalar("LSHL", a, left), a + " << " + left);
    }

    String shiftRight(String a, String count) {
        return count.equals("0") ? a : ints(byScalar("LSHR", a, count), "%s >>> (%s)".formatted(a, count));
    }

    String shiftRightSigned(String a, int count) {
        return ints(byScalar("ASHR", a, count), a + " >> " + count);
    }

    String rotateRight(String a, String count) {
        return ints(byScalar("ROR", a, count), "Integer.rotateRight(%s, %s)".formatted(a, count));
    }

    String toFloats(String a) {
        String converted = "(FloatVector) %s.convertShape(I2F, %s, 0)".formatted(exact(a, "INT"), species("floats"));
        return floats(converted, "(float) " + a);
    }

    String asFloats(String a) {
        return floats(exact(a, "INT") + ".reinterpretAsFloats()", "Float.intBitsToFloat(%s)".formatted(a));
    }

    String asInts(String a) {
        return ints(exact(a, "FLOAT") + ".reinterpretAsInts()", "Float.floatToRawIntBits(%s)".formatted(a));
    }

    /** For vectors only. */
    String asShorts(String a) {
        return let("ShortVector", "%s.reinterpretAsShorts()", exact(a, "INT"));
    }

    /** Combines the upper half of some vectors with the lower half until one is left. */
    String foldSlices(String[] slices, BinaryOperator<String> combine) {
        String[] left = slices.clone();
        for (int half = left.length / 2; half > 0; half /= 2) {
            for (int s = 0; s < half; s++) left[s] = combine.apply(left[s], left[s + half]);
        }
        return left[0];
    }

    /** Goes on from {@link #foldSlices} to fold the lanes likewise, and returns the last as a float. */
    String fold(String[] slices, int lanes, BinaryOperator<String> combine) {
        String result = foldSlices(slices, combine);
        for (int half = lanes / 2; half > 0; half /= 2) {
            String upper =
                    let("FloatVector", "(FloatVector) %s.rearrange(Vectors.DOWN_%d)", exact(result, "FLOAT"), half);
            result = combine.apply(upper, result);
        }
        return vector ? "((FloatVector) %s).lane(0)".formatted(exact(result, "FLOAT")) : result;
    }

    /** Replaces each byte, which must be under 16, by its entry in one of the core's {@code Codebooks}. */
    String lookUpBytes(String a, String codebook) {
        String table = "Codebooks." + codebook;
        if (!vector) return let("int", "Codebooks.lookUp(%s, %s)", table, a);
        String entries = let("ByteVector", "ByteVector.fromArray(%s, %s, 0)", species("bytes"), table);
        String found = let("ByteVector", "%s.reinterpretAsBytes().selectFrom(%s)", exact(a, "INT"), entries);
        return let("IntVector", "%s.reinterpretAsInts()", exact(found, "BYTE"));
    }

    /**
     * Casts a vector to its exact class, for a method that dispatches again inside the JDK. In a large kernel C2 would
     * resolve that call from a profile that all lane types share, and box.
     */
    String exact(String value, String laneType) {
        return "Vectors.%s_CLASS.cast(%s)".formatted(laneType, value);
    }

    private String byScalar(String operator, String a, Object count) {
        return lanewise(operator, "((IntVector) %s)".formatted(exact(a, "INT")), count);
    }

    private String species(String name) {
        if (!vector) return "";
        return inLoop.containsKey(name) ? inLoop.get(name) : let("var", "Vectors.%s()", name);
    }

    private String ints(String onVectors, String onScalars) {
        return vector ? let("IntVector", "%s", onVectors) : let("int", "%s", onScalars);
    }

    private String floats(String onVectors, String onScalars) {
        return vector ? let("FloatVector", "%s", onVectors) : let("float", "%s", onScalars);
    }

    private String declare(String type, String expression) {
        String name = "t" + names++;
        line("%s %s = %s;", type, name, expression);
        return name;
    }

    private static String lanewise(String operator, String a, Object b) {
        return "%s.lanewise(%s, %s)".formatted(a, operator, b);
    }
}

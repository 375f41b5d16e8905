package dev.narrowmul.kernelgen;

/** One generated kernel. The core's {@code Frame} documents the arguments that each kind reads. */
interface Template {
    /** The name under which the core asks for this kernel. */
    String name();

    void write(Body body);

    /** Members of the class beside {@code run}. */
    default String members() {
        return "";
    }

    /** Declares the offsets of {@code count} rows. Those past the last repeat it, so no edge kernel is needed. */
    static String[] offsets(Body body, int count, String first, String pitch, String available) {
        String[] offsets = new String[count];
        for (int v = 0; v < count; v++) {
            offsets[v] = body.let("long", "%s + Math.min(%d, %s - 1) * %s", first, v, available, pitch);
        }
        return offsets;
    }
}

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
}

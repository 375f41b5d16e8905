package dev.narrowmul;

import java.lang.foreign.MemorySegment;

/** The zero points of MatMulNBits, one to a block. */
public sealed interface ZeroPoints {
    /**
     * Integers as wide as the codes.
     *
     * @param bytes lowest bits first, each row padded to a whole byte
     */
    record Packed(MemorySegment bytes) implements ZeroPoints {}

    /**
     * Floats, which may be fractional.
     *
     * @param values [n, blocks], in F32 or F16
     */
    record Floats(Matrix values) implements ZeroPoints {}
}

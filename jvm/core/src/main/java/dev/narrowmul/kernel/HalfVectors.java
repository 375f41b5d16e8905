package dev.narrowmul.kernel;

import static jdk.incubator.vector.VectorOperators.ASHR;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.ZERO_EXTEND_S2I;

import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.ShortVector;
import jdk.incubator.vector.VectorSpecies;

/** Decodes halves a {@code ShortVector} at a time: zero-extend each part, then apply the integer codec. */
public final class HalfVectors {
    private static final VectorSpecies<Short> SHORTS = Vectors.ints().withLanes(short.class);

    private HalfVectors() {}

    /** Decodes whole vectors from {@code from} on, and returns where it stopped. */
    public static int decode(short[] halves, float[] floats, int from, int to) {
        int at = from;
        for (; at <= to - SHORTS.length(); at += SHORTS.length()) {
            decodePart(halves, floats, at, 0);
            decodePart(halves, floats, at, 1);
        }
        return at;
    }

    private static void decodePart(short[] halves, float[] floats, int at, int part) {
        ShortVector whole = ShortVector.fromArray(SHORTS, halves, at);
        // The part must be a constant, or the conversion is not compiled to vector instructions.
        IntVector bits =
                (IntVector) (part == 0 ? whole.convert(ZERO_EXTEND_S2I, 0) : whole.convert(ZERO_EXTEND_S2I, 1));
        IntVector normal = bits.and(0x7FFF).lanewise(LSHL, 13).add(0x38000000);
        FloatVector subnormal = normal.reinterpretAsFloats().mul(2f).sub(0x1p-14f);
        IntVector special = normal.neg().add(0x477FFFFF).lanewise(ASHR, 31).and(0x7F800000);
        normal.min(subnormal.reinterpretAsInts())
                .or(special)
                .or(bits.and(0x8000).lanewise(LSHL, 16))
                .reinterpretAsFloats()
                .intoArray(floats, at + part * Lanes.COUNT);
    }
}

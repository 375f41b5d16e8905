package dev.narrowmul.kernel;

import jdk.incubator.vector.ByteVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.ShortVector;
import jdk.incubator.vector.Vector;
import jdk.incubator.vector.VectorShape;
import jdk.incubator.vector.VectorShuffle;
import jdk.incubator.vector.VectorSpecies;

/**
 * The Vector API constants of the kernels, served so that C2 sees them and C1 does not.
 *
 * <p>Given a constant species, C1 inlines the Vector API until it runs out of virtual registers. If that happens at tier
 * 3 to a method already compiled at tier 2, HotSpot never profiles the method, and it stays boxed, 200 times slower, for
 * good. C1 does not inline a method with this many local slots, while C2 always inlines one this short.
 */
@SuppressWarnings("unused")
final class Vectors {
    private static final VectorShape SHAPE = VectorShape.forBitSize(Platform.CURRENT.vectorBits());
    private static final VectorSpecies<Float> FLOATS = SHAPE.withLanes(float.class);
    private static final VectorSpecies<Integer> INTS = SHAPE.withLanes(int.class);
    private static final VectorSpecies<Byte> BYTES = SHAPE.withLanes(byte.class);
    private static final FloatVector ANY_FLOATS = FloatVector.zero(FLOATS);
    private static final IntVector ANY_INTS = IntVector.zero(INTS);

    static final Class<? extends Vector<Float>> FLOAT_CLASS = FLOATS.vectorType();
    static final Class<? extends Vector<Integer>> INT_CLASS = INTS.vectorType();
    static final Class<? extends Vector<Short>> SHORT_CLASS =
            SHAPE.withLanes(short.class).vectorType();
    static final Class<? extends Vector<Byte>> BYTE_CLASS = BYTES.vectorType();

    static final VectorShuffle<Float> DOWN_1 = down(1);
    static final VectorShuffle<Float> DOWN_2 = down(2);
    static final VectorShuffle<Float> DOWN_4 = down(4);
    static final VectorShuffle<Float> DOWN_8 = down(8);

    static {
        // With one class of each type in use, C1 would find its methods without the species. And a second class that
        // the application used later would throw away the compiled kernels.
        FloatVector.zero(FloatVector.SPECIES_64);
        IntVector.zero(IntVector.SPECIES_64);
        ShortVector.zero(ShortVector.SPECIES_64);
        ByteVector.zero(ByteVector.SPECIES_64);
        try {
            // So would the first mapped file. No public method makes such a segment without one.
            Class.forName("jdk.internal.foreign.MappedMemorySegmentImpl");
        } catch (ClassNotFoundException renamed) {
            // On such a JDK the kernels may be compiled twice, with the same results.
        }
    }

    private Vectors() {}

    static VectorSpecies<Float> floats() {
        long a, b, c, d;
        return FLOATS;
    }

    static VectorSpecies<Integer> ints() {
        long a, b, c, d;
        return INTS;
    }

    static VectorSpecies<Byte> bytes() {
        long a, b, c, d;
        return BYTES;
    }

    static FloatVector anyFloats() {
        long a, b, c, d;
        return ANY_FLOATS;
    }

    static IntVector anyInts() {
        long a, b, c, d;
        return ANY_INTS;
    }

    private static VectorShuffle<Float> down(int lanes) {
        return VectorShuffle.iota(FLOATS, lanes, 1, true);
    }
}

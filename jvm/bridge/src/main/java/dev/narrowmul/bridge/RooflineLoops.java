package dev.narrowmul.bridge;

import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorSpecies;

/** The inner loops of {@link Roofline}. Each is short and called often, so that C2 compiles it early. */
final class RooflineLoops {
    /** What one call of a read loop takes from each of its streams. */
    static final int STREAM_BYTES = 4096;

    private static final VectorSpecies<Integer> INTS = IntVector.SPECIES_PREFERRED;
    private static final VectorSpecies<Float> FLOATS = FloatVector.SPECIES_PREFERRED;
    private static final int CHAINS = 12;
    private static final int CHAIN_LENGTH = 512;

    /** The floating-point operations in one call of {@link #multiplyAdd}. */
    static final long FLOPS = 2L * CHAINS * CHAIN_LENGTH * FLOATS.length();

    private RooflineLoops() {}

    /** Reads {@code streams} runs of memory, {@code gap} bytes apart, side by side. */
    static int read(MemorySegment memory, long start, int streams, long gap) {
        return switch (streams) {
            case 2 -> readTwo(memory, start, gap);
            case 4 -> readFour(memory, start, gap);
            case 8 -> readEight(memory, start, gap);
            default -> throw new IllegalArgumentException("no read loop has " + streams + " streams");
        };
    }

    private static int readTwo(MemorySegment memory, long start, long gap) {
        IntVector seen = IntVector.zero(INTS);
        for (int i = 0; i < STREAM_BYTES; i += INTS.vectorByteSize()) {
            seen = seen.or(pair(memory, start + i, gap));
        }
        return seen.reduceLanes(VectorOperators.OR);
    }

    private static int readFour(MemorySegment memory, long start, long gap) {
        IntVector seen = IntVector.zero(INTS);
        for (int i = 0; i < STREAM_BYTES; i += INTS.vectorByteSize()) {
            long at = start + i;
            seen = seen.or(pair(memory, at, gap).or(pair(memory, at + 2 * gap, gap)));
        }
        return seen.reduceLanes(VectorOperators.OR);
    }

    private static int readEight(MemorySegment memory, long start, long gap) {
        IntVector seen = IntVector.zero(INTS);
        for (int i = 0; i < STREAM_BYTES; i += INTS.vectorByteSize()) {
            long at = start + i;
            seen = seen.or(pair(memory, at, gap).or(pair(memory, at + 2 * gap, gap)))
                    .or(pair(memory, at + 4 * gap, gap).or(pair(memory, at + 6 * gap, gap)));
        }
        return seen.reduceLanes(VectorOperators.OR);
    }

    private static IntVector pair(MemorySegment memory, long at, long gap) {
        return IntVector.fromMemorySegment(INTS, memory, at, ByteOrder.nativeOrder())
                .or(IntVector.fromMemorySegment(INTS, memory, at + gap, ByteOrder.nativeOrder()));
    }

    /** Twelve chains hide the latency of an FMA and still fit the sixteen registers of AVX2. */
    static float multiplyAdd(float seed) {
        FloatVector x = FloatVector.broadcast(FLOATS, seed);
        // The chains start apart, or C2 would see that they are equal and keep one.
        FloatVector a = x.add(x);
        FloatVector b = a.add(x);
        FloatVector c = b.add(x);
        FloatVector d = c.add(x);
        FloatVector e = d.add(x);
        FloatVector f = e.add(x);
        FloatVector g = f.add(x);
        FloatVector h = g.add(x);
        FloatVector i = h.add(x);
        FloatVector j = i.add(x);
        FloatVector k = j.add(x);
        FloatVector l = k.add(x);
        for (int step = 0; step < CHAIN_LENGTH; step++) {
            a = x.fma(x, a);
            b = x.fma(x, b);
            c = x.fma(x, c);
            d = x.fma(x, d);
            e = x.fma(x, e);
            f = x.fma(x, f);
            g = x.fma(x, g);
            h = x.fma(x, h);
            i = x.fma(x, i);
            j = x.fma(x, j);
            k = x.fma(x, k);
            l = x.fma(x, l);
        }
        FloatVector first = a.add(b).add(c.add(d)).add(e.add(f));
        FloatVector second = g.add(h).add(i.add(j)).add(k.add(l));
        return first.add(second).lane(0);
    }
}

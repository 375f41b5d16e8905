package dev.narrowmul.codec;

import dev.narrowmul.FloatType;
import dev.narrowmul.kernel.Lanes;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;

/**
 * Moves floats of any type between a segment and a {@code float[]}. It goes through small arrays, since C2 vectorizes
 * conversions between arrays whatever kinds of segment it has seen. One thread uses it at a time.
 */
public final class Converter {
    public static final int PIECE = 2048;

    private static final ValueLayout.OfShort SHORT =
            ValueLayout.JAVA_SHORT_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN);

    private final short[] shorts = new short[PIECE];
    private final byte[] bytes = new byte[PIECE];

    /** Floats as bits. C2 does not vectorize a loop that reinterprets them one by one, so they are copied. */
    private final int[] bits = new int[PIECE];

    private final MemorySegment bitsSegment = MemorySegment.ofArray(bits);

    /** Floats two to a long. C2 vectorizes widening from int to long, but not from short to int. */
    private final long[] pairs = new long[PIECE / 2];

    private final MemorySegment pairsSegment = MemorySegment.ofArray(pairs);

    /** Reads {@code count} values, from element {@code first} of the source. */
    public void decode(FloatType type, MemorySegment source, long first, float[] floats, int at, int count) {
        if (type == FloatType.F32) {
            MemorySegment.copy(source, Lanes.FLOAT, first * 4, floats, at, count);
            return;
        }
        for (int done = 0; done < count; done += PIECE) {
            int size = Math.min(PIECE, count - done);
            long from = (first + done) * type.bytes();
            switch (type) {
                case F16 -> {
                    MemorySegment.copy(source, SHORT, from, shorts, 0, size);
                    fromHalves(shorts, floats, at + done, size);
                }
                case BF16 -> {
                    MemorySegment.copy(source, from, bitsSegment, 0, 2L * size);
                    fromBrainFloats(bits, pairs, Math.ceilDiv(size, 2));
                    MemorySegment.copy(pairsSegment, ValueLayout.JAVA_FLOAT, 0, floats, at + done, size);
                }
                default -> {
                    MemorySegment.copy(source, ValueLayout.JAVA_BYTE, from, bytes, 0, size);
                    lookUp(type == FloatType.F8_E4M3 ? Decodings.E4M3 : Decodings.E5M2, bytes, floats, at + done, size);
                }
            }
        }
    }

    /** Writes {@code count} values, from element {@code first} of the target. */
    public void encode(FloatType type, float[] floats, int at, MemorySegment target, long first, int count) {
        if (type == FloatType.F32) {
            MemorySegment.copy(floats, at, target, Lanes.FLOAT, first * 4, count);
            return;
        }
        for (int done = 0; done < count; done += PIECE) {
            int size = Math.min(PIECE, count - done);
            if (type == FloatType.F16) toHalves(floats, at + done, shorts, size);
            else encodeFromBits(type, floats, at + done, size);
            if (type.bytes() == 2) MemorySegment.copy(shorts, 0, target, SHORT, (first + done) * 2, size);
            else MemorySegment.copy(bytes, 0, target, ValueLayout.JAVA_BYTE, first + done, size);
        }
    }

    /** C2 turns this loop into hardware conversions. */
    public static void fromHalves(short[] halves, float[] floats, int at, int count) {
        for (int i = 0; i < count; i++) floats[at + i] = Float.float16ToFloat(halves[i]);
    }

    private static void fromBrainFloats(int[] narrow, long[] wide, int count) {
        for (int i = 0; i < count; i++) {
            long both = narrow[i];
            wide[i] = (both & 0xFFFFL) << 16 | (both & 0xFFFF0000L) << 32;
        }
    }

    private static void lookUp(float[] table, byte[] values, float[] floats, int at, int count) {
        for (int i = 0; i < count; i++) floats[at + i] = table[values[i] & 0xFF];
    }

    private static void toHalves(float[] floats, int at, short[] halves, int count) {
        for (int i = 0; i < count; i++) halves[i] = Float.floatToFloat16(floats[at + i]);
    }

    private void encodeFromBits(FloatType type, float[] floats, int at, int count) {
        MemorySegment.copy(floats, at, bitsSegment, ValueLayout.JAVA_FLOAT, 0, count);
        if (type == FloatType.BF16) toBrainFloats(bits, shorts, count);
        else toFp8(type == FloatType.F8_E4M3 ? Encodings.E4M3 : Encodings.E5M2, bits, bytes, count);
    }

    // Narrowing has a loop of its own, since C2 cannot vectorize it.
    private static void toBrainFloats(int[] bits, short[] values, int count) {
        for (int i = 0; i < count; i++) bits[i] = Minifloats.toBrainFloat(bits[i]);
        for (int i = 0; i < count; i++) values[i] = (short) bits[i];
    }

    // Of a float's low half, all that matters to FP8 is whether it is zero. That goes into the last bit of the index.
    private static void toFp8(byte[] table, int[] bits, byte[] values, int count) {
        for (int i = 0; i < count; i++) values[i] = table[(bits[i] | (bits[i] & 0xFFFF) + 0xFFFF) >>> 16];
    }

    private static final class Encodings {
        static final byte[] E4M3 = of(FloatType.F8_E4M3);
        static final byte[] E5M2 = of(FloatType.F8_E5M2);

        private static byte[] of(FloatType type) {
            byte[] table = new byte[1 << 16];
            for (int top = 0; top < table.length; top++)
                table[top] = (byte) type.encode(Minifloats.fromBrainFloat(top));
            return table;
        }
    }

    private static final class Decodings {
        static final float[] E4M3 = of(FloatType.F8_E4M3);
        static final float[] E5M2 = of(FloatType.F8_E5M2);

        private static float[] of(FloatType type) {
            float[] table = new float[256];
            for (int bits = 0; bits < table.length; bits++) table[bits] = type.decode(bits);
            return table;
        }
    }
}

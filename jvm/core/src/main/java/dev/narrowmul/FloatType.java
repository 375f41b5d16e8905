package dev.narrowmul;

import dev.narrowmul.codec.Converter;
import dev.narrowmul.codec.Minifloats;
import dev.narrowmul.kernel.Stash;
import java.lang.foreign.MemorySegment;

/** The float types, and their codecs. Decoding is exact. Encoding rounds to nearest, ties to even. */
public enum FloatType {
    /** IEEE 754 binary32. */
    F32(4),
    /** IEEE 754 binary16. */
    F16(2),
    /** bfloat16: the top half of a float32. */
    BF16(2),
    /** FP8 E4M3FN. It has no infinity: what rounds past 448 encodes as NaN. */
    F8_E4M3(1),
    /** FP8 E5M2: the top half of a binary16. */
    F8_E5M2(1);

    private static final Stash<Converter> CONVERTERS = new Stash<>(2, Converter::new);

    private final int bytes;

    FloatType(int bytes) {
        this.bytes = bytes;
    }

    /** {@return the size of a value} */
    public int bytes() {
        return bytes;
    }

    /**
     * {@return the value of a bit pattern}
     *
     * @param bits the pattern, in the low bits
     */
    public float decode(int bits) {
        return switch (this) {
            case F32 -> Float.intBitsToFloat(bits);
            case F16 -> Float.float16ToFloat((short) bits);
            case BF16 -> Minifloats.fromBrainFloat(bits);
            case F8_E4M3 -> Minifloats.fromE4M3(bits);
            case F8_E5M2 -> Minifloats.fromE5M2(bits);
        };
    }

    /**
     * {@return the pattern nearest to a value, in the low bits}
     *
     * @param value any float
     */
    public int encode(float value) {
        return switch (this) {
            case F32 -> Float.floatToRawIntBits(value);
            case F16 -> Float.floatToFloat16(value) & 0xFFFF;
            case BF16 -> Minifloats.toBrainFloat(Float.floatToRawIntBits(value));
            case F8_E4M3 -> Minifloats.toE4M3(Float.floatToRawIntBits(value));
            case F8_E5M2 -> Minifloats.toE5M2(Float.floatToRawIntBits(value));
        };
    }

    /**
     * Decodes every value of a segment.
     *
     * @param source values of this type
     * @param floats room for exactly as many float32 values, apart from the source
     */
    public void decode(MemorySegment source, MemorySegment floats) {
        convert(this, source, F32, floats);
    }

    /**
     * Encodes every value of a segment.
     *
     * @param floats float32 values
     * @param target room for exactly as many values of this type, apart from the floats
     */
    public void encode(MemorySegment floats, MemorySegment target) {
        convert(F32, floats, this, target);
    }

    private static void convert(FloatType from, MemorySegment source, FloatType to, MemorySegment target) {
        long count = source.byteSize() / from.bytes;
        if (source.byteSize() % from.bytes != 0) {
            throw Checks.bad(
                    "the source has %d bytes, which is not a whole number of %s values", source.byteSize(), from);
        }
        Checks.size("the target", target.byteSize(), "bytes", 1, count, to.bytes);
        Checks.readable("the source", source);
        Checks.writable("the target", target);
        if (source.asOverlappingSlice(target).isPresent()) throw Checks.bad("the source and the target overlap");
        Converter converter = CONVERTERS.take();
        float[] floats = new float[(int) Math.min(count, Converter.PIECE)];
        for (long first = 0; first < count; first += floats.length) {
            int size = (int) Math.min(floats.length, count - first);
            converter.decode(from, source, first, floats, 0, size);
            converter.encode(to, floats, 0, target, first, size);
        }
        CONVERTERS.give(converter);
    }
}

package dev.narrowmul.codec;

/** Conversions of single values; encoders take a float's bits. They have no branches, so that C2 vectorizes the loops that call them. */
public final class Minifloats {
    private Minifloats() {}

    public static float fromBrainFloat(int bits) {
        return Float.intBitsToFloat(bits << 16);
    }

    public static int toBrainFloat(int bits) {
        int magnitude = bits & 0x7FFFFFFF;
        int isNaN = 0x7F800000 - magnitude >> 31;
        int rounded = magnitude + 0x7FFF + (magnitude >>> 16 & 1) >>> 16;
        return bits >>> 16 & 0x8000 | rounded & ~isNaN | 0x7FC0 & isNaN;
    }

    /** The integer codec that the kernels use. Unlike the intrinsic, it keeps a signalling NaN as it is. */
    public static float fromHalf(int bits) {
        int normal = ((bits & 0x7FFF) << 13) + 0x38000000;
        int subnormal = Float.floatToRawIntBits(Float.intBitsToFloat(normal) * 2 - 0x1p-14f);
        int special = 0x477FFFFF - normal >> 31 & 0x7F800000;
        return Float.intBitsToFloat(Math.min(normal, subnormal) | special | (bits & 0x8000) << 16);
    }

    public static float fromE5M2(int bits) {
        return canonical(fromHalf(bits << 8), 0x7C - (bits & 0x7F) >> 31);
    }

    public static float fromE4M3(int bits) {
        return canonical(fromHalf((bits & 0x80) << 8 | (bits & 0x7F) << 7) * 256, 0x7E - (bits & 0x7F) >> 31);
    }

    public static int toE5M2(int bits) {
        int isNaN = 0x7F800000 - (bits & 0x7FFFFFFF) >> 31;
        return bits >>> 24 & 0x80 | Math.min(rounded(bits, 2, 15), 0x7C) | 0x7E & isNaN;
    }

    /** There is no infinity: what rounds past 448 is NaN. */
    public static int toE4M3(int bits) {
        return bits >>> 24 & 0x80 | Math.min(rounded(bits, 3, 7), 0x7F);
    }

    /** Rounds the significand to the bits that the target keeps at this exponent, which are fewer for a subnormal. */
    private static int rounded(int bits, int mantissaBits, int bias) {
        int aboveLeast = (bits >>> 23 & 0xFF) - (128 - bias);
        int dropped = 23 - mantissaBits - Math.max(Math.min(aboveLeast, 0), -8);
        int significand = bits & 0x7FFFFF | 0x800000;
        int steps = significand + (0x7FFFFFFF >>> 32 - dropped) + (significand >>> dropped & 1) >>> dropped;
        return (Math.max(aboveLeast, 0) << mantissaBits) + steps;
    }

    private static float canonical(float value, int isNaN) {
        int bits = Float.floatToRawIntBits(value);
        return Float.intBitsToFloat(bits & (~isNaN | 0x80000000) | 0x7FC00000 & isNaN);
    }
}

package dev.narrowmul.kernel;

/** The scalar path's fused multiply-add. Without the instruction, {@code Math.fma} would use {@code BigDecimal}. */
final class Fma {
    private static final boolean HARDWARE = Platform.CURRENT.hardwareFma();

    private Fma() {}

    static float of(float a, float b, float c) {
        return HARDWARE ? Math.fma(a, b, c) : inSoftware(a, b, c);
    }

    /** The product is exact in a double. Rounding the sum to odd makes the second rounding, to float, the right one. */
    static float inSoftware(float a, float b, float c) {
        double product = (double) a * b;
        double sum = product + c;
        double addend = sum - product;
        double error = (product - (sum - addend)) + (c - addend);
        long bits = Double.doubleToRawLongBits(sum);
        if (Math.abs(error) > 0 && (bits & 1) == 0) bits += (error > 0) == (sum > 0) ? 1 : -1;
        return (float) Double.longBitsToDouble(bits);
    }
}

package dev.narrowmul.kernelgen;

/**
 * A float format narrower than float32, and its branch-free decoder.
 *
 * @param firstSpecial the magnitude that the first non-finite pattern would have if it were finite
 */
record Minifloat(int bits, int exponentBits, float firstSpecial) {
    static final Minifloat HALF = new Minifloat(16, 5, 65536f);
    static final Minifloat E5M2 = new Minifloat(8, 5, 65536f);
    static final Minifloat E4M3 = new Minifloat(8, 4, 480f);

    int bias() {
        return (1 << exponentBits - 1) - 1;
    }

    /** Decodes the field that starts at {@code bit}. It is exact, and no step makes a float32 subnormal. */
    String decode(Body body, String word, int bit, boolean withSpecials) {
        int magnitudeAt = 23 - (bits - 1 - exponentBits);
        String magnitude = body.and(body.shift(word, magnitudeAt - bit), (1 << bits - 1) - 1 << magnitudeAt);
        String normal = body.addInts(magnitude, body.splatInt(127 - bias() << 23));
        // A subnormal read as a normal is too large by what this removes; for a normal, this is the larger of the two.
        String subnormal = body.fma(body.asFloats(normal), body.splat(2f), body.splat(-Math.scalb(1f, 1 - bias())));
        String result = body.minInts(normal, body.asInts(subnormal));
        if (withSpecials) {
            String margin = body.subInts(body.splatInt(Float.floatToRawIntBits(firstSpecial) - 1), normal);
            result = body.or(result, body.and(body.shiftRightSigned(margin, 31), 0x7F800000));
        }
        return body.asFloats(body.or(result, body.and(body.shift(word, 32 - bits - bit), 0x80000000)));
    }
}

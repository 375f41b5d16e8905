package dev.narrowmul.run;

/** The int8 mode's rounding of activations. */
final class Rounding {
    /** Adding and subtracting this rounds a small float to the nearest integer, ties to even. */
    private static final float LEVER = 0x1.8p23f;

    private Rounding() {}

    /** Replaces each block's values by integers from -127 to 127, and stores what one is worth in {@code units}. */
    static void round(float[] values, int length, int block, float[] units) {
        for (int from = 0, b = 0; from < length; from += block, b++) {
            int to = Math.min(length, from + block);
            float unit = largest(values, from, to) / 127;
            if (unit >= Float.MIN_NORMAL && unit <= Float.MAX_VALUE) {
                for (int i = from; i < to; i++) values[i] = values[i] / unit + LEVER - LEVER;
            } else {
                // A subnormal unit is too coarse to keep the quotients within 127, and a non-finite one poisons the row.
                unit = Float.isFinite(unit) ? Math.nextUp(unit) : Float.NaN;
                for (int i = from; i < to; i++) values[i] = (int) (values[i] / unit + LEVER - LEVER);
            }
            units[b] = unit;
        }
    }

    /** The largest magnitude, or NaN if there is one. */
    private static float largest(float[] values, int from, int to) {
        int even = 0;
        int odd = 0;
        for (int i = from; i < to; i += 2) {
            even = Math.max(even, Float.floatToRawIntBits(values[i]) & 0x7FFFFFFF);
            odd = Math.max(odd, Float.floatToRawIntBits(values[i + 1]) & 0x7FFFFFFF);
        }
        return Float.intBitsToFloat(Math.max(even, odd));
    }
}

package dev.narrowmul;

import dev.narrowmul.codec.Converter;
import dev.narrowmul.codec.Minifloats;
import dev.narrowmul.kernel.HalfVectors;
import dev.narrowmul.kernel.Lanes;

/** The three ways to decode FP16, for comparing them. They give the same values; {@link FloatType#F16} uses the best. */
public enum HalfDecoder {
    /** {@link Float#float16ToFloat}, which C2 turns into hardware conversions. */
    INTRINSIC,
    /** Whole {@code ShortVector}s, widened and put through the integer codec. */
    SHORT_VECTOR,
    /** The branch-free integer codec, which the kernels apply to values that are already in registers. */
    INTEGER;

    private static final int PIECE = 4096;

    /**
     * Decodes an array.
     *
     * @param halves FP16 patterns
     * @param floats an array of the same length
     */
    public void decode(short[] halves, float[] floats) {
        int count = halves.length;
        Checks.size("floats", floats.length, "values", 1, count, 1);
        if (this == INTRINSIC) {
            Converter.fromHalves(halves, floats, 0, count);
            return;
        }
        int done = 0;
        // Short calls reach C2 sooner than one long loop.
        while (this == SHORT_VECTOR && Lanes.VECTORS && count - done >= 2 * Lanes.COUNT) {
            done = HalfVectors.decode(halves, floats, done, done + Math.min(PIECE, count - done));
        }
        for (int i = done; i < count; i++) floats[i] = Minifloats.fromHalf(halves[i]);
    }
}

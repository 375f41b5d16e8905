package dev.narrowmul.kernel;

/** The 16-entry tables of IQ4 and FP4, raised by a center so that they are unsigned, and repeated to fill a vector. */
public final class Codebooks {
    public static final int IQ4_CENTER = 127;
    public static final int FP4_CENTER = 12;

    static final byte[] IQ4 =
            table(IQ4_CENTER, -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113);

    /** E2M1, doubled. */
    static final byte[] FP4 = table(FP4_CENTER, 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12);

    private Codebooks() {}

    static int lookUp(byte[] table, int quad) {
        return table[quad & 15] & 0xFF
                | (table[quad >>> 8 & 15] & 0xFF) << 8
                | (table[quad >>> 16 & 15] & 0xFF) << 16
                | table[quad >>> 24] << 24;
    }

    private static byte[] table(int center, int... entries) {
        byte[] table = new byte[64];
        for (int i = 0; i < table.length; i++) table[i] = (byte) (entries[i % 16] + center);
        return table;
    }
}

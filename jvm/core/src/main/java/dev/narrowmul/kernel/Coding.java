package dev.narrowmul.kernel;

/**
 * How a column's values are held in 32-bit words. This class writes the words; the generator's {@code Coding} of the
 * same name reads them.
 */
public enum Coding {
    F32(32),
    BF16(16),
    /** BF16 with 4-bit exponents, counted from a base for each tile. {@code CompactPacker} writes it. */
    BF16_COMPACT(12),
    /** Halves under 128 in magnitude, with subnormals normalized, so that decoding is a shift and a mask. */
    F16_SMALL(16),
    F16(16),
    E4M3_FINITE(8),
    E4M3(8),
    E5M2_FINITE(8),
    E5M2(8),
    U2(2),
    U3(2, 1),
    U4(4),
    U5(4, 1),
    U6(4, 2),
    U8(8),
    IQ4(4),
    FP4(4);

    /** Stored bits to a value. */
    public final int bits;

    private final int highBits;

    Coding(int bits) {
        this(bits, 0);
    }

    Coding(int lowBits, int highBits) {
        this.bits = lowBits + highBits;
        this.highBits = highBits;
    }

    /** The size of a value before it is encoded: codes come one to a byte. */
    public int elementBytes() {
        return Math.max(1, bits / 8);
    }

    /** A column's length is padded to a multiple of this. */
    public int unit() {
        if (highBits > 0) return 32;
        return this == BF16_COMPACT ? 8 : compareTo(U2) < 0 ? 4 : 16;
    }

    /** Whether a value takes at most three instructions to decode. */
    public boolean decodesQuickly() {
        return switch (this) {
            case F32, BF16, F16_SMALL, U2, U4, U8 -> true;
            case E4M3_FINITE, E5M2_FINITE -> Platform.CURRENT.quickSubnormals();
            default -> false;
        };
    }

    /** The bytes that a kernel slices off each panel: a chunk's, rounded up to a power of two. */
    public int reach() {
        return Frame.REACH * Integer.highestOneBit(2 * bits - 1);
    }

    /** The words that so many values take, for a multiple of {@link #unit}. */
    public long words(long values) {
        return values * bits / 32;
    }

    /**
     * Encodes {@code count} values, which lie end to end in {@code elements}, in place.
     *
     * @return false if one of them needs the more general coding of its format
     */
    public boolean encode(int[] elements, int count) {
        int words = (int) words(count);
        switch (this) {
            case F16_SMALL -> {
                if (anyReaches(elements, words, 0x7FFF7FFF, 0x58005800)) return false;
                char[] recoded = SmallHalves.RECODED;
                for (int i = 0; i < words; i++)
                    elements[i] = recoded[elements[i] & 0xFFFF] | recoded[elements[i] >>> 16] << 16;
            }
            case E4M3_FINITE -> {
                return !anyReaches(elements, words, 0x7F7F7F7F, 0x7F7F7F7F);
            }
            case E5M2_FINITE -> {
                return !anyReaches(elements, words, 0x7F7F7F7F, 0x7C7C7C7C);
            }
            case U2 -> {
                for (int i = 0; i < words; i++) elements[i] = twoBitWord(elements, 4 * i, 0);
            }
            case U4, IQ4, FP4 -> {
                for (int i = 0; i < words; i++) elements[i] = fourBitWord(elements, 2 * i);
            }
            case U3, U5, U6 -> {
                for (int unit = 0; unit < count / 32; unit++) encodeSplit(elements, 8 * unit, bits * unit);
            }
            default -> {}
        }
        return true;
    }

    /** Undoes the recoding of a half that {@link #F16_SMALL} holds. */
    public static short plainHalf(int small) {
        return Float.floatToFloat16(Float.intBitsToFloat(small << 16 >> 3 & 0x8FFFE000) * 0x1p102f);
    }

    /** Whether any field's magnitude is at least the limit: adding what is left below the sign then carries into it. */
    private static boolean anyReaches(int[] words, int count, int magnitudes, int limits) {
        int room = ~magnitudes - limits;
        int seen = 0;
        for (int i = 0; i < count; i++) seen |= (words[i] & magnitudes) + room;
        return (seen & ~magnitudes) != 0;
    }

    /** Each half under 128, with its exponent counted so that 1 is 2^-24. */
    private static final class SmallHalves {
        static final char[] RECODED = recodeAll();

        private static char[] recodeAll() {
            char[] table = new char[1 << 16];
            for (int magnitude = 0; magnitude < 0x5800; magnitude++) {
                int bits = Float.floatToRawIntBits(Float.float16ToFloat((short) magnitude));
                table[magnitude] = (char) Math.max(0, (bits >>> 13) - (102 << 10));
                table[magnitude | 0x8000] = (char) (table[magnitude] | 0x8000);
            }
            return table;
        }
    }

    private void encodeSplit(int[] quads, int from, int to) {
        int high;
        int secondHigh = 0;
        if (highBits == 1) {
            high = 0;
            for (int q = 0; q < 8; q++) high |= (quads[from + q] >>> bits - 1 & 0x01010101) << q;
        } else {
            high = twoBitWord(quads, from, 4);
            secondHigh = twoBitWord(quads, from + 4, 4);
        }
        boolean twoLowBits = this == U3;
        int first = twoLowBits ? twoBitWord(quads, from, 0) : fourBitWord(quads, from);
        int second = twoLowBits ? twoBitWord(quads, from + 4, 0) : fourBitWord(quads, from + 2);
        int third = fourBitWord(quads, from + 4);
        int fourth = fourBitWord(quads, from + 6);
        quads[to] = high;
        quads[to + 1] = secondHigh;
        quads[to + highBits] = first;
        quads[to + highBits + 1] = second;
        if (twoLowBits) return;
        quads[to + highBits + 2] = third;
        quads[to + highBits + 3] = fourth;
    }

    private static int twoBitWord(int[] quads, int at, int bit) {
        int mask = 0x03030303;
        return quads[at] >>> bit & mask
                | (quads[at + 1] >>> bit & mask) << 2
                | (quads[at + 2] >>> bit & mask) << 4
                | (quads[at + 3] >>> bit & mask) << 6;
    }

    private static int fourBitWord(int[] quads, int at) {
        return quads[at] & 0x0F0F0F0F | (quads[at + 1] & 0x0F0F0F0F) << 4;
    }
}

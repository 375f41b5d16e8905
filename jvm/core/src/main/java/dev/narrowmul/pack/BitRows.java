package dev.narrowmul.pack;

import java.lang.foreign.MemorySegment;

/** Heap memory of rows of equal fields, lowest bits first, each row padded to a whole byte: MatMulNBits' layout. */
final class BitRows {
    final MemorySegment bytes;

    private final int bits;
    private final long rowBytes;
    private final int[] words;

    interface Source {
        void read(int row, int[] fields);
    }

    BitRows(int rows, int fields, int bits) {
        this.bits = bits;
        rowBytes = Math.ceilDiv((long) fields * bits, 8);
        words = new int[(int) Math.ceilDiv(rowBytes, 4)];
        long size = rows * rowBytes;
        if (size / 8 >= Integer.MAX_VALUE - 8)
            throw new OutOfMemoryError("an array of " + size + " bytes is too large");
        bytes = MemorySegment.ofArray(new long[(int) Math.ceilDiv(size, 8)]).asSlice(0, size);
    }

    static MemorySegment collect(int rows, int count, int bits, Source source) {
        BitRows result = new BitRows(rows, count, bits);
        int[] fields = new int[count];
        for (int row = 0; row < rows; row++) {
            source.read(row, fields);
            result.set(row, fields);
        }
        return result.bytes;
    }

    void set(int row, int[] fields) {
        int perWord = 32 / bits;
        for (int w = 0; w < words.length; w++) {
            int word = 0;
            for (int i = Math.min(fields.length, (w + 1) * perWord) - 1; i >= w * perWord; i--)
                word = word << bits | fields[i];
            words[w] = word;
        }
        MemorySegment.copy(MemorySegment.ofArray(words), 0, bytes, row * rowBytes, rowBytes);
    }
}

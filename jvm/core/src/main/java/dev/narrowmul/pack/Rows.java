package dev.narrowmul.pack;

import dev.narrowmul.Layout;
import dev.narrowmul.Matrix;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** A weight's rows as they are supplied, read as runs of little-endian elements: floats as stored, codes as bytes. */
interface Rows {
    /** The most values in one read. */
    int RUN = 2048;

    /**
     * Puts values {@code [first, first + count)} of a row end to end in {@code elements}. {@code first} is a multiple of
     * {@link #run}. What lies past the row's end reads as zero.
     */
    void read(int row, long first, int count, int[] elements);

    /** The values to read at once. */
    default int run() {
        return RUN;
    }

    static Rows of(Matrix matrix, Layout layout) {
        return layout == Layout.NK
                ? ofBytes(matrix.data(), matrix.type().bytes(), matrix.columns(), matrix.rowStride())
                : new TransposedRows(matrix);
    }

    static Rows ofBytes(MemorySegment data, int elementBytes, long length, long stride) {
        return (row, first, count, elements) -> {
            long bytes = Math.clamp(length - first, 0, count) * (long) elementBytes;
            Arrays.fill(elements, (int) (bytes / 4), Math.ceilDiv(count * elementBytes, 4), 0);
            if (bytes == 0) return;
            MemorySegment.copy(data, (row * stride + first) * elementBytes, MemorySegment.ofArray(elements), 0, bytes);
        };
    }

    /** Copies {@code count} elements, {@code stride} apart from element {@code first} on, so that they lie end to end. */
    static void gather(int[] source, int first, int stride, int elementBytes, int count, int[] target) {
        switch (elementBytes) {
            case 4 -> {
                for (int i = 0; i < count; i++) target[i] = source[first + i * stride];
            }
            case 2 -> {
                for (int i = 0, at = first; i < count / 2; i++, at += 2 * stride) {
                    target[i] = half(source, at) | half(source, at + stride) << 16;
                }
            }
            default -> {
                for (int i = 0, at = first; i < count / 4; i++, at += 4 * stride) {
                    target[i] = octet(source, at)
                            | octet(source, at + stride) << 8
                            | octet(source, at + 2 * stride) << 16
                            | octet(source, at + 3 * stride) << 24;
                }
            }
        }
    }

    private static int half(int[] words, int index) {
        return words[index >> 1] >>> (index << 4) & 0xFFFF;
    }

    static int octet(int[] words, int index) {
        return words[index >> 2] >>> (index << 3) & 0xFF;
    }
}

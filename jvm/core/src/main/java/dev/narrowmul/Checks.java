package dev.narrowmul;

import java.lang.foreign.MemorySegment;
import java.util.Locale;

/** Checks of arguments. Each builds its message only when it fails, so that a good call allocates nothing. */
final class Checks {
    private static final long MOST_K = 1 << 28;
    private static final long MOST_N = Integer.MAX_VALUE;

    private Checks() {}

    static IllegalArgumentException bad(String format, Object... arguments) {
        return new IllegalArgumentException(String.format(Locale.ROOT, format, arguments));
    }

    static void weightShape(long n, long k) {
        if (n < 0 || k < 0) throw bad("a weight's shape cannot be negative: [%d, %d]", n, k);
        if (n > MOST_N) throw bad("n is %d, past the limit of %d", n, MOST_N);
        if (k > MOST_K) throw bad("k is %d, past the limit of %d", k, MOST_K);
    }

    static void blocks(int bits, int blockSize) {
        if (bits != 2 && bits != 4 && bits != 8) throw bad("bits must be 2, 4 or 8, not %d", bits);
        if (blockSize < 16 || blockSize > MOST_K || Integer.bitCount(blockSize) != 1) {
            throw bad("the block size must be a power of two from 16 to %d, not %d", MOST_K, blockSize);
        }
    }

    static void shape(String name, Matrix matrix, long rows, long columns) {
        if (matrix.rows() != rows || matrix.columns() != columns) {
            throw bad(
                    "%s must have shape [%d, %d], not [%d, %d]", name, rows, columns, matrix.rows(), matrix.columns());
        }
    }

    /** That a buffer holds exactly {@code rows * columns} things of {@code size} units each. */
    static void size(String name, long actual, String units, long rows, long columns, int size) {
        if (rows < 0 || columns < 0) throw bad("%s cannot have shape [%d, %d]", name, rows, columns);
        if ((double) rows * columns * size > 0x1p62 || actual != rows * columns * size) {
            throw bad(
                    "%s has %d %s, but shape [%d, %d] needs %.0f",
                    name, actual, units, rows, columns, (double) rows * columns * size);
        }
    }

    static void readable(String name, MemorySegment segment) {
        if (!segment.scope().isAlive()) throw new IllegalStateException(name + " is in an arena that is closed");
        if (!segment.isAccessibleBy(Thread.currentThread())) throw bad("%s is confined to another thread", name);
    }

    static void writable(String name, MemorySegment segment) {
        readable(name, segment);
        if (segment.isReadOnly()) throw bad("%s is read-only", name);
    }

    static float[] newFloats(long rows, long columns) {
        if ((double) rows * columns > Integer.MAX_VALUE - 8) {
            throw bad("[%d, %d] floats do not fit an array; pass a MemorySegment for the result", rows, columns);
        }
        return new float[(int) (rows * columns)];
    }
}

package dev.narrowmul.bridge;

import dev.narrowmul.Engine;
import dev.narrowmul.FloatType;
import dev.narrowmul.Matrix;
import dev.narrowmul.Weight;
import java.lang.foreign.MemorySegment;

/**
 * Shows NumPy's memory to the core, by address and length. Nothing here can check an address: the caller vouches for
 * it, and keeps its array alive for as long as a view of it is in use.
 */
public final class Bridge {
    @SuppressWarnings("restricted")
    private static final MemorySegment ADDRESS_SPACE = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

    private Bridge() {}

    /** Returns a view of {@code bytes} bytes at {@code address}. */
    public static MemorySegment segment(long address, long bytes) {
        return ADDRESS_SPACE.asSlice(address, bytes);
    }

    /** Returns a view of the contiguous, row-major matrix at {@code address}. */
    public static Matrix matrix(long address, FloatType type, long rows, long columns) {
        return new Matrix(segment(address, rows * columns * type.bytes()), type, rows, columns, columns);
    }

    /**
     * Multiplies {@code m} contiguous rows. The arguments are flat because each crossing from Python costs more than a
     * small product. A {@code bias} of zero means none.
     */
    public static void linear(
            Engine engine,
            Weight weight,
            long m,
            long x,
            FloatType xType,
            long bias,
            FloatType biasType,
            long y,
            FloatType yType) {
        engine.linear(
                matrix(x, xType, m, weight.k()),
                weight,
                bias == 0 ? null : matrix(bias, biasType, 1, weight.n()),
                matrix(y, yType, m, weight.n()));
    }
}

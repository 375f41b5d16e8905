package dev.narrowmul;

import org.jspecify.annotations.Nullable;

/**
 * How {@link Weight#quantize} rounds floats to MatMulNBits codes.
 *
 * @param bits 2, 4 or 8
 * @param blockSize values to a scale: a power of two from 16
 * @param zeroPoint the zero point of every block, or null to fit an integer one to each block
 */
public record Quantization(
        int bits, int blockSize, @Nullable Float zeroPoint) {
    /** Checks the arguments. */
    public Quantization {
        Checks.blocks(bits, blockSize);
        if (zeroPoint != null && !(zeroPoint >= 0 && zeroPoint <= (1 << bits) - 1)) {
            throw Checks.bad("the zero point must be from 0 to %d, not %s", (1 << bits) - 1, zeroPoint);
        }
    }

    /**
     * {@return quantization with the implicit zero point, {@code 2^(bits - 1)}}
     *
     * @param bits 2, 4 or 8
     * @param blockSize values to a scale
     */
    public static Quantization symmetric(int bits, int blockSize) {
        return atZeroPoint(bits, blockSize, 1 << bits - 1);
    }

    /**
     * {@return quantization with a packed zero point for each block}
     *
     * @param bits 2, 4 or 8
     * @param blockSize values to a scale
     */
    public static Quantization asymmetric(int bits, int blockSize) {
        return new Quantization(bits, blockSize, null);
    }

    /**
     * {@return quantization at one float zero point}
     *
     * @param bits 2, 4 or 8
     * @param blockSize values to a scale
     * @param zeroPoint such as 1.5, which centers 2-bit codes
     */
    public static Quantization atZeroPoint(int bits, int blockSize, float zeroPoint) {
        return new Quantization(bits, blockSize, zeroPoint);
    }
}

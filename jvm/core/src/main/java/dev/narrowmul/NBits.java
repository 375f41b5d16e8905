package dev.narrowmul;

import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * The inputs of ONNX Runtime's MatMulNBits: {@code w = (code - zeroPoint) * scale}.
 *
 * @param n the number of outputs
 * @param k the number of inputs; it need not be a multiple of the block size
 * @param bits 2, 4 or 8
 * @param blockSize values to a scale: a power of two from 16
 * @param codes bytes of shape [n, blocks, blockSize * bits / 8], lowest bits first
 * @param scales [n, blocks], in F32 or F16
 * @param zeroPoints null for {@code 2^(bits - 1)}
 * @param groupIndex GPTQ's {@code g_idx}: for each of the k inputs, the block whose scale it takes; or null
 */
public record NBits(
        long n,
        long k,
        int bits,
        int blockSize,
        MemorySegment codes,
        Matrix scales,
        @Nullable ZeroPoints zeroPoints,
        int @Nullable [] groupIndex) {
    /** Checks that every array fits the shape. */
    // Not compact: javac would drop the @Nullable of groupIndex, and Kotlin would then refuse null.
    public NBits(
            long n,
            long k,
            int bits,
            int blockSize,
            MemorySegment codes,
            Matrix scales,
            @Nullable ZeroPoints zeroPoints,
            int @Nullable [] groupIndex) {
        Checks.weightShape(n, k);
        Checks.blocks(bits, blockSize);
        long blocks = Math.ceilDiv(k, blockSize);
        long blockBytes = (long) blockSize * bits / 8;
        if (codes.byteSize() != n * blocks * blockBytes) {
            throw Checks.bad(
                    "codes must have shape [%d, %d, %d], which is %d bytes, not %d",
                    n, blocks, blockBytes, n * blocks * blockBytes, codes.byteSize());
        }
        checkScales(n, blocks, bits, scales, zeroPoints);
        if (groupIndex != null && groupIndex.length != k) {
            throw Checks.bad("g_idx must have shape [%d], not [%d]", k, groupIndex.length);
        }
        this.n = n;
        this.k = k;
        this.bits = bits;
        this.blockSize = blockSize;
        this.codes = codes;
        this.scales = scales;
        this.zeroPoints = zeroPoints;
        this.groupIndex = groupIndex;
    }

    /** {@return the blocks in a row} */
    public long blocks() {
        return Math.ceilDiv(k, blockSize);
    }

    static void checkScales(long n, long blocks, int bits, Matrix scales, @Nullable ZeroPoints zeroPoints) {
        checkFloats("scales", scales, n, blocks);
        if (zeroPoints instanceof ZeroPoints.Floats floats) checkFloats("zero points", floats.values(), n, blocks);
        if (zeroPoints instanceof ZeroPoints.Packed packed) {
            Checks.size(
                    "the array of packed zero points",
                    packed.bytes().byteSize(),
                    "bytes",
                    n,
                    Math.ceilDiv(blocks * bits, 8),
                    1);
        }
    }

    private static void checkFloats(String name, Matrix values, long n, long blocks) {
        Checks.shape(name, values, n, blocks);
        if (values.type() != FloatType.F32 && values.type() != FloatType.F16) {
            throw Checks.bad("%s must be F32 or F16, not %s", name, values.type());
        }
    }
}

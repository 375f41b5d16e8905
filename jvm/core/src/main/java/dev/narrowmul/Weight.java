package dev.narrowmul;

import dev.narrowmul.pack.FloatPacker;
import dev.narrowmul.pack.GgufPacker;
import dev.narrowmul.pack.Lease;
import dev.narrowmul.pack.NBitsPacker;
import dev.narrowmul.pack.Packed;
import dev.narrowmul.pack.Quantizer;
import dev.narrowmul.pack.Unpacker;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.function.Function;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * A packed matrix of shape [n, k]: immutable, off the heap, and shared freely by threads and engines. Packing copies the
 * values and loses nothing. {@link #close} frees the memory; otherwise a later garbage collection does.
 *
 * <p>k may be up to 2<sup>28</sup>, and n up to 2<sup>31</sup> - 1.
 */
public final class Weight implements AutoCloseable {
    static final Cleaner CLEANER = Cleaner.create();

    final Lease lease;
    private final Cleaner.Cleanable cleanable;

    private Weight(Packed packed) {
        lease = new Lease(packed);
        cleanable = CLEANER.register(this, lease::close);
    }

    /**
     * {@return a float32 weight}
     *
     * @param values n rows of k values
     * @param n the number of outputs
     * @param k the number of inputs
     */
    public static Weight pack(float[] values, long n, long k) {
        return pack(Matrix.of(values, n, k));
    }

    /**
     * {@return a weight of the values' own type}
     *
     * @param values [n, k]
     */
    public static Weight pack(Matrix values) {
        return pack(values, Layout.NK);
    }

    /**
     * {@return a weight of the values' own type}
     *
     * @param values [n, k] or [k, n]
     * @param layout which of the two
     */
    public static Weight pack(Matrix values, Layout layout) {
        checkValues(values, layout);
        return new Weight(FloatPacker.pack(values, layout));
    }

    /**
     * {@return an FP8 weight whose values are multiplied by scales} Blocks are (n, k) for one scale, (1, k) for a scale
     * to each output, or such as (128, 128).
     *
     * @param fp8 [n, k] or [k, n]
     * @param layout which of the two
     * @param scales [ceil(n / blockRows), ceil(k / blockColumns)], in either layout of the values
     * @param blockRows outputs to a scale
     * @param blockColumns inputs to a scale: at least k, or a power of two from 16
     */
    public static Weight pack(Matrix fp8, Layout layout, Matrix scales, long blockRows, long blockColumns) {
        checkValues(fp8, layout);
        if (fp8.type().bytes() != 1) throw Checks.bad("only FP8 values take scales, not %s", fp8.type());
        long n = layout == Layout.NK ? fp8.rows() : fp8.columns();
        long k = layout == Layout.NK ? fp8.columns() : fp8.rows();
        if (n == 0 || k == 0) return pack(fp8, layout);
        if (blockRows < 1 || blockColumns < k && (blockColumns < 16 || Long.bitCount(blockColumns) != 1)) {
            String rule = "a scale's block must span the row or a power of two from 16 columns, not [%d, %d]";
            throw Checks.bad(rule, blockRows, blockColumns);
        }
        Checks.shape("scales", scales, Math.ceilDiv(n, blockRows), Math.ceilDiv(k, blockColumns));
        return new Weight(FloatPacker.pack(fp8, layout, scales, blockRows, blockColumns));
    }

    /**
     * {@return a weight from a tensor's bytes in a GGUF file}
     *
     * @param stored n rows of whole blocks
     * @param format a format that GGUF has
     * @param n the number of outputs
     * @param k the number of inputs
     */
    public static Weight fromGguf(MemorySegment stored, Format format, long n, long k) {
        Checks.weightShape(n, k);
        if (format.ggufType().isEmpty()) throw Checks.bad("%s is not a GGUF format", format);
        if (k % format.blockValues() != 0) {
            throw Checks.bad("k is %d, but %s needs a multiple of %d", k, format, format.blockValues());
        }
        long bytes = n * (k / format.blockValues()) * format.blockBytes();
        if (stored.byteSize() != bytes) {
            throw Checks.bad("%s of shape [%d, %d] takes %d bytes, not %d", format, n, k, bytes, stored.byteSize());
        }
        if (format.block == null)
            return pack(Matrix.of(stored, format.floatType().orElseThrow(), n, k));
        Checks.readable("the data", stored);
        return new Weight(GgufPacker.pack(stored, format, format.block, (int) n, (int) k));
    }

    /**
     * {@return a weight with the exact meaning that MatMulNBits gives these arrays}
     *
     * @param parts the operator's inputs
     */
    public static Weight fromNBits(NBits parts) {
        return new Weight(NBitsPacker.pack(parts));
    }

    /**
     * {@return a MatMulNBits weight that approximates some floats}
     *
     * @param values [n, k], all finite
     * @param how the bits, block size and zero points
     */
    public static Weight quantize(Matrix values, Quantization how) {
        checkValues(values, Layout.NK);
        return fromNBits(Quantizer.quantize(values, how));
    }

    /**
     * {@return a MatMulNBits weight that shares this one's codes} Either may be closed first.
     *
     * @param scales [n, blocks], in F32 or F16
     * @param zeroPoints null for {@code 2^(bits - 1)}
     */
    public Weight withScales(Matrix scales, @Nullable ZeroPoints zeroPoints) {
        NBits.checkScales(n(), nbitsBlocks("withScales"), lease.packed.codes().coding().bits, scales, zeroPoints);
        return new Weight(use(packed -> NBitsPacker.withScales(packed, scales, zeroPoints)));
    }

    /** {@return the arrays of a MatMulNBits weight, as ONNX Runtime takes them, in new heap memory} */
    public NBits toNBits() {
        nbitsBlocks("toNBits");
        return use(Unpacker::toNBits);
    }

    /** {@return the number of outputs} */
    public long n() {
        return lease.packed.n();
    }

    /** {@return the number of inputs} */
    public long k() {
        return lease.packed.k();
    }

    /** {@return the format that the values were supplied in} */
    public Format format() {
        return lease.packed.format();
    }

    /** {@return the values in a row that share a scale, or 0 if the whole row does} */
    public int blockSize() {
        return lease.packed.scales().coversWholeRows()
                ? 0
                : lease.packed.scales().block();
    }

    /** {@return the memory that the packed weight takes} */
    public long byteSize() {
        return lease.packed.byteSize();
    }

    /** {@return every value, exactly, as n rows of k} */
    public float[] toFloats() {
        float[] floats = Checks.newFloats(n(), k());
        toFloats(MemorySegment.ofArray(floats));
        return floats;
    }

    /**
     * Decodes every value, exactly.
     *
     * @param floats room for n rows of k float32 values
     */
    public void toFloats(MemorySegment floats) {
        decodeRows(n(), row -> row, floats);
    }

    /**
     * {@return some rows, end to end, as for an embedding look-up}
     *
     * @param indices each from 0 to n - 1
     */
    public float[] rows(long... indices) {
        float[] floats = Checks.newFloats(indices.length, k());
        rows(indices, MemorySegment.ofArray(floats));
        return floats;
    }

    /**
     * Decodes some rows.
     *
     * @param indices each from 0 to n - 1
     * @param floats room for a row of k float32 values for each index
     */
    public void rows(long[] indices, MemorySegment floats) {
        for (long index : indices) {
            if (index < 0 || index >= n()) throw Checks.bad("row index %d is outside a weight of %d rows", index, n());
        }
        decodeRows(indices.length, i -> indices[(int) i], floats);
    }

    /** {@return whether {@link #close} has been called} */
    public boolean isClosed() {
        return lease.isClosed();
    }

    /** Frees the memory, as soon as any calls that are using it have finished. Later calls throw. */
    @Override
    public void close() {
        cleanable.clean();
    }

    @Override
    public String toString() {
        return "Weight[" + format() + ", " + n() + " x " + k() + (isClosed() ? ", closed]" : "]");
    }

    private void decodeRows(long count, LongUnaryOperator rowAt, MemorySegment floats) {
        Checks.size("floats", floats.byteSize(), "bytes", count, k(), Float.BYTES);
        Checks.writable("floats", floats);
        use(packed -> {
            Unpacker.rows(packed, count, rowAt, floats);
            return floats;
        });
    }

    private <T> T use(Function<Packed, T> action) {
        lease.acquire();
        try {
            return action.apply(lease.packed);
        } finally {
            lease.release();
            Reference.reachabilityFence(this);
        }
    }

    private long nbitsBlocks(String method) {
        if (format().floatType().isPresent() || format().block != null) {
            throw Checks.bad("%s needs a MatMulNBits weight, not %s", method, format());
        }
        return Math.ceilDiv(k(), blockSize());
    }

    private static void checkValues(Matrix values, Layout layout) {
        switch (layout) {
            case NK -> Checks.weightShape(values.rows(), values.columns());
            case KN -> Checks.weightShape(values.columns(), values.rows());
        }
        Checks.readable("the data", values.data());
    }
}

package dev.narrowmul;

import static dev.narrowmul.pack.GgufBlock.centered;
import static dev.narrowmul.pack.GgufBlock.withMinimum;

import dev.narrowmul.kernel.Codebooks;
import dev.narrowmul.kernel.Coding;
import dev.narrowmul.kernel.ScaleRecord;
import dev.narrowmul.pack.FloatPacker;
import dev.narrowmul.pack.GgufBlock;
import dev.narrowmul.pack.GgufBlock.Field;
import dev.narrowmul.pack.NBitsPacker;
import java.lang.foreign.MemorySegment;
import java.util.Optional;
import java.util.OptionalInt;
import org.jspecify.annotations.Nullable;

/** The formats of weights: the one table that the readers, the docs and the tests draw on. */
public enum Format {
    /** Float32. */
    F32(FloatType.F32, 0),
    /** IEEE half precision. */
    F16(FloatType.F16, 1),
    /** bfloat16. */
    BF16(FloatType.BF16, 30),
    /** FP8 E4M3FN, with or without scales. */
    F8_E4M3(FloatType.F8_E4M3, -1),
    /** FP8 E5M2, with or without scales. */
    F8_E5M2(FloatType.F8_E5M2, -1),
    /** MatMulNBits with 2-bit codes. */
    NBITS2(-1, 4, 1, null),
    /** MatMulNBits with 4-bit codes. */
    NBITS4(-1, 2, 1, null),
    /** MatMulNBits with 8-bit codes. */
    NBITS8(-1, 1, 1, null),
    /** GGUF: 8-bit codes and a scale. */
    Q8_0(8, 32, 34, centered(Coding.U8, 32, 128, ScaleRecord.F16, 0, new Field(2, 8, 32))),
    /** GGUF: 4-bit codes and a scale. */
    Q4_0(2, 32, 18, centered(Coding.U4, 32, 8, ScaleRecord.F16, 0, new Field(2, 4, 16))),
    /** GGUF: 4-bit codes, a scale and a minimum. */
    Q4_1(3, 32, 20, withMinimum(Coding.U4, 32, ScaleRecord.F16_PAIR, 0, new Field(4, 4, 16))),
    /** GGUF: 5-bit codes and a scale. */
    Q5_0(6, 32, 22, centered(Coding.U5, 32, 16, ScaleRecord.F16, 0, new Field(6, 4, 16), new Field(2, 1, 1))),
    /** GGUF: 5-bit codes, a scale and a minimum. */
    Q5_1(7, 32, 24, withMinimum(Coding.U5, 32, ScaleRecord.F16_PAIR, 0, new Field(8, 4, 16), new Field(4, 1, 1))),
    /** GGUF: 2-bit codes, with 4-bit scales and minimums for groups of 16. */
    Q2_K(10, 256, 84, withMinimum(Coding.U2, 16, ScaleRecord.Q2_K, 80, new Field(16, 2, 32))),
    /** GGUF: 3-bit codes, with 6-bit scales for groups of 16. */
    Q3_K(11, 256, 110, centered(Coding.U3, 16, 4, ScaleRecord.Q3_K, 96, new Field(32, 2, 32), new Field(0, 1, 32))),
    /** GGUF: 4-bit codes, with 6-bit scales and minimums for groups of 32. */
    Q4_K(12, 256, 144, withMinimum(Coding.U4, 32, ScaleRecord.Q4_K, 0, new Field(16, 4, 32))),
    /** GGUF: 5-bit codes, with 6-bit scales and minimums for groups of 32. */
    Q5_K(13, 256, 176, withMinimum(Coding.U5, 32, ScaleRecord.Q4_K, 0, new Field(48, 4, 32), new Field(16, 1, 32))),
    /** GGUF: 6-bit codes, with 8-bit scales for groups of 16. */
    Q6_K(14, 256, 210, centered(Coding.U6, 16, 32, ScaleRecord.Q6_K, 192, new Field(0, 4, 64), new Field(128, 2, 32))),
    /** GGUF: 4-bit indices into a non-linear table, and a scale. */
    IQ4_NL(20, 32, 18, centered(Coding.IQ4, 32, Codebooks.IQ4_CENTER, ScaleRecord.F16, 0, new Field(2, 4, 16))),
    /** GGUF: the table of {@link #IQ4_NL}, with 6-bit scales for groups of 32. */
    IQ4_XS(23, 256, 136, centered(Coding.IQ4, 32, Codebooks.IQ4_CENTER, ScaleRecord.IQ4_XS, 0, new Field(8, 4, 16))),
    /** GGUF: E2M1 floats and a power-of-two scale. */
    MXFP4(39, 32, 17, centered(Coding.FP4, 32, Codebooks.FP4_CENTER, ScaleRecord.E8M0, 0, new Field(1, 4, 16)));

    /** Values that {@link #decode} packs at once. */
    private static final int SLAB = 1 << 20;

    private final @Nullable FloatType floatType;
    private final int ggufType;
    private final int blockValues;
    private final int blockBytes;
    final @Nullable GgufBlock block;

    Format(FloatType type, int ggufType) {
        this(type, ggufType, 1, type.bytes(), null);
    }

    Format(int ggufType, int blockValues, int blockBytes, @Nullable GgufBlock block) {
        this(null, ggufType, blockValues, blockBytes, block);
    }

    Format(@Nullable FloatType floatType, int ggufType, int blockValues, int blockBytes, @Nullable GgufBlock block) {
        this.floatType = floatType;
        this.ggufType = ggufType;
        this.blockValues = blockValues;
        this.blockBytes = blockBytes;
        this.block = block;
    }

    /**
     * {@return the format of weights of a float type}
     *
     * @param type the type of the values
     */
    public static Format of(FloatType type) {
        return valueOf(type.name());
    }

    /**
     * {@return the format that GGUF numbers so, if it is supported}
     *
     * @param id a {@code ggml_type}
     */
    public static Optional<Format> ofGgufType(int id) {
        for (Format format : values()) {
            if (id >= 0 && format.ggufType == id) return Optional.of(format);
        }
        return Optional.empty();
    }

    /** {@return this format's {@code ggml_type}, if GGUF has it} */
    public OptionalInt ggufType() {
        return ggufType < 0 ? OptionalInt.empty() : OptionalInt.of(ggufType);
    }

    /** {@return the type of the values, for a float format} */
    public Optional<FloatType> floatType() {
        return Optional.ofNullable(floatType);
    }

    /** {@return the values in a stored block: 1 for floats, and the codes in a byte for MatMulNBits} */
    public int blockValues() {
        return blockValues;
    }

    /** {@return the size of a stored block} */
    public int blockBytes() {
        return blockBytes;
    }

    Coding usualCoding(long n, long k) {
        if (floatType != null) return FloatPacker.usualCoding(floatType, n, k);
        return block != null ? block.coding() : NBitsPacker.coding(Byte.SIZE / blockValues);
    }

    /**
     * Decodes stored values of any format but MatMulNBits, whose scales lie elsewhere.
     *
     * @param stored whole blocks
     * @param floats room for exactly their values, as float32
     */
    public void decode(MemorySegment stored, MemorySegment floats) {
        if (floatType != null) {
            floatType.decode(stored, floats);
            return;
        }
        if (block == null) throw Checks.bad("%s needs its scales: use Weight.fromNBits", this);
        if (stored.byteSize() % blockBytes != 0) {
            throw Checks.bad("%d bytes are not whole %s blocks of %d bytes", stored.byteSize(), this, blockBytes);
        }
        long count = stored.byteSize() / blockBytes * blockValues;
        Checks.size("floats", floats.byteSize(), "bytes", 1, count, Float.BYTES);
        if (stored.asOverlappingSlice(floats).isPresent()) throw Checks.bad("the source and the target overlap");
        for (long first = 0; first < count; first += SLAB) {
            long size = Math.min(SLAB, count - first);
            MemorySegment slab = stored.asSlice(first / blockValues * blockBytes, size / blockValues * blockBytes);
            try (Weight row = Weight.fromGguf(slab, this, 1, size)) {
                row.toFloats(floats.asSlice(first * Float.BYTES, size * Float.BYTES));
            }
        }
    }
}

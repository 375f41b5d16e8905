package dev.narrowmul.jmh;

import dev.narrowmul.FloatType;
import dev.narrowmul.Format;
import dev.narrowmul.Matrix;
import dev.narrowmul.NBits;
import dev.narrowmul.Quantization;
import dev.narrowmul.Weight;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;
import java.util.function.Supplier;

/** Seeded inputs. */
final class Samples {
    private Samples() {}

    /** Normally distributed, as trained weights roughly are. */
    static float[] floats(int count) {
        var random = new SplittableRandom(count);
        float[] values = new float[count];
        for (int i = 0; i < count; i++) {
            values[i] = (float) random.nextGaussian(0, 0.1);
        }
        return values;
    }

    static MemorySegment encoded(FloatType type, int count) {
        MemorySegment stored = Arena.ofAuto().allocate((long) count * type.bytes(), 64);
        type.encode(MemorySegment.ofArray(floats(count)), stored);
        return stored;
    }

    /** Prepares stored values once; each use of the result only packs them. */
    static Supplier<Weight> packer(Format format, Shape shape) {
        if (format.floatType().isPresent()) {
            FloatType type = format.floatType().get();
            Matrix values = Matrix.of(encoded(type, shape.values()), type, shape.n(), shape.k());
            return () -> Weight.pack(values);
        }
        if (format.ggufType().isPresent()) {
            MemorySegment blocks = ggufBlocks(format, shape);
            return () -> Weight.fromGguf(blocks, format, shape.n(), shape.k());
        }
        Matrix values = Matrix.of(floats(shape.values()), shape.n(), shape.k());
        try (Weight quantized = Weight.quantize(values, quantization(format))) {
            NBits parts = quantized.toNBits();
            return () -> Weight.fromNBits(parts);
        }
    }

    private static Quantization quantization(Format format) {
        return switch (format) {
            case NBITS2 -> Quantization.atZeroPoint(2, 128, 1.5f);
            case NBITS4 -> Quantization.symmetric(4, 32);
            case NBITS8 -> Quantization.symmetric(8, 32);
            default -> throw new IllegalArgumentException("no sample for " + format);
        };
    }

    /** Every byte is drawn from a range that makes a scale of ordinary size, wherever the format keeps one. */
    private static MemorySegment ggufBlocks(Format format, Shape shape) {
        var random = new SplittableRandom(format.ordinal());
        int lowest = format == Format.MXFP4 ? 0x70 : 0x20;
        byte[] bytes = new byte[shape.values() / format.blockValues() * format.blockBytes()];
        for (int i = 0; i < bytes.length; i++) {
            bytes[i] = (byte) (lowest + random.nextInt(16));
        }
        return Arena.ofAuto().allocate(bytes.length, 64).copyFrom(MemorySegment.ofArray(bytes));
    }
}

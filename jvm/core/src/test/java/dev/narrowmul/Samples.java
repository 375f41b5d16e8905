package dev.narrowmul;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** Seeded weights of every format, with each option that changes the kernels. */
final class Samples {
    private Samples() {}

    interface Maker {
        Weight make(int n, int k, Random random);
    }

    record Kind(String name, Format format, Maker maker) {
        /** Rounds k up if the format has only whole blocks. */
        Weight make(int n, int k, Random random) {
            int unit = format.block == null ? 1 : format.blockValues();
            return maker.make(n, Math.ceilDiv(k, unit) * unit, random);
        }

        @Override
        public String toString() {
            return name;
        }
    }

    static List<Kind> all() {
        List<Kind> kinds = new ArrayList<>();
        for (Format format : Format.values()) {
            if (format.floatType().isPresent()) addFloats(kinds, format);
            else if (format.block == null) addNBits(kinds, format);
            else kinds.add(new Kind(format.name(), format, (n, k, random) -> gguf(format, n, k, random)));
        }
        return kinds;
    }

    static Kind named(String name) {
        return all().stream().filter(kind -> kind.name.equals(name)).findFirst().orElseThrow();
    }

    /** The modes that differ for a weight. */
    static List<Compute> modes(Weight w) {
        return w.format().floatType().isPresent() ? List.of(Compute.FP32) : List.of(Compute.values());
    }

    static float[] gaussian(int count, Random random) {
        float[] values = new float[count];
        for (int i = 0; i < count; i++) values[i] = (float) random.nextGaussian();
        return values;
    }

    static Matrix encoded(float[] values, FloatType type, int rows, int columns) {
        MemorySegment data = MemorySegment.ofArray(new byte[values.length * type.bytes()]);
        type.encode(MemorySegment.ofArray(values), data);
        return Matrix.of(data, type, rows, columns);
    }

    private static void addFloats(List<Kind> kinds, Format format) {
        FloatType type = format.floatType().orElseThrow();
        kinds.add(new Kind(format.name(), format, (n, k, random) -> Weight.pack(floats(type, n, k, random))));
        if (type == FloatType.F32) return;
        kinds.add(new Kind(format + " with an infinity", format, (n, k, random) -> {
            float[] values = gaussian(n * k, random);
            if (n > 1 && k > 0) values[k + random.nextInt(k)] = Float.NEGATIVE_INFINITY;
            return Weight.pack(encoded(values, type, n, k));
        }));
        if (type.bytes() > 1) return;
        for (int[] block : new int[][] {{1, Integer.MAX_VALUE}, {128, 128}, {24, 16}}) {
            kinds.add(new Kind(format + " scaled by " + block[0] + " rows", format, (n, k, random) -> {
                Matrix scales = floats(FloatType.F32, Math.ceilDiv(n, block[0]), Math.ceilDiv(k, block[1]), random);
                return Weight.pack(floats(type, n, k, random), Layout.NK, scales, block[0], block[1]);
            }));
        }
    }

    private static void addNBits(List<Kind> kinds, Format format) {
        int bits = 8 / format.blockValues();
        kinds.add(nbits(format.name(), format, 32, FloatType.F32, (n, blocks, random) -> null, false));
        kinds.add(nbits(
                format + " packed zeros",
                format,
                16,
                FloatType.F16,
                (n, blocks, random) -> {
                    return new ZeroPoints.Packed(bytes(n * Math.ceilDiv(blocks * bits, 8), random));
                },
                false));
        Zeros floatZeros = (n, blocks, random) -> new ZeroPoints.Floats(floats(FloatType.F32, n, blocks, random));
        kinds.add(nbits(format + " float zeros", format, bits == 2 ? 128 : 1024, FloatType.F32, floatZeros, false));
        kinds.add(nbits(format + " regrouped", format, 64, FloatType.F16, floatZeros, true));
    }

    private interface Zeros {
        ZeroPoints make(int n, int blocks, Random random);
    }

    private static Kind nbits(
            String name, Format format, int block, FloatType scaleType, Zeros zeros, boolean regrouped) {
        int bits = 8 / format.blockValues();
        return new Kind(name, format, (n, k, random) -> {
            int blocks = Math.ceilDiv(k, block);
            MemorySegment codes = bytes(n * blocks * (block * bits / 8), random);
            Matrix scales = floats(scaleType, n, blocks, random);
            int[] groups = regrouped ? random.ints(k, 0, Math.max(1, blocks)).toArray() : null;
            return Weight.fromNBits(new NBits(n, k, bits, block, codes, scales, zeros.make(n, blocks, random), groups));
        });
    }

    private static Matrix floats(FloatType type, int rows, int columns, Random random) {
        return encoded(gaussian(rows * columns, random), type, rows, columns);
    }

    private static MemorySegment bytes(int count, Random random) {
        byte[] bytes = new byte[count];
        random.nextBytes(bytes);
        return MemorySegment.ofArray(bytes);
    }

    /** Random blocks, with scales kept finite. */
    private static Weight gguf(Format format, int n, int k, Random random) {
        MemorySegment stored = bytes(n * (k / format.blockValues()) * format.blockBytes(), random);
        int[] topBytes = switch (format) {
            case Q4_1, Q5_1, Q4_K, Q5_K -> new int[] {1, 3};
            case Q2_K -> new int[] {81, 83};
            case Q3_K, Q6_K -> new int[] {format.blockBytes() - 1};
            case MXFP4 -> new int[] {0};
            default -> new int[] {1};
        };
        for (long at = 0; at < stored.byteSize(); at += format.blockBytes()) {
            for (int top : topBytes) {
                int old = stored.get(ValueLayout.JAVA_BYTE, at + top);
                stored.set(ValueLayout.JAVA_BYTE, at + top, (byte)
                        (format == Format.MXFP4 ? 120 + (old & 7) : old & 0xBF));
            }
        }
        return Weight.fromGguf(stored, format, n, k);
    }
}

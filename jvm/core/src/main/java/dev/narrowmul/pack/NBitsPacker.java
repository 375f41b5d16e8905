package dev.narrowmul.pack;

import dev.narrowmul.FloatType;
import dev.narrowmul.Format;
import dev.narrowmul.Matrix;
import dev.narrowmul.NBits;
import dev.narrowmul.ZeroPoints;
import dev.narrowmul.kernel.Coding;
import dev.narrowmul.kernel.Finish;
import dev.narrowmul.kernel.ScaleRecord;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;

/** Packs the arrays of ONNX Runtime's MatMulNBits. */
public final class NBitsPacker {
    private NBitsPacker() {}

    public static Packed pack(NBits parts) {
        int n = (int) parts.n();
        int bits = parts.bits();
        int block = parts.blockSize();
        int[] groupIndex = parts.groupIndex();
        Regrouping regrouping =
                groupIndex == null ? null : Regrouping.of(groupIndex.clone(), (int) parts.blocks(), block);
        long length = parts.blocks() * block;
        long rowBytes = length * bits / 8;
        Rows bytes = regrouping == null
                ? Rows.ofBytes(parts.codes(), 1, rowBytes, rowBytes)
                : reordered(parts.codes(), rowBytes, bits, regrouping.order(), (int) parts.k());
        if (regrouping != null) length = regrouping.order().length;
        Codes codes = Codes.pack(oneToAByte(bytes, bits), n, length, coding(bits));
        return Packed.of(
                Format.valueOf("NBITS" + bits),
                n,
                (int) parts.k(),
                codes,
                regrouping,
                () -> scales(bits, block, parts.scales(), parts.zeroPoints(), regrouping));
    }

    public static Coding coding(int bits) {
        return Coding.valueOf("U" + bits);
    }

    public static Packed withScales(Packed old, Matrix scales, ZeroPoints zeroPoints) {
        Codes codes = new Codes(old.codes().coding(), old.codes().plane().share(), null);
        return Packed.of(
                old.format(),
                old.n(),
                old.k(),
                codes,
                old.regrouping(),
                () -> scales(codes.coding().bits, old.scales().block(), scales, zeroPoints, old.regrouping()));
    }

    private static Scales scales(int bits, int block, Matrix scales, ZeroPoints zeroPoints, Regrouping regrouping) {
        Scales.Stream first = stream(scales, regrouping);
        try {
            if (zeroPoints == null) return new Scales(Finish.CENTERED, block, 1 << bits - 1, first);
            Scales.Stream second = switch (zeroPoints) {
                case ZeroPoints.Floats floats -> stream(floats.values(), regrouping);
                case ZeroPoints.Packed packed -> {
                    long rowBytes = Math.ceilDiv(scales.columns() * bits, 8);
                    yield stream(ScaleRecord.valueOf("U" + bits), scales, packed.bytes(), rowBytes, regrouping);
                }
            };
            return new Scales(Finish.ZERO_POINT, block, 0, first, second);
        } catch (RuntimeException | Error failure) {
            first.plane().release();
            throw failure;
        }
    }

    private static Scales.Stream stream(Matrix floats, Regrouping regrouping) {
        ScaleRecord record = floats.type() == FloatType.F32 ? ScaleRecord.F32 : ScaleRecord.F16;
        return stream(
                record,
                floats,
                floats.data(),
                floats.rowStride() * floats.type().bytes(),
                regrouping);
    }

    private static Scales.Stream stream(
            ScaleRecord record, Matrix shape, MemorySegment data, long stride, Regrouping regrouping) {
        int bits = 32 / record.blocks;
        int n = (int) shape.rows();
        if (regrouping != null && regrouping.groups().length > shape.columns()) {
            int[] groups = regrouping.groups();
            return Scales.Stream.pack(
                    record, n, groups.length, 1, reordered(data, stride, bits, groups, Integer.MAX_VALUE));
        }
        Rows bytes = Rows.ofBytes(data, 1, Math.ceilDiv(shape.columns() * bits, 8), stride);
        return Scales.Stream.pack(record, n, shape.columns(), 1, bytes);
    }

    /** The bytes that the rows would have if field {@code i} were field {@code order[i]}, or zero from {@code end} on. */
    private static Rows reordered(MemorySegment data, long stride, int bits, int[] order, int end) {
        return (row, first, count, words) -> {
            Arrays.fill(words, 0, Math.ceilDiv(count, 4), 0);
            long firstField = first * 8 / bits;
            int fields = Math.clamp(order.length - firstField, 0, count * 8 / bits);
            for (int i = 0; i < fields; i++) {
                int from = order[(int) firstField + i];
                if (from < end) words[i * bits >> 5] |= field(data, row * stride, from, bits) << i * bits;
            }
        };
    }

    private static int field(MemorySegment data, long rowAt, long index, int bits) {
        long at = rowAt + (index * bits >> 3);
        int value = 0;
        for (int b = 0; b < bits; b += 8) value |= (data.get(ValueLayout.JAVA_BYTE, at + b / 8) & 0xFF) << b;
        return value >>> (index * bits & 7) & -1 >>> -bits;
    }

    private static Rows oneToAByte(Rows bytes, int bits) {
        if (bits == 8) return bytes;
        int[] words = new int[Rows.RUN];
        return (row, first, count, quads) -> {
            bytes.read(row, first * bits / 8, count * bits / 8, words);
            if (bits == 4) {
                for (int q = 0; q < count / 4; q++) quads[q] = Integer.expand(words[q >> 1] >>> (q << 4), 0x0F0F0F0F);
            } else {
                for (int q = 0; q < count / 4; q++) quads[q] = Integer.expand(words[q >> 2] >>> (q << 3), 0x03030303);
            }
        };
    }
}

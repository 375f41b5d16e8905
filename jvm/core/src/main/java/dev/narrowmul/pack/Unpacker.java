package dev.narrowmul.pack;

import dev.narrowmul.FloatType;
import dev.narrowmul.Matrix;
import dev.narrowmul.NBits;
import dev.narrowmul.ZeroPoints;
import dev.narrowmul.kernel.Coding;
import dev.narrowmul.kernel.Finish;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Lanes;
import dev.narrowmul.kernel.ScaleRecord;
import dev.narrowmul.kernel.Stash;
import java.lang.foreign.MemorySegment;
import java.util.function.LongUnaryOperator;

/** Gives back what a weight holds. */
public final class Unpacker {
    private static final Stash<Frame> FRAMES = new Stash<>(2, Frame::new);

    private Unpacker() {}

    /** Writes row {@code rowAt(i)} as row {@code i} of a float32 matrix. */
    public static void rows(Packed weight, long count, LongUnaryOperator rowAt, MemorySegment floats) {
        Frame frame = FRAMES.take();
        float[] values = new float[weight.k() + 1];
        for (long i = 0; i < count; i++) {
            row(weight, (int) rowAt.applyAsLong(i), true, weight.k(), frame, values);
            if (weight.format().blockBytes() == 1 && weight.scales().finish() == Finish.SCALED) dropPayloads(values);
            MemorySegment.copy(values, 0, floats, Lanes.FLOAT, i * weight.k() * 4, weight.k());
        }
        frame.forget();
        FRAMES.give(frame);
    }

    public static NBits toNBits(Packed weight) {
        int n = weight.n();
        int bits = weight.codes().coding().bits;
        int block = weight.scales().block();
        int blocks = Math.ceilDiv(weight.k(), block);
        Regrouping regrouping = weight.regrouping();
        Frame frame = FRAMES.take();
        float[] values = new float[blocks * block + 1];
        MemorySegment codes = BitRows.collect(n, blocks * block, bits, (row, fields) -> {
            row(weight, row, false, regrouping == null ? fields.length : weight.k(), frame, values);
            if (regrouping != null) values[weight.k()] = 0;
            for (int i = 0; i < fields.length; i++) fields[i] = (int) values[i];
        });
        frame.forget();
        FRAMES.give(frame);
        Scales.Stream[] streams = weight.scales().streams();
        ZeroPoints zeroPoints = null;
        if (streams.length > 1) {
            zeroPoints = streams[1].record().blocks > 2
                    ? new ZeroPoints.Packed(stored(weight, streams[1], blocks))
                    : new ZeroPoints.Floats(floats(weight, streams[1], blocks));
        }
        int[] groupIndex = regrouping == null ? null : regrouping.groupIndex(weight.k(), block);
        return new NBits(n, weight.k(), bits, block, codes, floats(weight, streams[0], blocks), zeroPoints, groupIndex);
    }

    /** Reads {@code length} values of a row, in the order supplied. Padding between groups lands at index k. */
    private static void row(Packed weight, int row, boolean scaled, int length, Frame frame, float[] values) {
        Regrouping regrouping = weight.regrouping();
        int stored = regrouping == null ? length : weight.length();
        for (int first = 0; first < stored; first += Frame.THIN_CHUNK) {
            int count = Math.min(Frame.THIN_CHUNK, stored - first);
            if (scaled) RowDecoder.weights(weight, row, first, count, false, frame, Frame.PANELS);
            else RowDecoder.codes(weight, row, first, count, frame, Frame.PANELS);
            if (regrouping == null) {
                MemorySegment.copy(frame.scratch, Lanes.FLOAT, Frame.PANELS, values, first, count);
                continue;
            }
            for (int i = 0; i < count; i++) {
                values[regrouping.order()[first + i]] = frame.scratch.get(Lanes.FLOAT, Frame.PANELS + 4L * i);
            }
        }
    }

    /** An FP8 NaN decodes to the plain quiet NaN of its sign. */
    private static void dropPayloads(float[] values) {
        for (int i = 0; i < values.length; i++) {
            if (Float.isNaN(values[i])) values[i] = Math.copySign(Float.NaN, values[i]);
        }
    }

    private static Matrix floats(Packed weight, Scales.Stream stream, int blocks) {
        FloatType type = stream.record() == ScaleRecord.F32 ? FloatType.F32 : FloatType.F16;
        return Matrix.of(stored(weight, stream, blocks), type, weight.n(), blocks);
    }

    private static MemorySegment stored(Packed weight, Scales.Stream stream, int blocks) {
        int perWord = stream.record().blocks;
        int bits = 32 / perWord;
        int[] groups = weight.regrouping() == null ? null : weight.regrouping().groups();
        // Packed zero points get their padding back too.
        int count = (int) Codes.roundUp(blocks, Math.max(1, 8 / bits));
        return BitRows.collect(weight.n(), count, bits, (row, fields) -> {
            for (int b = 0; b < (groups == null ? count : groups.length); b++) {
                int field = stream.plane().word(row, b / perWord) >>> b * bits;
                if (stream.record() == ScaleRecord.F16_SMALL) field = Coding.plainHalf(field);
                fields[groups == null ? b : groups[b]] = field & -1 >>> -bits;
            }
        });
    }
}

package dev.narrowmul.pack;

import dev.narrowmul.FloatType;
import dev.narrowmul.Matrix;
import dev.narrowmul.NBits;
import dev.narrowmul.Quantization;
import dev.narrowmul.ZeroPoints;
import dev.narrowmul.codec.Converter;
import java.util.Arrays;

/**
 * Rounds floats to MatMulNBits codes. Each block starts from the round-to-nearest scale, which spans its range, and then
 * takes the least-squares scale for the codes that gives, so its squared error can only fall.
 */
public final class Quantizer {
    private final Quantization how;
    private final int top;
    private final float[] values;
    private final int[] codes;
    private float scale;
    private float zero;

    private Quantizer(Quantization how, int length) {
        this.how = how;
        top = (1 << how.bits()) - 1;
        values = new float[length];
        codes = new int[length];
    }

    public static NBits quantize(Matrix matrix, Quantization how) {
        int n = (int) matrix.rows();
        int k = (int) matrix.columns();
        int block = how.blockSize();
        int blocks = Math.ceilDiv(k, block);
        boolean asymmetric = how.zeroPoint() == null;
        boolean floatZero = !asymmetric && how.zeroPoint() != 1 << how.bits() - 1;
        Quantizer quantizer = new Quantizer(how, blocks * block);
        BitRows codes = new BitRows(n, blocks * block, how.bits());
        BitRows scales = new BitRows(n, blocks, 32);
        BitRows zeros = new BitRows(asymmetric || floatZero ? n : 0, blocks, floatZero ? 32 : how.bits());
        int[] rowScales = new int[blocks];
        int[] rowZeros = new int[blocks];
        Converter converter = new Converter();
        for (int row = 0; row < n; row++) {
            converter.decode(matrix.type(), matrix.data(), row * matrix.rowStride(), quantizer.values, 0, k);
            for (int b = 0; b < blocks; b++) {
                quantizer.block(row, b * block, Math.min(k, (b + 1) * block));
                rowScales[b] = Float.floatToRawIntBits(quantizer.scale);
                rowZeros[b] = floatZero ? Float.floatToRawIntBits(quantizer.zero) : (int) quantizer.zero;
            }
            codes.set(row, quantizer.codes);
            scales.set(row, rowScales);
            if (asymmetric || floatZero) zeros.set(row, rowZeros);
        }
        ZeroPoints zeroPoints = asymmetric ? new ZeroPoints.Packed(zeros.bytes) : null;
        if (floatZero) zeroPoints = new ZeroPoints.Floats(Matrix.of(zeros.bytes, FloatType.F32, n, blocks));
        Matrix scaleMatrix = Matrix.of(scales.bytes, FloatType.F32, n, blocks);
        return new NBits(n, k, how.bits(), block, codes.bytes, scaleMatrix, zeroPoints, null);
    }

    private void block(int row, int from, int to) {
        float least = 0;
        float most = 0;
        for (int i = from; i < to; i++) {
            float value = values[i];
            if (!Float.isFinite(value)) {
                throw new IllegalArgumentException("cannot quantize %s at row %d, column %d".formatted(value, row, i));
            }
            least = Math.min(least, value);
            most = Math.max(most, value);
        }
        if (how.zeroPoint() == null) {
            scale = (float) (((double) most - least) / top);
            zero = scale == 0 ? 0 : (float) Math.clamp(Math.rint(-least / scale), 0, top);
        } else {
            zero = how.zeroPoint();
            // The value of largest magnitude goes to the code farthest from the zero point. That can clip the other
            // side badly if the zero point is off centre, so a scale that clips nothing is tried too.
            scale = (-least > most ? least : most) / (zero >= top - zero ? -zero : top - zero);
            float spanning = Math.max(most / (top - zero), -least / zero);
            if (spanning > 0 && Float.isFinite(spanning * top) && error(spanning, from, to) < error(scale, from, to)) {
                scale = spanning;
            }
        }
        if (scale == 0) {
            Arrays.fill(codes, from, to, (int) Math.clamp(zero, 0, top));
            return;
        }
        round(scale, from, to);
        refit(from, to);
        round(scale, from, to);
    }

    private double error(float trial, int from, int to) {
        round(trial, from, to);
        double sum = 0;
        for (int i = from; i < to; i++) {
            double miss = (codes[i] - zero) * (double) trial - values[i];
            sum += miss * miss;
        }
        return sum;
    }

    private void round(float step, int from, int to) {
        double inverse = 1.0 / step;
        for (int i = from; i < to; i++) codes[i] = Math.clamp((long) Math.rint(values[i] * inverse + zero), 0, top);
    }

    private void refit(int from, int to) {
        double along = 0;
        double length = 0;
        for (int i = from; i < to; i++) {
            double level = codes[i] - zero;
            along += level * values[i];
            length += level * level;
        }
        float fitted = (float) (along / length);
        if (fitted != 0 && Float.isFinite(fitted * Math.max(zero, top - zero))) scale = fitted;
    }
}

package dev.narrowmul.pack;

import dev.narrowmul.FloatType;
import dev.narrowmul.Format;
import dev.narrowmul.Layout;
import dev.narrowmul.Matrix;
import dev.narrowmul.codec.Converter;
import dev.narrowmul.kernel.Coding;
import dev.narrowmul.kernel.Finish;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Lanes;
import dev.narrowmul.kernel.ScaleRecord;

/** Packs float weights. */
public final class FloatPacker {
    private FloatPacker() {}

    public static Packed pack(Matrix values, Layout layout) {
        if (values.type().bytes() > 1) return pack(values, layout, null, 1, 1);
        // FP8 kernels always scale.
        long all = Long.MAX_VALUE;
        return pack(values, layout, Matrix.of(new float[] {1}, 1, 1), all, all);
    }

    /** The scales, if not null, are one to each {@code blockRows} by {@code blockColumns} values. */
    public static Packed pack(Matrix values, Layout layout, Matrix scales, long blockRows, long blockColumns) {
        int n = (int) (layout == Layout.NK ? values.rows() : values.columns());
        int k = (int) (layout == Layout.NK ? values.columns() : values.rows());
        Rows rows = Rows.of(values, layout);
        Codes codes = values.type() == FloatType.BF16 ? CompactPacker.pack(rows, n, k) : null;
        if (codes == null) codes = Codes.pack(rows, n, k, codings(values.type()));
        int block = blockColumns >= k ? Scales.WHOLE_ROW : (int) blockColumns;
        return Packed.of(
                Format.of(values.type()),
                n,
                k,
                codes,
                null,
                () -> scales == null ? Scales.NONE : new Scales(Finish.SCALED, block, 0, stream(scales, n, blockRows)));
    }

    /** The coding that a weight gets unless its values are unusual. */
    public static Coding usualCoding(FloatType type, long n, long k) {
        return type == FloatType.BF16 && CompactPacker.suits(n, k) ? Coding.BF16_COMPACT : codings(type)[0];
    }

    private static Coding[] codings(FloatType type) {
        return switch (type) {
            case F32 -> new Coding[] {Coding.F32};
            case BF16 -> new Coding[] {Coding.BF16};
            case F16 -> new Coding[] {Coding.F16_SMALL, Coding.F16};
            case F8_E4M3 -> new Coding[] {Coding.E4M3_FINITE, Coding.E4M3};
            case F8_E5M2 -> new Coding[] {Coding.E5M2_FINITE, Coding.E5M2};
        };
    }

    private static Scales.Stream stream(Matrix scales, int n, long blockRows) {
        int panels = Math.max(1, Math.ceilDiv(n, Lanes.COUNT));
        int sharing =
                blockRows >= n ? panels : blockRows % Frame.STRIP_COLUMNS == 0 ? (int) blockRows / Lanes.COUNT : 1;
        int columns = sharing == 1 ? n : Math.ceilDiv(panels, sharing) * Lanes.COUNT;
        Converter converter = new Converter();
        float[] floats = new float[Rows.RUN];
        return Scales.Stream.pack(
                ScaleRecord.F32, columns, scales.columns(), sharing, (column, first, count, words) -> {
                    long row =
                            (sharing == 1 ? column : (long) column / Lanes.COUNT * sharing * Lanes.COUNT) / blockRows;
                    converter.decode(
                            scales.type(), scales.data(), row * scales.rowStride() + first / 4, floats, 0, count / 4);
                    for (int i = 0; i < count / 4; i++) words[i] = Float.floatToRawIntBits(floats[i]);
                });
    }
}

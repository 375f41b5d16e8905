package dev.narrowmul.io;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.narrowmul.Format;
import dev.narrowmul.Layout;
import dev.narrowmul.Matrix;
import dev.narrowmul.Weight;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import org.jspecify.annotations.Nullable;

/** Turns stored tensors into weights and floats. */
final class TensorReader {
    static final int MAX_ARRAY = Integer.MAX_VALUE - 8;
    static final ValueLayout.OfFloat FLOAT = ValueLayout.JAVA_FLOAT_UNALIGNED.withOrder(LITTLE_ENDIAN);

    private static final ValueLayout.OfByte BYTE = ValueLayout.JAVA_BYTE;
    private static final ValueLayout.OfShort SHORT = ValueLayout.JAVA_SHORT_UNALIGNED.withOrder(LITTLE_ENDIAN);
    private static final ValueLayout.OfInt INT = ValueLayout.JAVA_INT_UNALIGNED.withOrder(LITTLE_ENDIAN);
    private static final ValueLayout.OfLong LONG = ValueLayout.JAVA_LONG_UNALIGNED.withOrder(LITTLE_ENDIAN);

    /** Reads one value of a type that is no weight format. */
    private interface Element {
        float get(MemorySegment stored, long index);
    }

    private TensorReader() {}

    static Format format(StoredTensor tensor) {
        var format = tensor.info().format();
        if (format == null) {
            throw tensor.refusal("has the type " + Text.quote(tensor.info().type()) + ", unsupported as a weight");
        }
        return format;
    }

    static Weight pack(StoredTensor matrix, @Nullable StoredTensor scales, Layout layout) {
        var format = format(matrix);
        var floatType = format.floatType().orElse(null);
        if (floatType == null && layout != Layout.NK) {
            throw matrix.refusal("is " + format + ", whose blocks lie along k, so its layout must be NK");
        }
        var grid = scales == null || matrix.info().elements() == 0 ? null : ScaleGrid.read(matrix, scales);
        long rows = matrix.dimension(0);
        long columns = matrix.dimension(1);
        try {
            return matrix.read(stored -> {
                if (floatType == null) {
                    return Weight.fromGguf(stored, format, rows, columns);
                }
                var values = Matrix.of(stored, floatType, rows, columns);
                return grid == null ? Weight.pack(values, layout) : grid.pack(values, layout);
            });
        } catch (IllegalArgumentException e) {
            throw matrix.refusal("cannot be packed: " + e.getMessage());
        }
    }

    static void floats(StoredTensor tensor, @Nullable StoredTensor scales, MemorySegment floats) {
        if (scales == null || floats.byteSize() == 0) {
            decode(tensor, tensor.info().type(), floats);
        } else if (tensor.rank() <= 2) {
            var grid = ScaleGrid.read(tensor, scales);
            decode(tensor, tensor.info().type(), floats);
            grid.apply(floats, tensor.rank() == 0 ? 1 : tensor.info().shape().getLast());
        } else {
            long sliceBytes = floats.byteSize() / tensor.dimension(0);
            for (long i = 0; i < tensor.dimension(0); i++) {
                floats(tensor.slice(i), ScaleGrid.slice(tensor, scales, i), floats.asSlice(i * sliceBytes, sliceBytes));
            }
        }
    }

    /** Refuses a type that {@link #floats} cannot read, so that a caller need not allocate for it. */
    static void requireReadable(StoredTensor tensor) {
        if (tensor.info().format() == null) {
            element(tensor, tensor.info().type());
        }
    }

    static void decode(StoredTensor tensor, String type, MemorySegment floats) {
        var format = tensor.info().format();
        tensor.read(stored -> {
            if (format != null) {
                format.decode(stored, floats);
            } else {
                var element = element(tensor, type);
                for (long i = 0; i < floats.byteSize() / Float.BYTES; i++) {
                    floats.setAtIndex(FLOAT, i, element.get(stored, i));
                }
            }
            return floats;
        });
    }

    private static Element element(StoredTensor tensor, String type) {
        return switch (type) {
            case "BOOL" -> (stored, i) -> stored.get(BYTE, i) == 0 ? 0 : 1;
            case "I8" -> (stored, i) -> stored.get(BYTE, i);
            case "U8" -> (stored, i) -> Byte.toUnsignedInt(stored.get(BYTE, i));
            case "I16" -> (stored, i) -> stored.getAtIndex(SHORT, i);
            case "U16" -> (stored, i) -> Short.toUnsignedInt(stored.getAtIndex(SHORT, i));
            case "I32" -> (stored, i) -> (float) stored.getAtIndex(INT, i);
            case "U32" -> (stored, i) -> (float) Integer.toUnsignedLong(stored.getAtIndex(INT, i));
            case "I64" -> (stored, i) -> (float) stored.getAtIndex(LONG, i);
            case "U64" -> (stored, i) -> unsigned(stored.getAtIndex(LONG, i));
            case "F64" -> (stored, i) -> (float) Double.longBitsToDouble(stored.getAtIndex(LONG, i));
            case "F8_E8M0" -> (stored, i) -> powerOfTwo(Byte.toUnsignedInt(stored.get(BYTE, i)));
            default -> throw tensor.refusal("has the unsupported type " + Text.quote(type));
        };
    }

    /** Halving keeps the lowest bit, so that the value is rounded only once. */
    private static float unsigned(long value) {
        return value >= 0 ? (float) value : 2 * (float) (value >>> 1 | value & 1);
    }

    private static float powerOfTwo(int biasedExponent) {
        return biasedExponent == 0xFF ? Float.NaN : Math.scalb(1f, biasedExponent - Float.MAX_EXPONENT);
    }
}

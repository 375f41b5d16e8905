package dev.narrowmul;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;

/**
 * A view of row-major floats. It copies nothing.
 *
 * @param data the memory, from the first element on
 * @param type the type of the elements
 * @param rows the number of rows
 * @param columns the elements in a row
 * @param rowStride the elements from the start of one row to the start of the next, at least {@code columns}
 */
public record Matrix(MemorySegment data, FloatType type, long rows, long columns, long rowStride) {
    /** Checks that the data holds every element. */
    public Matrix {
        if (rows < 0 || columns < 0) throw Checks.bad("a matrix cannot have shape [%d, %d]", rows, columns);
        if (rowStride < columns)
            throw Checks.bad("the row stride, %d, is less than the %d columns", rowStride, columns);
        long elements = data.byteSize() / type.bytes();
        if (rows > 0 && columns > 0 && (columns > elements || rows - 1 > (elements - columns) / rowStride)) {
            throw Checks.bad(
                    "%d %s values cannot hold shape [%d, %d] with row stride %d",
                    elements, type, rows, columns, rowStride);
        }
        // With no columns nothing is read, so no row may start outside the data.
        if (columns == 0) rowStride = 0;
    }

    /**
     * {@return a view of a whole array}
     *
     * @param values exactly {@code rows * columns} values
     * @param rows the number of rows
     * @param columns the elements in a row
     */
    public static Matrix of(float[] values, long rows, long columns) {
        Checks.size("the array", values.length, "values", rows, columns, 1);
        return of(values, 0, rows, columns, columns);
    }

    /**
     * {@return a view of part of an array}
     *
     * @param values the array
     * @param offset the index of the first element
     * @param rows the number of rows
     * @param columns the elements in a row
     * @param rowStride the elements from the start of one row to the start of the next
     */
    public static Matrix of(float[] values, int offset, long rows, long columns, long rowStride) {
        if (offset < 0 || offset > values.length)
            throw Checks.bad("offset %d is outside an array of %d", offset, values.length);
        return new Matrix(MemorySegment.ofArray(values).asSlice(4L * offset), FloatType.F32, rows, columns, rowStride);
    }

    /**
     * {@return a view of an array of 16-bit patterns}
     *
     * @param data exactly {@code rows * columns} values
     * @param type F16 or BF16
     * @param rows the number of rows
     * @param columns the elements in a row
     */
    public static Matrix of(short[] data, FloatType type, long rows, long columns) {
        if (type.bytes() != 2) throw Checks.bad("a short[] holds F16 or BF16, not %s", type);
        return of(MemorySegment.ofArray(data), type, rows, columns);
    }

    /**
     * {@return a view of an array of bytes}
     *
     * @param data exactly {@code rows * columns} values
     * @param type the type of the elements
     * @param rows the number of rows
     * @param columns the elements in a row
     */
    public static Matrix of(byte[] data, FloatType type, long rows, long columns) {
        return of(MemorySegment.ofArray(data), type, rows, columns);
    }

    /**
     * {@return a view of a buffer from its position to its limit, read as little-endian whatever its order}
     *
     * @param data exactly {@code rows * columns} values
     * @param type the type of the elements
     * @param rows the number of rows
     * @param columns the elements in a row
     */
    public static Matrix of(ByteBuffer data, FloatType type, long rows, long columns) {
        return of(MemorySegment.ofBuffer(data), type, rows, columns);
    }

    /**
     * {@return a view of a whole segment}
     *
     * @param data exactly {@code rows * columns} values
     * @param type the type of the elements
     * @param rows the number of rows
     * @param columns the elements in a row
     */
    public static Matrix of(MemorySegment data, FloatType type, long rows, long columns) {
        Checks.size("the data", data.byteSize(), "bytes", rows, columns, type.bytes());
        return new Matrix(data, type, rows, columns, columns);
    }

    /**
     * {@return a view of some rows}
     *
     * @param first the first row
     * @param count the number of rows
     */
    public Matrix rowRange(long first, long count) {
        checkRange("rows", first, count, rows);
        return part(first * rowStride, count, columns);
    }

    /**
     * {@return a view of some columns}
     *
     * @param first the first column
     * @param count the number of columns
     */
    public Matrix columnRange(long first, long count) {
        checkRange("columns", first, count, columns);
        return part(first, rows, count);
    }

    private Matrix part(long firstElement, long partRows, long partColumns) {
        long at = partRows == 0 || partColumns == 0 ? 0 : firstElement * type.bytes();
        return new Matrix(data.asSlice(at), type, partRows, partColumns, rowStride);
    }

    private static void checkRange(String name, long first, long count, long size) {
        if (first < 0 || count < 0 || count > size - first) {
            throw Checks.bad("%d %s from %d are outside the matrix's %d", count, name, first, size);
        }
    }
}

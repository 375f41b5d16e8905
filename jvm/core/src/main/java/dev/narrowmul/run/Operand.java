package dev.narrowmul.run;

import dev.narrowmul.FloatType;
import dev.narrowmul.Matrix;
import dev.narrowmul.codec.Converter;
import java.lang.foreign.MemorySegment;

/** A caller's matrix, in an array or a segment. It is mutable so that a call needs no allocation. */
public final class Operand {
    /** Never started: it only serves to ask whether a segment is confined to its owner. */
    private static final Thread STRANGER =
            Thread.ofPlatform().inheritInheritableThreadLocals(false).unstarted(() -> {});

    float[] array;
    MemorySegment segment;
    FloatType type;

    /** In elements. */
    long offset;

    long stride;

    public void set(float[] values, long first, long rowStride) {
        array = values;
        segment = null;
        type = FloatType.F32;
        offset = first;
        stride = rowStride;
    }

    public void set(MemorySegment data, FloatType elements, long rowStride) {
        if (elements == FloatType.F32
                && !data.isNative()
                && data.address() % 4 == 0
                && data.heapBase().orElse(null) instanceof float[] values) {
            set(values, data.address() / 4, rowStride);
            return;
        }
        set(null, 0, rowStride);
        segment = data;
        type = elements;
    }

    public void set(Matrix matrix) {
        set(matrix.data(), matrix.type(), matrix.rowStride());
    }

    /** Becomes the rows of another operand from {@code firstRow} on. */
    void set(Operand other, long firstRow) {
        set(other.array, other.offset + firstRow * other.stride, other.stride);
        segment = other.segment;
        type = other.type;
    }

    void clear() {
        array = null;
        segment = null;
    }

    boolean isAbsent() {
        return array == null && segment == null;
    }

    /** Whether the array or segment has so many elements. */
    boolean holds(long elements) {
        return elements <= (array != null ? array.length : segment.byteSize() / type.bytes());
    }

    boolean isConfined() {
        return segment != null && !segment.isAccessibleBy(STRANGER);
    }

    void read(long row, int column, float[] target, int at, int count, Converter converter) {
        long first = offset + row * stride + column;
        if (array != null) System.arraycopy(array, (int) first, target, at, count);
        else converter.decode(type, segment, first, target, at, count);
    }

    /** Copies whole rows, to lie end to end. */
    void readRows(long row, int rows, int columns, float[] target, Converter converter) {
        int together = stride == columns ? rows : 1;
        for (int r = 0; r < rows; r += together) read(row + r, 0, target, r * columns, together * columns, converter);
    }

    /** Writes some columns of some rows, which lie end to end in the source. */
    void writeRows(long row, int rows, int column, int columns, float[] source, Converter converter) {
        int together = stride == columns ? rows : 1;
        for (int r = 0; r < rows; r += together) {
            long first = offset + (row + r) * stride + column;
            if (array != null) System.arraycopy(source, r * columns, array, (int) first, together * columns);
            else converter.encode(type, source, r * columns, segment, first, together * columns);
        }
    }

    /** Whether the memory from the first element to the last is shared with that of another operand. */
    boolean overlaps(long rows, long columns, Operand other, long otherRows, long otherColumns) {
        if (isAbsent() || start() >= other.end(otherRows, otherColumns) || other.start() >= end(rows, columns))
            return false;
        if (array != null && other.array != null) return array == other.array;
        if (isNative() || other.isNative()) return isNative() == other.isNative();
        return whole().asOverlappingSlice(other.whole()).isPresent();
    }

    /** Moves to a private float32 copy, so that writing the output cannot change it. */
    void detach(long rows, int columns, Converter converter) {
        MemorySegment copy = MemorySegment.ofArray(new long[Math.toIntExact(Math.ceilDiv(rows * columns, 2))]);
        float[] row = new float[columns];
        for (long r = 0; r < rows; r++) {
            read(r, 0, row, 0, columns, converter);
            converter.encode(FloatType.F32, row, 0, copy, r * columns, columns);
        }
        set(copy, FloatType.F32, columns);
    }

    /** Whether kernels can use the segment as it lies. A mapped one is of another class, which would slow them all. */
    boolean isPlainNative() {
        return type == FloatType.F32 && isNative() && !segment.isMapped();
    }

    private boolean isNative() {
        return segment != null && segment.isNative();
    }

    private MemorySegment whole() {
        return array != null ? MemorySegment.ofArray(array) : segment;
    }

    private long start() {
        return (array != null ? 0 : segment.address()) + offset * type.bytes();
    }

    private long end(long rows, long columns) {
        return start() + ((rows - 1) * stride + columns) * type.bytes();
    }
}

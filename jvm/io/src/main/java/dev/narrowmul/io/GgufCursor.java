package dev.narrowmul.io;

import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.AbstractList;
import java.util.Objects;
import java.util.RandomAccess;

/** Steps through a GGUF header. Every length is checked against what is left before anything is allocated. */
final class GgufCursor {
    private static final int UINT8 = 0;
    private static final int INT8 = 1;
    private static final int UINT16 = 2;
    private static final int INT16 = 3;
    private static final int UINT32 = 4;
    private static final int INT32 = 5;
    private static final int FLOAT32 = 6;
    private static final int BOOL = 7;
    private static final int STRING = 8;
    private static final int ARRAY = 9;
    private static final int UINT64 = 10;
    private static final int INT64 = 11;
    private static final int FLOAT64 = 12;

    /** The bytes of a value of each type; for a string or an array, of an empty one. */
    private static final int[] LEAST_BYTES = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};

    private final MappedFile file;
    private final ByteBuffer bytes;

    GgufCursor(MappedFile file) {
        this.file = file;
        this.bytes = file.buffer(0, Math.min(file.size(), Limits.HEADER_BYTES));
    }

    int position() {
        return bytes.position();
    }

    int int32() throws CheckpointException {
        require(1, Integer.BYTES);
        return bytes.getInt();
    }

    long int64() throws CheckpointException {
        require(1, Long.BYTES);
        return bytes.getLong();
    }

    /** A metadata key or a tensor's name. */
    String name() throws CheckpointException {
        int start = position();
        long length = int64();
        Limits.check(file, "bytes of name", length, Limits.NAME_BYTES);
        skip(length, 1);
        return string(bytes, start);
    }

    /** A type and a metadata value of that type. The value is a copy, so it outlives the mapping. */
    Object value() throws CheckpointException {
        int type = valueType();
        int start = position();
        skipValues(type, 1, 0);
        var copy = new byte[position() - start];
        bytes.get(start, copy);
        return decode(ByteBuffer.wrap(copy).order(ByteOrder.LITTLE_ENDIAN), type, 0);
    }

    private int valueType() throws CheckpointException {
        int type = int32();
        if (type < 0 || type >= LEAST_BYTES.length) {
            throw file.error("unknown metadata type " + Integer.toUnsignedString(type) + " before byte " + position());
        }
        return type;
    }

    private void skipValues(int type, long count, int depth) throws CheckpointException {
        require(count, LEAST_BYTES[type]);
        switch (type) {
            case STRING -> {
                for (long i = 0; i < count; i++) {
                    skip(int64(), 1);
                }
            }
            case ARRAY -> {
                Limits.check(file, "levels of nested arrays", depth + 1, Limits.ARRAY_DEPTH);
                for (long i = 0; i < count; i++) {
                    skipValues(valueType(), int64(), depth + 1);
                }
            }
            case BOOL -> {
                for (long i = 0; i < count; i++) {
                    if ((bytes.get() & ~1) != 0) {
                        throw file.error("the boolean before byte " + position() + " is neither 0 nor 1");
                    }
                }
            }
            default -> skip(count, LEAST_BYTES[type]);
        }
    }

    private void skip(long count, int size) throws CheckpointException {
        require(count, size);
        bytes.position(position() + (int) count * size);
    }

    private void require(long count, int size) throws CheckpointException {
        if (count >= 0 && count <= Limits.HEADER_BYTES && count * size <= bytes.remaining()) {
            return;
        }
        if (count < 0 || count > (Limits.HEADER_BYTES - position()) / size) {
            throw file.error("a length of " + Long.toUnsignedString(count) + " before byte " + position()
                    + " takes the header past the limit of " + Limits.HEADER_BYTES + " bytes");
        }
        throw file.truncated("its header");
    }

    /** Decodes a value that {@link #skipValues} has accepted. */
    private static Object decode(ByteBuffer bytes, int type, int at) {
        return switch (type) {
            case UINT8 -> Byte.toUnsignedLong(bytes.get(at));
            case INT8 -> (long) bytes.get(at);
            case UINT16 -> Short.toUnsignedLong(bytes.getShort(at));
            case INT16 -> (long) bytes.getShort(at);
            case UINT32 -> Integer.toUnsignedLong(bytes.getInt(at));
            case INT32 -> (long) bytes.getInt(at);
            case UINT64 -> unsigned(bytes.getLong(at));
            case INT64 -> bytes.getLong(at);
            case FLOAT32 -> (double) bytes.getFloat(at);
            case FLOAT64 -> bytes.getDouble(at);
            case BOOL -> bytes.get(at) == 1;
            case STRING -> string(bytes, at);
            default -> new LazyArray(bytes, at);
        };
    }

    private static Number unsigned(long value) {
        return value >= 0 ? Long.valueOf(value) : new BigInteger(Long.toUnsignedString(value));
    }

    private static String string(ByteBuffer bytes, int at) {
        var text = new byte[(int) bytes.getLong(at)];
        bytes.get(at + Long.BYTES, text);
        return new String(text, StandardCharsets.UTF_8);
    }

    /** Decodes its elements on demand: a vocabulary has hundreds of thousands, and most callers read none. */
    private static final class LazyArray extends AbstractList<Object> implements RandomAccess {
        private final ByteBuffer bytes;
        private final int type;
        private final int size;
        private final int first;

        /** Where each string or inner array starts; empty until the first is read. */
        private volatile int[] starts = {};

        LazyArray(ByteBuffer bytes, int at) {
            this.bytes = bytes;
            this.type = bytes.getInt(at);
            this.size = (int) bytes.getLong(at + Integer.BYTES);
            this.first = at + LEAST_BYTES[ARRAY];
        }

        @Override
        public int size() {
            return size;
        }

        @Override
        public Object get(int index) {
            return decode(bytes, type, start(Objects.checkIndex(index, size)));
        }

        /** The position of an element; for {@code size}, the end of the array. */
        private int start(int index) {
            if (type != STRING && type != ARRAY) {
                return first + index * LEAST_BYTES[type];
            }
            if (starts.length == 0) {
                var found = new int[size + 1];
                found[0] = first;
                for (int i = 0; i < size; i++) {
                    found[i + 1] = end(found[i]);
                }
                starts = found;
            }
            return starts[index];
        }

        private int end(int at) {
            if (type == STRING) {
                return at + Long.BYTES + (int) bytes.getLong(at);
            }
            var inner = new LazyArray(bytes, at);
            return inner.start(inner.size);
        }
    }
}

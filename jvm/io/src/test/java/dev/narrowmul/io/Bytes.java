package dev.narrowmul.io;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** Writes files field by field, so that a test can break any rule that the official writers enforce. */
final class Bytes {
    static final int F32 = 0;
    static final int Q8_0 = 8;

    private final ByteArrayOutputStream out = new ByteArrayOutputStream();

    /** Single quotes in the header stand for double ones. */
    static Bytes safetensors(String header) {
        return new Bytes().string(header.replace('\'', '"'));
    }

    static Bytes gguf(long tensors, long keys) {
        return gguf(3, tensors, keys);
    }

    static Bytes gguf(int version, long tensors, long keys) {
        return new Bytes().text("GGUF").int32(version).int64(tensors).int64(keys);
    }

    /** A GGUF tensor entry, with dimensions innermost first. */
    Bytes tensor(String name, int type, long offset, long... dimensions) {
        string(name).int32(dimensions.length);
        for (long dimension : dimensions) {
            int64(dimension);
        }
        return int32(type).int64(offset);
    }

    Bytes key(String name, int type) {
        return string(name).int32(type);
    }

    Bytes uint32Key(String name, int value) {
        return key(name, 4).int32(value);
    }

    Bytes string(String text) {
        return int64(text.getBytes(StandardCharsets.UTF_8).length).text(text);
    }

    Bytes text(String text) {
        out.writeBytes(text.getBytes(StandardCharsets.UTF_8));
        return this;
    }

    Bytes bytes(int... values) {
        for (int value : values) {
            out.write(value);
        }
        return this;
    }

    Bytes int32(int value) {
        return bytes(value, value >> 8, value >> 16, value >> 24);
    }

    Bytes int64(long value) {
        return int32((int) value).int32((int) (value >> 32));
    }

    Bytes floats(float... values) {
        for (float value : values) {
            int32(Float.floatToRawIntBits(value));
        }
        return this;
    }

    Bytes zeros(int count) {
        out.writeBytes(new byte[count]);
        return this;
    }

    Bytes align(int alignment) {
        return zeros(Math.floorMod(-out.size(), alignment));
    }

    byte[] toArray() {
        return out.toByteArray();
    }

    Path save(Path file) throws IOException {
        return Files.write(file, toArray());
    }
}

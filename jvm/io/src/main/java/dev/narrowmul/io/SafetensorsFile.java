package dev.narrowmul.io;

import dev.narrowmul.Format;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The header of one safetensors file: a 64-bit length, that much JSON, and then the data with no gaps. */
record SafetensorsFile(List<StoredTensor> tensors, Map<String, Object> metadata) {
    private static final int LENGTH_BYTES = Long.BYTES;

    static boolean looksLike(MappedFile file) {
        return file.hasText(LENGTH_BYTES, "{");
    }

    static SafetensorsFile read(MappedFile file) throws CheckpointException {
        if (file.size() <= LENGTH_BYTES) {
            throw file.truncated("its header");
        }
        if (!looksLike(file)) {
            throw file.error("not a safetensors file: no JSON header starts at byte " + LENGTH_BYTES);
        }
        long headerBytes = file.buffer(0, LENGTH_BYTES).getLong();
        Limits.check(file, "bytes of header", headerBytes, Limits.HEADER_BYTES);
        long dataStart = LENGTH_BYTES + headerBytes;
        if (dataStart > file.size()) {
            throw file.truncated("its header");
        }

        var tensors = new ArrayList<StoredTensor>();
        var metadata = new LinkedHashMap<String, Object>();
        JsonReader.readObject(file, LENGTH_BYTES, headerBytes, (json, name) -> {
            if (!name.equals("__metadata__")) {
                var entry = new Entry();
                json.object(entry);
                tensors.add(entry.locate(name, file, dataStart));
                Limits.check(file, "tensors", tensors.size(), Limits.TENSORS);
            } else if (!json.isNull()) {
                json.object((value, key) -> {
                    metadata.put(key, value.string());
                    Limits.check(file, "metadata keys", metadata.size(), Limits.METADATA_KEYS);
                });
            }
        });
        var sorted = StoredTensor.inFileOrder(tensors);
        requireNoGaps(file, sorted, dataStart);
        return new SafetensorsFile(sorted, metadata);
    }

    private static void requireNoGaps(MappedFile file, List<StoredTensor> sorted, long dataStart)
            throws CheckpointException {
        long unclaimed = file.size() - dataStart;
        for (var tensor : sorted) {
            unclaimed -= tensor.info().byteSize();
        }
        if (unclaimed != 0) {
            throw file.error(unclaimed + " bytes of data belong to no tensor, which safetensors forbids");
        }
    }

    private static @Nullable Format format(String type) {
        return switch (type) {
            case "F32", "F16", "BF16", "F8_E4M3", "F8_E5M2" -> Format.valueOf(type);
            default -> null;
        };
    }

    /** The bits of one value, or 0 for a type that is newer than this table. */
    private static int bits(String type) {
        return switch (type) {
            case "F4" -> 4;
            case "F6_E2M3", "F6_E3M2" -> 6;
            case "BOOL", "U8", "I8", "F8_E4M3", "F8_E5M2", "F8_E8M0", "F8_E4M3FNUZ", "F8_E5M2FNUZ" -> 8;
            case "U16", "I16", "F16", "BF16" -> 16;
            case "U32", "I32", "F32" -> 32;
            case "U64", "I64", "F64", "C64" -> 64;
            default -> 0;
        };
    }

    /** The JSON object that describes one tensor. */
    private static final class Entry implements JsonReader.MemberReader {
        private @Nullable String type;
        private @Nullable List<Long> shape;
        private List<Long> range = List.of();

        @Override
        public void read(JsonReader json, String key) throws IOException {
            switch (key) {
                case "dtype" -> type = json.string();
                case "shape" -> shape = json.sizes();
                case "data_offsets" -> range = json.sizes();
                default -> json.skip();
            }
        }

        StoredTensor locate(String name, MappedFile file, long dataStart) throws CheckpointException {
            if (type == null || shape == null || range.size() != 2 || range.getFirst() > range.getLast()) {
                throw file.error(
                        "tensor " + Text.quote(name) + " needs a dtype, a shape and two ascending data_offsets");
            }
            long bytes = range.getLast() - range.getFirst();
            long neededBits = Limits.elements(file, name, shape) * bits(type);
            if (bits(type) != 0 && (neededBits % Byte.SIZE != 0 || neededBits / Byte.SIZE != bytes)) {
                throw file.error("tensor " + Text.quote(name) + " has " + bytes + " bytes, which does not fit " + type
                        + " values of shape " + shape);
            }
            if (range.getLast() > file.size() - dataStart) {
                throw file.truncated("tensor " + Text.quote(name));
            }
            return new StoredTensor(
                    new TensorInfo(name, type, format(type), shape, bytes), file, dataStart + range.getFirst());
        }
    }
}

package dev.narrowmul.io;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The header of one GGUF file: counts, metadata and tensor entries, then padding and the aligned data. */
record GgufFile(MappedFile file, Map<String, Object> metadata, List<Entry> entries, long headerEnd) {
    static final String MAGIC = "GGUF";
    static final String ALIGNMENT_KEY = "general.alignment";
    static final long DEFAULT_ALIGNMENT = 32;

    private static final long UNKNOWN_SIZE = -1;

    /** A tensor, at an offset from the start of the data. */
    record Entry(TensorInfo info, long offset) {}

    static GgufFile read(MappedFile file) throws CheckpointException {
        if (!file.hasText(0, MAGIC)) {
            throw file.error("not a GGUF file");
        }
        var cursor = new GgufCursor(file);
        cursor.int32();
        checkVersion(file, cursor.int32());
        long tensorCount = cursor.int64();
        long keyCount = cursor.int64();
        Limits.check(file, "tensors", tensorCount, Limits.TENSORS);
        Limits.check(file, "metadata keys", keyCount, Limits.METADATA_KEYS);

        var metadata = new LinkedHashMap<String, Object>();
        for (long i = 0; i < keyCount; i++) {
            String key = cursor.name();
            if (metadata.put(key, cursor.value()) != null) {
                throw file.error("the metadata key " + Text.quote(key) + " appears twice");
            }
        }
        var entries = new ArrayList<Entry>();
        for (long i = 0; i < tensorCount; i++) {
            entries.add(entry(file, cursor));
        }
        entries.sort(Comparator.comparingLong(Entry::offset));
        return new GgufFile(file, metadata, entries, cursor.position());
    }

    private static void checkVersion(MappedFile file, int version) throws CheckpointException {
        if (version != 0 && (version & 0xFFFF) == 0) {
            throw file.error("big-endian GGUF is not supported; convert it with gguf-convert-endian");
        }
        if (version != 2 && version != 3) {
            throw file.error("GGUF version " + Integer.toUnsignedString(version) + " is not supported, only 2 and 3");
        }
    }

    private static Entry entry(MappedFile file, GgufCursor cursor) throws CheckpointException {
        String name = cursor.name();
        long rank = Integer.toUnsignedLong(cursor.int32());
        Limits.check(file, "dimensions", rank, Limits.RANK);
        var shape = new ArrayList<Long>();
        for (long i = 0; i < rank; i++) {
            shape.addFirst(cursor.int64());
        }
        long elements = Limits.elements(file, name, shape);
        int typeId = cursor.int32();
        long offset = cursor.int64();
        if (offset < 0 || offset > Long.MAX_VALUE / 4) {
            throw file.error("the offset of tensor " + Text.quote(name) + " overflows");
        }

        var type = GgufType.of(typeId).orElse(null);
        if (type == null) {
            String typeName = "GGML_TYPE_" + Integer.toUnsignedString(typeId);
            return new Entry(new TensorInfo(name, typeName, null, shape, UNKNOWN_SIZE), offset);
        }
        long rowLength = shape.isEmpty() ? 1 : shape.getLast();
        if (rowLength % type.blockValues() != 0) {
            throw file.error("tensor " + Text.quote(name) + " has rows of " + rowLength + " values, but " + type.name()
                    + " needs a multiple of " + type.blockValues());
        }
        long bytes = elements / type.blockValues() * type.blockBytes();
        return new Entry(new TensorInfo(name, type.name(), type.format(), shape, bytes), offset);
    }

    long integer(String key, long fallback) throws CheckpointException {
        if (metadata.getOrDefault(key, fallback) instanceof Long value && value >= 0 && value <= Integer.MAX_VALUE) {
            return value;
        }
        throw file.error(key + " must be a whole number from 0 to " + Integer.MAX_VALUE);
    }

    /** The specification asks for a multiple of 8 and ggml for a power of two, so files of both kinds exist. */
    long alignment() throws CheckpointException {
        long alignment = integer(ALIGNMENT_KEY, DEFAULT_ALIGNMENT);
        if (alignment == 0 || (alignment % 8 != 0 && Long.bitCount(alignment) != 1)) {
            throw file.error(ALIGNMENT_KEY + " is " + alignment + ", but must be a multiple of 8 or a power of two");
        }
        return alignment;
    }

    /** Whether the file has just the length that a writer with this alignment would give it. */
    boolean isPaddedTo(long alignment) {
        if (entries.isEmpty()) {
            return false;
        }
        var last = entries.getLast();
        return align(headerEnd, alignment) + align(last.offset + last.info.byteSize(), alignment) == file.size();
    }

    List<StoredTensor> tensors(long alignment) throws CheckpointException {
        long dataStart = align(headerEnd, alignment);
        var tensors = new ArrayList<StoredTensor>();
        for (int i = 0; i < entries.size(); i++) {
            var info = entries.get(i).info;
            long offset = entries.get(i).offset;
            if (offset % alignment != 0) {
                throw file.error("tensor " + Text.quote(info.name()) + " is at offset " + offset
                        + ", which is no multiple of the alignment " + alignment);
            }
            if (info.byteSize() == UNKNOWN_SIZE) {
                long end = i + 1 < entries.size() ? entries.get(i + 1).offset : file.size() - dataStart;
                info = new TensorInfo(info.name(), info.type(), null, info.shape(), Math.max(end - offset, 0));
            }
            tensors.add(new StoredTensor(info, file, dataStart + offset));
        }
        return StoredTensor.inFileOrder(tensors);
    }

    private static long align(long position, long alignment) {
        return Math.ceilDiv(position, alignment) * alignment;
    }
}

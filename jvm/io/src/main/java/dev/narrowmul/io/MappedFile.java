package dev.narrowmul.io;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.Objects;

/** One file of a checkpoint, mapped read-only for the life of an arena. */
record MappedFile(Path path, Path realPath, BasicFileAttributes attributes, MemorySegment bytes) {
    /** Maps a file, unless it is one of the things that a failed download leaves under a model's name. */
    static MappedFile open(Path path, Arena arena) throws IOException {
        var attributes = Files.readAttributes(path, BasicFileAttributes.class);
        if (!attributes.isRegularFile()) {
            throw new CheckpointException(path, "not a regular file");
        }
        MappedFile file;
        try (var channel = FileChannel.open(path)) {
            var bytes = channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size(), arena);
            file = new MappedFile(path, path.toRealPath(), attributes, bytes);
        }
        if (file.size() == 0) {
            throw file.error("the file is empty; download it again");
        }
        if (file.hasText(0, "version https://git-lfs")) {
            throw file.error("this is a Git LFS pointer, not the file itself; run `git lfs pull`");
        }
        if (file.hasText(0, "<!doctype") || file.hasText(0, "<!DOCTYPE") || file.hasText(0, "<html")) {
            throw file.error("this is a web page, not a model; download the raw file");
        }
        return file;
    }

    /** Maps a file that another one refers to. */
    static MappedFile openPart(Path path, Path referrer, Arena arena) throws IOException {
        if (!Files.exists(path)) {
            throw new CheckpointException(referrer, "its part " + path.getFileName() + " is missing");
        }
        return open(path, arena);
    }

    long size() {
        return bytes.byteSize();
    }

    boolean hasText(long offset, String ascii) {
        return offset + ascii.length() <= size()
                && ascii.equals(new String(
                        bytes.asSlice(offset, ascii.length()).toArray(ValueLayout.JAVA_BYTE),
                        StandardCharsets.ISO_8859_1));
    }

    /** Headers are parsed through a buffer, which is quicker than a segment before the JIT has run. */
    ByteBuffer buffer(long offset, long length) {
        return bytes.asSlice(offset, length).asByteBuffer().order(ByteOrder.LITTLE_ENDIAN);
    }

    CheckpointException error(String cause) {
        return new CheckpointException(path, cause);
    }

    CheckpointException truncated(String what) {
        return error("the file is truncated: it ends after " + size() + " bytes, before the end of " + what);
    }

    /** A file rewritten in place would give wrong values or a fault. One deleted or replaced stays mapped as it was. */
    void requireUnchanged() {
        BasicFileAttributes now;
        try {
            now = Files.readAttributes(realPath, BasicFileAttributes.class);
        } catch (IOException _) {
            return;
        }
        if (Objects.equals(now.fileKey(), attributes.fileKey())
                && (now.size() != size() || !now.lastModifiedTime().equals(attributes.lastModifiedTime()))) {
            throw new IllegalStateException(
                    Text.printable(path + ": the file has changed since it was opened; open it again"));
        }
    }
}

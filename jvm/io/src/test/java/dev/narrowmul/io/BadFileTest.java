package dev.narrowmul.io;

import static dev.narrowmul.io.Bytes.F32;
import static dev.narrowmul.io.Bytes.Q8_0;
import static dev.narrowmul.io.Bytes.gguf;
import static dev.narrowmul.io.Bytes.safetensors;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import java.io.IOException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class BadFileTest {
    @TempDir
    Path folder;

    private static String entry(String name, String shape, long begin, long end) {
        return "'%s':{'dtype':'F32','shape':%s,'data_offsets':[%s,%s]}".formatted(name, shape, begin, end);
    }

    private static Bytes file(int dataBytes, String... entries) {
        return safetensors("{" + String.join(",", entries) + "}").zeros(dataBytes);
    }

    static Stream<Arguments> badSafetensors() {
        return Stream.of(
                arguments("empty", new Bytes()),
                arguments("Git LFS pointer", new Bytes().text("version https://git-lfs.github.com/spec/v1\nsize 1\n")),
                arguments("web page", new Bytes().text("<!doctype html><title>404</title>")),
                arguments("zip archive", new Bytes().text("PK\3\4").zeros(60)),
                arguments("truncated", new Bytes().int32(2)),
                arguments("truncated", new Bytes().int64(1000).text("{}")),
                arguments("truncated", file(7, entry("a", "[2]", 0, 8))),
                arguments("limit of 100000000", new Bytes().int64(100_000_001).text("{}")),
                arguments("limit of 100000000", new Bytes().int64(-1).text("{}")),
                arguments("limit of 32", file(4, entry("a", "[" + "1,".repeat(32) + "1]", 0, 4))),
                arguments("no JSON header", safetensors("[]")),
                arguments("invalid JSON", safetensors("{'a':")),
                arguments("more follows", safetensors("{}{}")),
                arguments("Duplicate", file(8, entry("a", "[1]", 0, 4), entry("a", "[1]", 4, 8))),
                arguments("'b' overlaps tensor 'a'", file(12, entry("a", "[2]", 0, 8), entry("b", "[2]", 4, 12))),
                arguments("4 bytes of data belong to no", file(12, entry("a", "[1]", 0, 4), entry("b", "[1]", 8, 12))),
                arguments("1 bytes of data belong to no", file(5, entry("a", "[1]", 0, 4))),
                arguments("overflows", file(0, entry("a", "[4294967296,4294967296]", 0, 0))),
                arguments("overflows", file(0, entry("a", "[0,4294967296,4294967296]", 0, 0))),
                arguments("overflows", file(0, entry("a", "[18446744073709551616]", 0, 0))),
                arguments("negative", file(4, entry("a", "[-1,-1]", 0, 4))),
                arguments("whole number", file(4, entry("a", "[1.0]", 0, 4))),
                arguments("does not fit F32 values of shape [3]", file(8, entry("a", "[3]", 0, 8))),
                arguments("ascending", file(8, entry("a", "[1]", 8, 4))),
                arguments("needs a dtype", safetensors("{'a':{}}")),
                arguments("'/__metadata__/n' must be a string", safetensors("{'__metadata__':{'n':1}}")));
    }

    static Stream<Arguments> badGguf() {
        var nested = gguf(0, 1).key("deep", 9);
        for (int i = 0; i < 20; i++) {
            nested.int32(9).int64(1);
        }
        return Stream.of(
                arguments("Git LFS pointer", new Bytes().text("version https://git-lfs.github.com/spec/v1\n")),
                arguments(
                        "not a safetensors or GGUF file",
                        new Bytes().text("tjgg").zeros(60)),
                arguments("version 1 ", gguf(1, 0, 0)),
                arguments("version 4 ", gguf(4, 0, 0)),
                arguments("big-endian", gguf(Integer.reverseBytes(3), 0, 0)),
                arguments("tensors are past the limit", gguf(1L << 40, 0)),
                arguments("metadata keys are past the limit", gguf(0, -1)),
                arguments("bytes of name are past the limit", gguf(0, 1).int64(65_536)),
                arguments("limit of 100000000", gguf(0, 1).key("text", 8).int64(Long.MAX_VALUE)),
                arguments(
                        "limit of 100000000",
                        gguf(0, 1).key("list", 9).int32(10).int64(1L << 61)),
                arguments("truncated", gguf(0, 1).key("list", 9).int32(8).int64(1_000_000)),
                arguments("nested arrays", nested),
                arguments("unknown metadata type 13", gguf(0, 1).key("a", 13)),
                arguments("neither 0 nor 1", gguf(0, 1).key("a", 7).bytes(2)),
                arguments("'a' appears twice", gguf(0, 2).uint32Key("a", 1).uint32Key("a", 1)),
                arguments("general.alignment is 0", gguf(0, 1).uint32Key("general.alignment", 0)),
                arguments("general.alignment is 12", gguf(0, 1).uint32Key("general.alignment", 12)),
                arguments("whole number", gguf(0, 1).key("general.alignment", 8).string("32")),
                arguments("overflows", gguf(1, 0).tensor("a", F32, 0, 1L << 32, 1L << 32)),
                arguments("overflows", gguf(1, 0).tensor("a", F32, -32, 1)),
                arguments("multiple of 32", gguf(1, 0).tensor("a", Q8_0, 0, 16, 2)),
                arguments("alignment 32", gguf(1, 0).tensor("a", F32, 4, 1).zeros(99)),
                arguments(
                        "truncated", gguf(1, 0).tensor("a", F32, 0, 2).align(32).zeros(7)),
                arguments(
                        "'b' overlaps tensor 'a'",
                        gguf(2, 0)
                                .tensor("a", F32, 0, 9)
                                .tensor("b", F32, 32, 1)
                                .zeros(99)),
                arguments(
                        "'a' appears twice",
                        gguf(2, 0)
                                .tensor("a", F32, 0, 1)
                                .tensor("a", F32, 32, 1)
                                .zeros(99)),
                arguments("-00001-of-00003.gguf", gguf(0, 1).uint32Key("split.count", 3)));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("badSafetensors")
    void namesTheFaultOfASafetensorsFile(String cause, Bytes contents) throws IOException {
        assertRefused(contents.save(folder.resolve("bad.safetensors")), cause);
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("badGguf")
    void namesTheFaultOfAGgufFile(String cause, Bytes contents) throws IOException {
        assertRefused(contents.save(folder.resolve("bad.gguf")), cause);
    }

    @Test
    void aHostileNameCannotSteerTheTerminal() throws IOException {
        var path = file(0, entry("\\u001b[2J\\n", "[1]", 0, 4)).save(folder.resolve("bad.safetensors"));
        assertFalse(assertRefused(path, "\\u001b[2J\\u000a").contains("\u001b"));
    }

    @Test
    void aMissingPathIsNoSuchFile() {
        assertThrows(NoSuchFileException.class, () -> Checkpoint.open(folder.resolve("absent.gguf")));
    }

    private static String assertRefused(Path path, String cause) {
        String message = assertThrows(CheckpointException.class, () -> Checkpoint.open(path))
                .getMessage();
        assertTrue(message.startsWith(path + ": ") && message.contains(cause), message);
        return message;
    }
}

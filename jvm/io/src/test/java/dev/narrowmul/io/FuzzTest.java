package dev.narrowmul.io;

import static dev.narrowmul.io.Bytes.F32;
import static dev.narrowmul.io.Bytes.Q8_0;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.BiFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A mutated file gives a checkpoint that can be read through, or an error that names the file. Nothing else. */
class FuzzTest {
    private static final int ROUNDS = 3000;
    private static final long[] EDGES = {0, 1, -1, 2, 9, 32, 255, 1 << 16, 1L << 31, 1L << 32, 1L << 56, Long.MAX_VALUE
    };
    private static final List<String> JSON_PIECES =
            List.of("{", "}", "[", "]", ",", ":", "\"", "null", "-", "0", "1", "1e9", "[]", "{}", "\\u0000", "\\", " ");

    private static final String HEADER = """
        {'__metadata__':{'format':'pt'},'a.weight':{'dtype':'F8_E4M3','shape':[2,16],'data_offsets':[0,32]},\
        'a.weight_scale':{'dtype':'F32','shape':[2,1],'data_offsets':[32,40]},\
        'experts':{'dtype':'BF16','shape':[2,2,3],'data_offsets':[40,64]},\
        'steps':{'dtype':'I64','shape':[],'data_offsets':[64,72]},\
        'none':{'dtype':'F16','shape':[0,4],'data_offsets':[72,72]}}\
        """;
    private static final byte[] SAFETENSORS =
            Bytes.safetensors(HEADER).zeros(72).toArray();
    private static final byte[] GGUF = validGguf();

    @TempDir
    Path folder;

    private static byte[] validGguf() {
        var file = Bytes.gguf(3, 5).uint32Key("general.alignment", 8).uint32Key("split.count", 0);
        file.key("flag", 7).bytes(1);
        file.key("words", 9).int32(8).int64(2).string("a").string("bc");
        file.key("nested", 9).int32(9).int64(1).int32(6).int64(2).floats(1, 2);
        file.tensor("q", Q8_0, 0, 32, 2).tensor("up_exps", F32, 72, 2, 1, 2).tensor("new", 99, 88, 8);
        return file.align(8).zeros(96).toArray();
    }

    @Test
    void mutatedSafetensorsBytes() throws IOException {
        fuzz("fuzz.safetensors", SAFETENSORS, FuzzTest::mutateBytes);
    }

    @Test
    void mutatedSafetensorsJson() throws IOException {
        byte[] json = HEADER.getBytes(StandardCharsets.UTF_8);
        fuzz(
                "fuzz.safetensors",
                json,
                (text, random) ->
                        Bytes.safetensors(mutateJson(text, random)).zeros(72).toArray());
    }

    @Test
    void mutatedIndex() throws IOException {
        Files.write(folder.resolve("s"), SAFETENSORS);
        byte[] index = "{\"metadata\":{\"total_size\":72000},\"weight_map\":{\"steps\":\"s\",\"none\":\"s\"}}"
                .getBytes(StandardCharsets.UTF_8);
        fuzz("fuzz.json", index, (text, random) -> mutateJson(text, random).getBytes(StandardCharsets.UTF_8));
    }

    @Test
    void mutatedGguf() throws IOException {
        fuzz("fuzz.gguf", GGUF, FuzzTest::mutateBytes);
    }

    @Test
    void everyTruncationIsRefused() throws IOException {
        // The last GGUF tensor has an unknown type, so nothing tells how long it should be.
        for (byte[] whole : List.of(SAFETENSORS, Arrays.copyOf(GGUF, GGUF.length - 8))) {
            for (int length = 0; length < whole.length; length++) {
                var path = Files.write(folder.resolve("cut"), Arrays.copyOf(whole, length));
                assertThrows(CheckpointException.class, () -> Checkpoint.open(path), "length " + length);
            }
        }
    }

    private void fuzz(String name, byte[] seed, BiFunction<byte[], Random, byte[]> mutation) throws IOException {
        var random = new Random(1);
        var path = folder.resolve(name);
        int opened = 0;
        for (int round = 0; round < ROUNDS; round++) {
            Files.deleteIfExists(path);
            Files.write(path, mutation.apply(seed, random));
            try (var checkpoint = Checkpoint.open(path)) {
                opened++;
                readThrough(checkpoint);
            } catch (CheckpointException e) {
                assertTrue(e.getMessage().startsWith(folder.toString()), e.getMessage());
                assertEquals(1, e.getMessage().lines().count());
            }
        }
        assertTrue(opened > ROUNDS / 100 && opened < ROUNDS * 9 / 10, opened + " mutants opened");
    }

    private void readThrough(Checkpoint checkpoint) {
        // Printing decodes every lazy array.
        assertTrue(checkpoint.metadata().toString().endsWith("}"));
        for (var tensor : checkpoint.tensors().values()) {
            orNamedRefusal(() -> assertEquals(tensor.elements(), checkpoint.floats(tensor.name()).length));
            orNamedRefusal(() -> checkpoint.weight(tensor.name()).close());
            orNamedRefusal(() -> checkpoint.expert(tensor.name(), 1).close());
        }
    }

    private void orNamedRefusal(Runnable read) {
        try {
            read.run();
        } catch (IllegalArgumentException e) {
            assertTrue(e.getMessage().startsWith(folder.toString()), e.getMessage());
        }
    }

    private static byte[] mutateBytes(byte[] seed, Random random) {
        var bytes = ByteBuffer.wrap(seed.clone()).order(ByteOrder.LITTLE_ENDIAN);
        for (int edits = 1 + random.nextInt(3); edits > 0; edits--) {
            int at = random.nextInt(seed.length - Long.BYTES);
            long edge = EDGES[random.nextInt(EDGES.length)];
            switch (random.nextInt(5)) {
                case 0 -> bytes.put(at, (byte) (bytes.get(at) ^ 1 << random.nextInt(Byte.SIZE)));
                case 1 -> bytes.put(at, (byte) random.nextInt());
                case 2 -> bytes.putInt(at, (int) edge);
                case 3 -> bytes.putLong(at, edge);
                default -> bytes.put(at, seed, random.nextInt(seed.length - Long.BYTES), Long.BYTES);
            }
        }
        return bytes.array();
    }

    private static String mutateJson(byte[] seed, Random random) {
        var text = new StringBuilder(new String(seed, StandardCharsets.UTF_8));
        for (int edits = 1 + random.nextInt(2); edits > 0; edits--) {
            int at = random.nextInt(text.length());
            String piece = random.nextBoolean()
                    ? JSON_PIECES.get(random.nextInt(JSON_PIECES.size()))
                    : Long.toString(EDGES[random.nextInt(EDGES.length)]);
            text.replace(at, at + random.nextInt(3), piece);
        }
        return text.toString();
    }
}

package dev.narrowmul.io;

import static dev.narrowmul.io.Bytes.F32;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.narrowmul.Format;
import dev.narrowmul.Layout;
import dev.narrowmul.Weight;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.foreign.MemorySegment;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What the official writers cannot produce, and what only Java callers can do. pytest covers ordinary files. */
class CheckpointTest {
    private static final float[] VALUES = {1, 2, 3, 4, 5, 6};

    @TempDir
    Path folder;

    private Path matrixFile(int padding) throws IOException {
        return Bytes.safetensors("{'w':{'dtype':'F32','shape':[2,3],'data_offsets':[0,24]}}" + " ".repeat(padding))
                .floats(VALUES)
                .save(folder.resolve("w.safetensors"));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 2, 3})
    void dataMayLieAtAnyAlignment(int padding) throws IOException {
        try (var checkpoint = Checkpoint.open(matrixFile(padding));
                var weight = checkpoint.weight("w");
                var transposed = checkpoint.weight("w", Layout.KN)) {
            assertArrayEquals(VALUES, checkpoint.floats("w"));
            assertArrayEquals(VALUES, weight.toFloats());
            assertArrayEquals(new float[] {1, 4, 2, 5, 3, 6}, transposed.toFloats());
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 3})
    void readsBothGgufVersionsWithAnAlignmentThatIsNoPowerOfTwo(int version) throws IOException {
        var file = Bytes.gguf(version, 1, 1).uint32Key("general.alignment", 40).tensor("w", F32, 40, 3, 2);
        try (var checkpoint =
                Checkpoint.open(file.align(40).zeros(40).floats(VALUES).save(folder.resolve("blob")))) {
            assertEquals(
                    Map.of("w", new TensorInfo("w", "F32", Format.F32, List.of(2L, 3L), 24)), checkpoint.tensors());
            assertArrayEquals(VALUES, checkpoint.floats("w"));
        }
    }

    @Test
    void nestedMetadataOutlivesTheCheckpoint() throws IOException {
        var file = Bytes.gguf(0, 2).key("big", 10).int64(-1);
        file.key("nested", 9).int32(9).int64(3);
        file.int32(8).int64(2).string("é").string("");
        file.int32(7).int64(0);
        file.int32(0).int64(1).bytes(200);
        var checkpoint = Checkpoint.open(file.save(folder.resolve("m.gguf")));
        checkpoint.close();
        var nested = List.of(List.of("é", ""), List.of(), List.of(200L));
        assertEquals(Map.of("big", new BigInteger("18446744073709551615"), "nested", nested), checkpoint.metadata());
    }

    @Test
    void aTypeFromTheFutureFailsOnlyItsOwnTensor() throws IOException {
        var gguf = Bytes.gguf(2, 0).tensor("new", 99, 0, 4, 4).tensor("w", F32, 32, 3, 2);
        var safetensors = Bytes.safetensors("{'new':{'dtype':'F3','shape':[4,4],'data_offsets':[0,32]},"
                + "'w':{'dtype':'F32','shape':[2,3],'data_offsets':[32,56]}}");
        for (var header : List.of(gguf.align(32), safetensors)) {
            try (var checkpoint =
                    Checkpoint.open(header.zeros(32).floats(VALUES).save(folder.resolve("model")))) {
                assertEquals(List.of("w"), checkpoint.matrices());
                assertEquals(32, checkpoint.tensors().get("new").byteSize());
                assertArrayEquals(VALUES, checkpoint.floats("w"));
                assertRefused("'new' has the type", () -> checkpoint.weight("new"));
                assertRefused("'new' has the unsupported type", () -> checkpoint.floats("new"));
            }
        }
    }

    @Test
    void fp8StoredAsKByNTakesOneScaleForEachColumn() throws IOException {
        // E4M3 0x38 is 1 and 0x40 is 2.
        var path = Bytes.safetensors("{'moe':{'dtype':'F8_E4M3','shape':[1,3,2],'data_offsets':[0,6]},"
                        + "'moe_scale':{'dtype':'F32','shape':[1,1,2],'data_offsets':[6,14]}}")
                .bytes(0x38, 0x38, 0x40, 0x40, 0x38, 0x40)
                .floats(3, 5)
                .save(folder.resolve("kn.safetensors"));
        try (var checkpoint = Checkpoint.open(path);
                var weight = checkpoint.expert("moe", 0, Layout.KN)) {
            assertArrayEquals(new float[] {3, 6, 3, 5, 10, 10}, weight.toFloats());
            assertArrayEquals(new float[] {3, 5, 6, 10, 3, 10}, checkpoint.floats("moe"));
            assertRefused("in layout NK its scales change every 1 values", () -> checkpoint.expert("moe", 0));
        }
    }

    @Test
    void misuseIsRefusedAndLeavesTheTargetUntouched() throws IOException {
        try (var checkpoint = Checkpoint.open(matrixFile(0))) {
            var target = new float[7];
            assertRefused("24 bytes, not 28", () -> checkpoint.floats("w", MemorySegment.ofArray(target)));
            assertRefused("24 bytes, not 28", () -> checkpoint.copyBytes("w", MemorySegment.ofArray(target)));
            assertArrayEquals(new float[7], target);
            assertRefused("not a stack", () -> checkpoint.expert("w", 0));
            assertThrows(NoSuchElementException.class, () -> checkpoint.weight("v"));
        }
    }

    @Test
    void aWeightOutlivesItsCheckpoint() throws IOException {
        var checkpoint = Checkpoint.open(matrixFile(0));
        try (var weight = checkpoint.weight("w")) {
            checkpoint.close();
            checkpoint.close();
            assertArrayEquals(VALUES, weight.toFloats());
            assertThrows(IllegalStateException.class, () -> checkpoint.weight("w"));
            assertThrows(IllegalStateException.class, () -> checkpoint.floats("w"));
        }
    }

    @Test
    void closingDuringReadsLetsEachFinishOrRefusesIt() throws Exception {
        var path = matrixFile(0);
        try (var threads = Executors.newFixedThreadPool(4)) {
            for (int round = 0; round < 25; round++) {
                var checkpoint = Checkpoint.open(path);
                var reading = new CountDownLatch(4);
                var outcomes = new ArrayList<Future<IllegalStateException>>();
                for (int i = 0; i < 4; i++) {
                    outcomes.add(threads.submit(() -> assertThrows(IllegalStateException.class, () -> {
                        for (reading.countDown(); ; Thread.yield()) {
                            try (Weight weight = checkpoint.weight("w")) {
                                assertArrayEquals(VALUES, weight.toFloats());
                            }
                        }
                    })));
                }
                reading.await();
                checkpoint.close();
                for (var outcome : outcomes) {
                    assertEquals(
                            path + ": the checkpoint is closed", outcome.get().getMessage());
                }
            }
        }
    }

    @Test
    @DisabledOnOs(value = OS.WINDOWS, disabledReason = "Windows does not let a mapped file change")
    void aFileCutShortWhileOpenIsRefusedAndADeletedOneStillReads() throws IOException {
        var path = matrixFile(0);
        try (var checkpoint = Checkpoint.open(path)) {
            Files.write(path, new byte[0]);
            var error = assertThrows(IllegalStateException.class, () -> checkpoint.weight("w"));
            assertTrue(error.getMessage().contains("has changed"), error.getMessage());
        }
        try (var checkpoint = Checkpoint.open(matrixFile(0))) {
            Files.delete(path);
            assertArrayEquals(VALUES, checkpoint.floats("w"));
        }
    }

    @Test
    void findsATensorBeyondFourGibibytes() throws IOException {
        long huge = 1L << 32;
        var path = Bytes.gguf(2, 0)
                .tensor("huge", 24, 0, huge)
                .tensor("w", F32, huge, 3, 2)
                .align(32)
                .save(folder.resolve("sparse.gguf"));
        try (var file = new RandomAccessFile(path.toFile(), "rw")) {
            file.seek(file.length() + huge);
            file.write(new Bytes().floats(VALUES).toArray());
        }
        try (var checkpoint = Checkpoint.open(path)) {
            assertArrayEquals(VALUES, checkpoint.floats("w"));
            assertRefused("too many for an array", () -> checkpoint.floats("huge"));
        }
    }

    private static void assertRefused(String cause, Executable call) {
        String message = assertThrows(IllegalArgumentException.class, call).getMessage();
        assertTrue(message.contains(cause), message);
    }
}

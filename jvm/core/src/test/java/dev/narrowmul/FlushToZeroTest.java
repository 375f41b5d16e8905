package dev.narrowmul;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.util.Random;
import java.util.concurrent.Executor;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** Native libraries may leave a thread set to treat subnormals as zero. Ordinary products must not notice. */
@EnabledOnOs(
        value = OS.LINUX,
        architectures = {"amd64", "x86_64"})
class FlushToZeroTest {
    private static final int MXCSR_AT = 28;
    private static final int FLUSH_INPUTS_AND_RESULTS = 0x8040;

    @Test
    void neitherTheCallerNorAHelperLosesCodes() throws Exception {
        String flags = "-Dnarrowmul.subnormals=true -XX:ActiveProcessorCount=2 --enable-native-access=ALL-UNNAMED "
                + ChildJvm.VECTOR_MODULE;
        ChildJvm.run(flags, FlushToZeroTest.class);
    }

    public static void main(String[] arguments) {
        Random random = new Random(4);
        // A helper that runs at once gets its tasks before the caller can take them.
        Executor flushing = FlushToZeroTest::flushed;
        try (Weight w = Samples.named("Q4_0").make(1024, 512, random);
                Engine alone = Engine.builder().threads(1).build();
                Engine helped = Engine.builder().threads(2).executor(flushing).build()) {
            float[] x = Samples.gaussian(512, random);
            float[] expected = Reference.linear(x, 1, w, null, Compute.FP32);
            flushed(() -> assertArrayEquals(expected, alone.linear(x, w)));
            assertEquals(2, helped.explain(1, w).threads());
            assertArrayEquals(expected, helped.linear(x, w));
        }
    }

    private static void flushed(Runnable action) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment environment = arena.allocate(32, 8);
            call("fegetenv", environment);
            int usual = environment.get(JAVA_INT, MXCSR_AT);
            environment.set(JAVA_INT, MXCSR_AT, usual | FLUSH_INPUTS_AND_RESULTS);
            call("fesetenv", environment);
            action.run();
            environment.set(JAVA_INT, MXCSR_AT, usual);
            call("fesetenv", environment);
        }
    }

    @SuppressWarnings("restricted")
    private static void call(String function, MemorySegment environment) {
        Linker linker = Linker.nativeLinker();
        var handle = linker.downcallHandle(
                linker.defaultLookup().findOrThrow(function), FunctionDescriptor.of(JAVA_INT, ADDRESS));
        try {
            assertEquals(0, (int) handle.invokeExact(environment));
        } catch (Throwable thrown) {
            throw new AssertionError(function, thrown);
        }
    }
}

package dev.narrowmul;

import static dev.narrowmul.ChildJvm.VECTOR_MODULE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.narrowmul.kernel.Lanes;
import dev.narrowmul.kernel.Platform;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** One corpus gives the reference's digest under every set-up. */
class SameBitsTest {
    private static final long DIGEST = Corpus.digest(Reference::linear);

    /** A format of each family, to run hot where running all would take long. */
    private static final String SOME = "F16|Q4_K|IQ4_NL";

    @Test
    void heapAndNativeBuffers() {
        assertEquals(DIGEST, Corpus.digest((x, m, w, bias, compute) -> {
            try (Engine engine = Engine.builder().compute(compute).build()) {
                float[] y = new float[m * (int) w.n()];
                engine.linear(x, w, bias, y);
                assertArrayEquals(y, Corpus.inNativeMemory(engine, x, m, w, bias));
                return y;
            }
        }));
    }

    /** The corpus is too small to be shared among threads. */
    @ParameterizedTest
    @CsvSource({"BF16, 2700, 1", "Q4_K, 2700, 1", "NBITS4 regrouped, 130, 61", "F16, 5, 1000"})
    void anyNumberOfThreads(String name, int n, int m) {
        Random random = new Random(3);
        try (Weight w = Samples.named(name).make(n, 2304, random)) {
            float[] x = Samples.gaussian(m * 2304, random);
            float[] bias = Samples.gaussian(n, random);
            for (Compute compute : Samples.modes(w)) {
                float[] expected = Reference.linear(x, m, w, bias, compute);
                for (int threads : new int[] {1, 2, 7}) {
                    try (Engine engine =
                            Engine.builder().threads(threads).compute(compute).build()) {
                        assertEquals(threads, engine.explain(m, w).threads());
                        assertArrayEquals(expected, Corpus.inNativeMemory(engine, x, m, w, bias));
                    }
                }
            }
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {512, 256, 128})
    void eachVectorWidth(int bits) throws Exception {
        checkWidth(bits, bits == Info.current().vectorBits() ? ".*" : SOME);
    }

    @Tag("slow")
    @ParameterizedTest
    @ValueSource(ints = {256, 128})
    void eachVectorWidthWithEveryFormatHot(int bits) throws Exception {
        checkWidth(bits, ".*");
    }

    @ParameterizedTest
    @CsvSource({
        "-Xint " + VECTOR_MODULE + ", the C2 compiler is off, ''",
        "-XX:TieredStopAtLevel=1 " + VECTOR_MODULE + ", the C2 compiler is off, " + SOME,
        "-XX:-UseFMA " + VECTOR_MODULE + ", no FMA instructions, " + SOME,
        "-Xmx256m, the vector module is not loaded, " + SOME
    })
    void theScalarPathSaysWhyOnce(String flags, String cause, String hot) throws Exception {
        List<String> lines = ChildJvm.run(flags, Corpus.class, hot).lines().toList();
        assertEquals("0 " + Long.toHexString(DIGEST), lines.getLast());
        List<String> warnings =
                lines.stream().filter(line -> line.contains("Remedy:")).toList();
        assertEquals(1, warnings.size(), lines.toString());
        assertTrue(warnings.getFirst().contains(cause), warnings.getFirst());
    }

    /** This JVM has chosen one way to read codes, and other CPUs choose the other. */
    @Test
    void theOtherChoiceAboutSubnormals() throws Exception {
        assumeTrue(Lanes.VECTORS);
        checkVectors("-Dnarrowmul.subnormals=" + !Platform.CURRENT.quickSubnormals(), Lanes.COUNT * 32, "Q4_K|F8_E4M3");
    }

    /** Sixteen registers need tiles of other shapes. */
    @Test
    @EnabledOnOs(architectures = {"amd64", "x86_64"})
    void avx2() throws Exception {
        assumeTrue(Info.current().vectorBits() >= 256);
        checkVectors("-XX:UseAVX=2", 256, SOME);
    }

    private static void checkWidth(int bits, String hot) throws Exception {
        assumeTrue(Info.current().vectorBits() >= bits);
        checkVectors("-XX:MaxVectorSize=" + bits / 8, bits, hot);
    }

    private static void checkVectors(String flag, int bits, String hot) throws Exception {
        String output = ChildJvm.run(flag + " " + VECTOR_MODULE, Corpus.class, hot);
        assertEquals(
                bits + " " + Long.toHexString(DIGEST), output.lines().toList().getLast());
    }
}

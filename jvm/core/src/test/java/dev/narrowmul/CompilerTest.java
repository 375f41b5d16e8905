package dev.narrowmul;

import static dev.narrowmul.ChildJvm.VECTOR_MODULE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.narrowmul.kernel.Allocation;
import dev.narrowmul.kernel.EveryKernel;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A kernel that either JIT compiler gives up on still has the right bits, and is a hundred times slower. */
class CompilerTest {
    /** ZGC's barriers make the methods larger than the default collector's do. */
    @Test
    void c1CanProfileEveryKernel() throws Exception {
        String output =
                ChildJvm.run("-Xbatch -XX:+PrintCompilation -XX:+UseZGC " + VECTOR_MODULE, EveryKernel.class, "400");
        List<String> compiled = matching(output, ".* 3 +dev.narrowmul.kernel.Vector\\w+::run.*");
        assertTrue(compiled.size() > 300, output);
        assertEquals(List.of(), matching(output, ".*narrowmul.*COMPILE SKIPPED.*"));
    }

    @Tag("slow")
    @Test
    void c2UnboxesEveryKernel() throws Exception {
        assertEquals(
                List.of(), matching(ChildJvm.run("-Xbatch " + VECTOR_MODULE, EveryKernel.class, "8000"), "boxed .*"));
    }

    /** A server may open a checkpoint after warming up. */
    @Test
    void mappingAFileKeepsTheCompiledKernels(@TempDir Path folder) throws Exception {
        assumeTrue(Info.current().vectorBits() > 0);
        Path file = Files.write(folder.resolve("mapped"), new byte[16]);
        String output = ChildJvm.run("-Xbatch " + VECTOR_MODULE, CompilerTest.class, file.toString());
        assertEquals("allocated 0", output.lines().toList().getLast());
    }

    public static void main(String[] arguments) throws IOException {
        try (Weight w = Weight.pack(new float[64 * 64], 64, 64);
                FileChannel channel = FileChannel.open(Path.of(arguments[0]))) {
            float[] x = new float[64];
            float[] y = new float[64];
            Runnable product = () -> Engine.shared().linear(x, w, null, y);
            Corpus.untilCompiled(product, w.toString());
            channel.map(FileChannel.MapMode.READ_ONLY, 0, 16, Arena.global());
            System.out.println("allocated " + Allocation.by(product));
        }
    }

    private static List<String> matching(String output, String pattern) {
        return output.lines().filter(line -> line.matches(pattern)).toList();
    }
}

package dev.narrowmul;

import static dev.narrowmul.ChildJvm.VECTOR_MODULE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.narrowmul.kernel.EveryKernel;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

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

    private static List<String> matching(String output, String pattern) {
        return output.lines().filter(line -> line.matches(pattern)).toList();
    }
}

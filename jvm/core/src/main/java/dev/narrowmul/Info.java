package dev.narrowmul;

import dev.narrowmul.kernel.Platform;
import org.jspecify.annotations.Nullable;

/**
 * What this JVM and CPU will run.
 *
 * @param jvm the JVM's name and version
 * @param vectorBits the kernels' vector width, or 0 on the scalar path
 * @param hardwareFma whether fused multiply-adds are single instructions
 * @param threads an engine's default number of threads, which respects CPU affinity and container quotas
 * @param fallback why the scalar path is in use, or null
 * @param remedy how to leave the scalar path, or null
 */
public record Info(
        String jvm,
        int vectorBits,
        boolean hardwareFma,
        int threads,
        @Nullable String fallback,
        @Nullable String remedy) {
    /** {@return the facts of this JVM} */
    public static Info current() {
        Platform platform = Platform.CURRENT;
        return new Info(
                System.getProperty("java.vm.name") + " " + Runtime.version(),
                platform.vectorBits(),
                platform.hardwareFma(),
                Engine.defaultThreads(),
                platform.fallback().map(Platform.Fallback::cause).orElse(null),
                platform.fallback().map(Platform.Fallback::remedy).orElse(null));
    }
}

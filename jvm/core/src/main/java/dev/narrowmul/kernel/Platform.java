package dev.narrowmul.kernel;

import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.util.Optional;
import jdk.incubator.vector.VectorShape;

/**
 * What this JVM can compile. It is the one place that decides whether vectors are usable, and it logs why not.
 *
 * @param vectorBits 0 on the scalar path
 * @param registers the number of vector registers
 * @param quickSubnormals whether kernels may multiply float32 subnormals on purpose
 */
public record Platform(
        int vectorBits, int registers, boolean hardwareFma, boolean quickSubnormals, Optional<Fallback> fallback) {
    public static final Platform CURRENT = detect();

    /** Not final, so that no compiler works out a product with it. */
    private static float leastFloat = Float.MIN_VALUE;

    public record Fallback(String cause, String remedy) {}

    /** Whether native code has set this thread to read subnormals as zero, while kernels may rely on them. */
    public static boolean threadLosesSubnormals() {
        return CURRENT.quickSubnormals && leastFloat * 0x1p100f == 0;
    }

    private static Platform detect() {
        Platform platform = inspect(ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class));
        if (platform.fallback.isPresent()) {
            Fallback fallback = platform.fallback.get();
            String message = "Narrowmul is using its slow scalar path: %s. Remedy: %s.";
            System.getLogger("dev.narrowmul")
                    .log(System.Logger.Level.WARNING, message.formatted(fallback.cause, fallback.remedy));
        }
        return platform;
    }

    private static Platform inspect(HotSpotDiagnosticMXBean vm) {
        String useFma = option(vm, "UseFMA");
        if (useFma.isEmpty()) return scalar(false, "this JVM is not HotSpot", "run on an OpenJDK build");
        if (useFma.equals("false")) {
            return scalar(
                    false,
                    "the JVM has no FMA instructions",
                    "use a CPU with FMA, without -XX:-UseFMA or a -XX:UseAVX under 2");
        }
        if (ModuleLayer.boot().findModule("jdk.incubator.vector").isEmpty()) {
            return scalar(
                    true, "the vector module is not loaded", "start the JVM with --add-modules jdk.incubator.vector");
        }
        if (!optimizes(vm)) {
            return scalar(true, "the C2 compiler is off", "remove -Xint, -XX:TieredStopAtLevel or -XX:CompilationMode");
        }
        if (option(vm, "UseJVMCICompiler").equals("true")) {
            return scalar(true, "the kernels are written for C2, not Graal", "add -XX:-UseJVMCICompiler");
        }
        int bits = Math.min(512, VectorShape.preferredShape().vectorBitSize());
        if (bits < 128) return scalar(true, "the JVM offers no vectors of 128 bits", "remove -XX:MaxVectorSize");
        String avx = option(vm, "UseAVX");
        int registers = avx.isEmpty() || Integer.parseInt(avx) >= 3 ? 32 : 16;
        return new Platform(bits, registers, true, subnormalsAreQuick(), Optional.empty());
    }

    /** Some CPUs take a microcode assist for each such product, which shows even in the interpreter. */
    private static boolean subnormalsAreQuick() {
        String chosen = System.getProperty("narrowmul.subnormals");
        if (chosen != null) return Boolean.parseBoolean(chosen);
        long normal = Long.MAX_VALUE;
        long subnormal = Long.MAX_VALUE;
        for (int round = 0; round < 8; round++) {
            normal = Math.min(normal, timeProducts(1));
            subnormal = Math.min(subnormal, timeProducts(3 * Float.MIN_VALUE));
        }
        return subnormal < 1.3 * normal;
    }

    private static long timeProducts(float factor) {
        long start = System.nanoTime();
        float sum = 1;
        for (int i = 0; i < 200; i++) sum = Math.fma(factor, 0x1p100f, sum);
        // Using the sum keeps a compiler from dropping the loop.
        return sum > 0 ? System.nanoTime() - start : 0;
    }

    private static boolean optimizes(HotSpotDiagnosticMXBean vm) {
        boolean stopsEarly = option(vm, "TieredCompilation").equals("true")
                && !option(vm, "TieredStopAtLevel").equals("4");
        return !stopsEarly
                && option(vm, "UseCompiler").equals("true")
                && !System.getProperty("java.vm.info", "").contains("emulated-client")
                && !option(vm, "CompilationMode").equals("quick-only");
    }

    private static Platform scalar(boolean hardwareFma, String cause, String remedy) {
        return new Platform(0, 16, hardwareFma, false, Optional.of(new Fallback(cause, remedy)));
    }

    /** Empty where this JVM or CPU has no such option. */
    private static String option(HotSpotDiagnosticMXBean vm, String name) {
        try {
            return vm == null ? "" : vm.getVMOption(name).getValue();
        } catch (IllegalArgumentException absent) {
            return "";
        }
    }
}

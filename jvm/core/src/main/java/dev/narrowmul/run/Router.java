package dev.narrowmul.run;

import dev.narrowmul.Route;
import dev.narrowmul.kernel.Coding;
import dev.narrowmul.kernel.Lanes;
import dev.narrowmul.pack.Codes;

/** Chooses a call's route and threads. Neither changes a result. */
public final class Router {
    /** Multiply-adds that are worth a hand-off to another thread: a few microseconds of work. */
    private static final double GRAIN = 20_000 * Lanes.COUNT;

    /** Threads past the cores have to be woken for each call, which takes so many times the work to repay. */
    private static final int SLEEPER_GRAINS = 8;

    static final int CORES = Runtime.getRuntime().availableProcessors();

    private Router() {}

    public static Route route(long m, Coding coding, long n) {
        if (n < Codes.WIDE) return Route.SWAP;
        return m <= mostGemvRows(coding) ? Route.GEMV : Route.GEMM;
    }

    /** Gemv decodes again for each tile of rows, so it stops paying sooner where decoding costs more or tiles are low. */
    public static int mostGemvRows(Coding coding) {
        if (!Lanes.MANY_REGISTERS) return coding.decodesQuickly() ? 12 : 4;
        return coding == Coding.BF16_COMPACT ? 12 : coding.decodesQuickly() ? 24 : 16;
    }

    /** Reading and decoding a weight costs about as much as two more rows. */
    public static int threads(long m, long n, long k, int available) {
        double grains = (m + 2.0) * Math.max(n, 8) * k / GRAIN;
        double wanted = Math.max(Math.min(grains, CORES), grains / SLEEPER_GRAINS);
        return m == 0 || n == 0 ? 1 : (int) Math.clamp(wanted, 1, available);
    }
}

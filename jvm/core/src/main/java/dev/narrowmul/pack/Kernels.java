package dev.narrowmul.pack;

import dev.narrowmul.kernel.Coding;
import dev.narrowmul.kernel.Finish;
import dev.narrowmul.kernel.Kernel;
import dev.narrowmul.kernel.Reading;
import dev.narrowmul.kernel.Tiles;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The kernels of one coding and finish, looked up once so that a call allocates nothing. */
public final class Kernels {
    private static final Map<Integer, Kernels> KNOWN = new ConcurrentHashMap<>();

    /** The one-row tile for int8 activations, or null. */
    public final Kernel integer;

    public final Kernel decodeStrip;

    /** A panel's stored values; a thin row's exact weights; and the exact weights of values that lie in the scratch. */
    final Kernel storedValues;

    final Kernel weights;
    final Kernel weightsInPlace;

    private final Tiles gemm;
    private final Tiles gemv;
    private final Tiles subnormal;

    private Kernels(Coding coding, Finish finish) {
        gemm = Tiles.gemm(finish);
        gemv = Tiles.gemv(coding, finish, false);
        subnormal = Tiles.gemv(coding, finish, true);
        integer = Kernel.integerTile(coding, finish);
        decodeStrip = Kernel.decodeStrip(coding);
        storedValues = Kernel.row(coding, Finish.PLAIN);
        weights = Kernel.row(coding, finish);
        weightsInPlace = Kernel.row(Coding.F32, finish);
    }

    static Kernels of(Coding coding, Finish finish) {
        return KNOWN.computeIfAbsent(coding.ordinal() << 8 | finish.ordinal(), key -> new Kernels(coding, finish));
    }

    public Tiles tiles(Reading reading, int rows) {
        if (reading == Reading.DECODED) return gemm;
        return reading == Reading.SUBNORMAL && Math.min(rows, gemv.mostRows()) <= subnormal.mostRows()
                ? subnormal
                : gemv;
    }
}

package dev.narrowmul.pack;

import dev.narrowmul.kernel.Coding;
import dev.narrowmul.kernel.Finish;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Kernel;
import dev.narrowmul.kernel.Lanes;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntUnaryOperator;

/** The kernels of one coding and finish, looked up once so that a call allocates nothing. */
public final class Kernels {
    private static final Map<Integer, Kernels> KNOWN = new ConcurrentHashMap<>();

    /** Tiles over the packed codes and over a decoded panel, indexed by their rows. */
    private final Kernel[] fused;

    private final Kernel[] overPanel;

    /** The same for a weight that fills only half a strip. */
    private final Kernel[] narrowFused;

    private final Kernel[] narrowOverPanel;

    /** The one-row tile for int8 activations, or null. */
    public final Kernel integer;

    /** A long decoder covers half a strip: more would be too large for C1, which {@link Kernel} explains. */
    public final Kernel decodeStrip;

    public final Kernel decodePanel;
    public final Kernel dequantize;

    /** What the fused tiles need each activation multiplied by, as {@link Frame#gains} holds it; null if always 1. */
    public final float[] gains;

    private Kernels(Coding coding, Finish finish) {
        fused = tiles(coding, finish, Lanes.fusedRows(coding), rows -> Lanes.fusedPanels(coding, rows));
        overPanel = tiles(Coding.F32, finish, Lanes.TILE_ROWS, Lanes::tilePanels);
        IntUnaryOperator half = rows -> rows == 1 ? Frame.STRIP : Frame.STRIP / 2;
        narrowFused = tiles(coding, finish, Lanes.fusedRows(coding), half);
        narrowOverPanel = tiles(Coding.F32, finish, Lanes.fusedRows(Coding.F32), half);
        integer = Lanes.VECTORS && (coding == Coding.U2 || coding == Coding.U4)
                ? Kernel.integerTile(coding, finish)
                : null;
        decodeStrip = Kernel.decode(coding, coding.decodesQuickly() ? Frame.STRIP : Frame.STRIP / 2);
        decodePanel = Kernel.decode(coding, 1);
        dequantize = finish == Finish.PLAIN ? null : Kernel.dequantize(finish);
        gains = gains(fused[1].exponents());
    }

    static Kernels of(Coding coding, Finish finish) {
        return KNOWN.computeIfAbsent(coding.ordinal() << 8 | finish.ordinal(), key -> new Kernels(coding, finish));
    }

    /** The tiles of gemv or of gemm for a weight of {@code n} outputs, indexed by their rows. */
    public Kernel[] tiles(boolean gemv, int n) {
        if (n <= Frame.STRIP_COLUMNS / 2) return gemv ? narrowFused : narrowOverPanel;
        return gemv ? fused : overPanel;
    }

    private static Kernel[] tiles(Coding coding, Finish finish, int mostRows, IntUnaryOperator panels) {
        Kernel[] tiles = new Kernel[mostRows + 1];
        for (int rows = 1; rows <= mostRows; rows++)
            tiles[rows] = Kernel.tile(coding, finish, rows, panels.applyAsInt(rows));
        return tiles;
    }

    private static float[] gains(int[] exponents) {
        if ((exponents[0] | exponents[1] | exponents[2] | exponents[3]) == 0) return null;
        float[] gains = new float[2 * Frame.LOSSES];
        for (int i = 0; i < gains.length; i++)
            gains[i] = Math.scalb(1f, i < Frame.LOSSES ? -exponents[i % 4] : exponents[i % 4]);
        return gains;
    }
}

package dev.narrowmul.pack;

import dev.narrowmul.kernel.Coding;
import dev.narrowmul.kernel.Finish;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Kernel;
import dev.narrowmul.kernel.Lanes;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The kernels of one coding and finish, looked up once so that a call allocates nothing. */
public final class Kernels {
    private static final Map<Integer, Kernels> KNOWN = new ConcurrentHashMap<>();

    /** Tiles over the packed codes and over a decoded panel, indexed by their rows. */
    public final Kernel[] fused;

    public final Kernel[] overPanel = new Kernel[Lanes.TILE_ROWS + 1];

    /** The one-row tile for int8 activations, or null. */
    public final Kernel integer;

    public final Kernel decodeStrip;
    public final Kernel decodePanel;
    public final Kernel dequantize;

    /** What the fused tiles need each activation multiplied by, as {@link Frame#gains} holds it; null if always 1. */
    public final float[] gains;

    private Kernels(Coding coding, Finish finish) {
        for (int rows = 1; rows <= Lanes.TILE_ROWS; rows++)
            overPanel[rows] = Kernel.tile(Coding.F32, finish, rows, Lanes.tilePanels(rows));
        fused = new Kernel[Lanes.fusedRows(coding) + 1];
        for (int rows = 1; rows < fused.length; rows++)
            fused[rows] = Kernel.tile(coding, finish, rows, Lanes.fusedPanels(coding, rows));
        integer = Lanes.VECTORS && (coding == Coding.U2 || coding == Coding.U4)
                ? Kernel.integerTile(coding, finish)
                : null;
        decodeStrip = Kernel.decode(coding, Frame.STRIP);
        decodePanel = Kernel.decode(coding, 1);
        dequantize = finish == Finish.PLAIN ? null : Kernel.dequantize(finish);
        gains = gains(fused[1].exponents());
    }

    static Kernels of(Coding coding, Finish finish) {
        return KNOWN.computeIfAbsent(coding.ordinal() << 8 | finish.ordinal(), key -> new Kernels(coding, finish));
    }

    private static float[] gains(int[] exponents) {
        if ((exponents[0] | exponents[1] | exponents[2] | exponents[3]) == 0) return null;
        float[] gains = new float[2 * Frame.LOSSES];
        for (int i = 0; i < gains.length; i++)
            gains[i] = Math.scalb(1f, i < Frame.LOSSES ? -exponents[i % 4] : exponents[i % 4]);
        return gains;
    }
}

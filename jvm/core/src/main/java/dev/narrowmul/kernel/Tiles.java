package dev.narrowmul.kernel;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** The tiles that read one coding in one way, in the shapes that fit this CPU's registers. */
public final class Tiles {
    /**
     * A subnormal tile's chains are the true ones times 2^-45 for codes, and times 2^-16 or 2^-8 for FP8, whose finest
     * steps are 2^-9 and 2^-16. So they round alike if no activation loses a digit when multiplied by this.
     */
    private static final float SUBNORMAL_FLOOR = 0x1p-45f;

    /** What each activation must be multiplied by, as {@link Frame#gains} holds it; null if always 1. */
    public final float[] gains;

    /** By the panels that a strip has, and then by rows. */
    private final Kernel[][] tiles = new Kernel[Frame.STRIP + 1][];

    private Tiles(String reading, Finish finish, int mostRows, int mostWideRows, float floor) {
        for (int panels = 1; panels <= Frame.STRIP; panels++) {
            List<Kernel> column = new ArrayList<>();
            for (int rows = 1; rows <= mostRows; rows++) {
                int wanted = panels <= Frame.STRIP / 2 || rows > mostWideRows ? Frame.STRIP / 2 : panels;
                Kernel tile = Kernel.tile(reading, finish, rows, wanted, Frame.STRIP, Frame.STRIP / 2);
                if (tile != null) column.add(tile);
            }
            tiles[panels] = column.toArray(new Kernel[0]);
        }
        gains = mostRows() == 0 ? null : gains(tiles[1][0].exponents(), floor);
    }

    /** Tiles over decoded panels. */
    public static Tiles gemm(Finish finish) {
        int mostWideRows = Lanes.MANY_REGISTERS ? Lanes.TILE_ROWS : 2;
        return new Tiles(Coding.F32.name(), finish, Lanes.TILE_ROWS, mostWideRows, 1);
    }

    /** Tiles over the packed words. Those that read subnormals may stop at fewer rows, or be none at all. */
    public static Tiles gemv(Coding coding, Finish finish, boolean subnormal) {
        String reading = subnormal ? coding.name().concat("_SUBNORMAL") : coding.name();
        int mostRows = subnormal && !Platform.CURRENT.quickSubnormals() ? 0 : Lanes.fusedRows(coding);
        return new Tiles(reading, finish, mostRows, Lanes.MANY_REGISTERS ? 4 : 1, subnormal ? SUBNORMAL_FLOOR : 1);
    }

    public int mostRows() {
        return tiles[1].length;
    }

    /** The tile for a strip of so many panels. It may cover more, or need a second run. */
    public Kernel of(int rows, int panels) {
        return tiles[panels][rows - 1];
    }

    private static float[] gains(int[] exponents, float floor) {
        if (Arrays.equals(exponents, new int[exponents.length])) return null;
        float[] gains = new float[Frame.FLOOR + 2];
        for (int i = 0; i < Frame.LOSSES; i++) {
            gains[i] = Math.scalb(1f, -exponents[i % exponents.length]);
            gains[Frame.LOSSES + i] = 1 / gains[i];
        }
        gains[Frame.FLOOR] = floor;
        gains[Frame.FLOOR + 1] = 1 / floor;
        return gains;
    }
}

package dev.narrowmul.kernel;

import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;

/** The width of a panel, and the tile shapes that fit this CPU's registers. The scalar path has one lane. */
public final class Lanes {
    public static final boolean VECTORS = Platform.CURRENT.vectorBits() > 0;
    public static final int COUNT = VECTORS ? Platform.CURRENT.vectorBits() / Float.SIZE : 1;
    public static final long BYTES = (long) COUNT * Float.BYTES;

    /** The most activation rows in a gemm tile. */
    public static final int TILE_ROWS = VECTORS ? 6 : 3;

    private static final boolean MANY_REGISTERS = Platform.CURRENT.registers() == 32;

    public static final ValueLayout.OfInt INT = ValueLayout.JAVA_INT_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN);
    public static final ValueLayout.OfFloat FLOAT = ValueLayout.JAVA_FLOAT_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN);

    private Lanes() {}

    /** The panels that a gemm tile covers: a strip, or half of one where registers are few. */
    public static int tilePanels(int rows) {
        return !VECTORS || MANY_REGISTERS || rows <= 2 ? Frame.STRIP : Frame.STRIP / 2;
    }

    /** The most activation rows in a gemv tile. */
    public static int fusedRows(Coding coding) {
        return MANY_REGISTERS && coding != Coding.BF16_COMPACT ? 8 : TILE_ROWS;
    }

    /** The panels that a gemv tile covers. Decoding takes registers too, and a long decoder soon fills a method. */
    public static int fusedPanels(Coding coding, int rows) {
        return !VECTORS || rows <= (MANY_REGISTERS && coding.decodesQuickly() ? 4 : 2) ? Frame.STRIP : Frame.STRIP / 2;
    }

    /** The weight rows in a swap tile. An output takes {@code 32 / COUNT} registers. */
    public static int dotColumns(int columns) {
        return COUNT >= 8 && columns > 1 ? 3 : 1;
    }

    /** The activation rows in a swap tile. */
    public static int dotRows(int rows, int columns) {
        if (COUNT == 16) return rows < 3 && columns > 1 ? 1 : 4;
        return COUNT == 8 && columns == 1 ? 3 : 1;
    }
}

package dev.narrowmul.kernel;

import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;

/** The width of a panel, and the tile shapes that fit this CPU's registers. The scalar path has one lane. */
public final class Lanes {
    public static final boolean VECTORS = Platform.CURRENT.vectorBits() > 0;
    public static final int COUNT = VECTORS ? Platform.CURRENT.vectorBits() / Float.SIZE : 1;
    public static final long BYTES = (long) COUNT * Float.BYTES;

    /** With 16 registers, tiles are smaller than would fit: C2 loads ahead, and would spill their sums. */
    public static final boolean MANY_REGISTERS = Platform.CURRENT.registers() == 32;

    /** The most activation rows in a gemm tile. */
    public static final int TILE_ROWS = !VECTORS ? 3 : MANY_REGISTERS ? 6 : 5;

    /** A tile checks its activations' index once for so many values of k, whose operands C2 then holds together. */
    static final int CHECK_EVERY = MANY_REGISTERS || !VECTORS ? 2 : 1;

    public static final ValueLayout.OfInt INT = ValueLayout.JAVA_INT_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN);
    public static final ValueLayout.OfFloat FLOAT = ValueLayout.JAVA_FLOAT_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN);

    private Lanes() {}

    /** The most activation rows in a gemv tile. */
    public static int fusedRows(Coding coding) {
        if (MANY_REGISTERS) return 8;
        return Math.min(TILE_ROWS, !coding.decodesQuickly() ? 4 : coding.bits >= 16 ? 5 : 3);
    }

    /** The weight rows in a swap tile. An output takes {@code 32 / COUNT} registers. */
    public static int dotColumns(int columns) {
        return Math.min(columns, COUNT == 16 ? 3 : COUNT == 8 ? 2 : 1);
    }

    /** The activation rows in a swap tile. */
    public static int dotRows(int rows, int columns) {
        if (COUNT == 16) return rows < 3 && columns > 2 ? 1 : 4;
        return COUNT == 8 && columns == 1 ? 2 : 1;
    }
}

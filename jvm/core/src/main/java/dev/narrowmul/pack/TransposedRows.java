package dev.narrowmul.pack;

import dev.narrowmul.Matrix;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** The rows of a weight stored as [k, n], read through a cached tile so that each source line is fetched once. */
final class TransposedRows implements Rows {
    private static final int TILE_DEPTH = 512;
    private static final int TILE_ROWS = 128;

    private final Matrix stored;
    private final int elementBytes;
    // An odd number of cache lines, so that a gather does not hit one cache set.
    private final int pitch;
    private final int[] tile;
    private int tileRow = -1;
    private long tileFirst = -1;

    TransposedRows(Matrix stored) {
        this.stored = stored;
        elementBytes = stored.type().bytes();
        pitch = TILE_ROWS + 64 / elementBytes;
        tile = new int[TILE_DEPTH * pitch * elementBytes / 4];
    }

    @Override
    public int run() {
        return TILE_DEPTH;
    }

    @Override
    public void read(int row, long first, int count, int[] elements) {
        int firstRow = row - row % TILE_ROWS;
        if (firstRow != tileRow || first != tileFirst) load(firstRow, first);
        Rows.gather(tile, row - firstRow, pitch, elementBytes, count, elements);
    }

    private void load(int firstRow, long first) {
        int depth = Math.clamp(stored.rows() - first, 0, TILE_DEPTH);
        long bytes = Math.min(TILE_ROWS, stored.columns() - firstRow) * elementBytes;
        MemorySegment target = MemorySegment.ofArray(tile);
        for (int i = 0; i < depth; i++) {
            long from = ((first + i) * stored.rowStride() + firstRow) * elementBytes;
            MemorySegment.copy(stored.data(), from, target, (long) i * pitch * elementBytes, bytes);
        }
        Arrays.fill(tile, depth * pitch * elementBytes / 4, tile.length, 0);
        tileRow = firstRow;
        tileFirst = first;
    }
}

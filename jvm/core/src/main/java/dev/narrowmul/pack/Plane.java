package dev.narrowmul.pack;

import dev.narrowmul.kernel.Lanes;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Off-heap columns of 32-bit words. {@link Lanes#COUNT} columns are interleaved word by word into a panel, so that a
 * vector load takes one word of each. The last owner to release a plane frees it.
 */
public final class Plane {
    public final MemorySegment words;

    /** Bytes from one panel to the next. */
    public final long pitch;

    private final Arena arena = Arena.ofShared();
    private final AtomicInteger owners = new AtomicInteger(1);

    /** Supplies a plane's words. */
    interface Columns {
        /** Returns words {@code [first, first + count)} of a column at the start of an array, or null to give up. */
        int[] read(int column, long first, int count);
    }

    private Plane(long panels, long wordsPerColumn) {
        pitch = wordsPerColumn * Lanes.BYTES;
        try {
            words = arena.allocate(Math.multiplyExact(panels, pitch), 64);
        } catch (OutOfMemoryError | ArithmeticException cause) {
            String message = "not enough native memory for a packed weight of %,.0f bytes";
            throw new OutOfMemoryError(message.formatted((double) panels * pitch));
        }
    }

    /** Reads the columns {@code piece} words at a time. Returns null if they gave up. */
    static Plane of(int columns, long wordsPerColumn, int piece, Columns source) {
        Plane plane = new Plane(Math.ceilDiv(columns, Lanes.COUNT), wordsPerColumn);
        boolean filled = false;
        try {
            filled = plane.fill(columns, wordsPerColumn, piece, source);
            return filled ? plane : null;
        } finally {
            if (!filled) plane.release();
        }
    }

    Plane share() {
        owners.incrementAndGet();
        return this;
    }

    void release() {
        if (owners.decrementAndGet() == 0) arena.close();
    }

    int word(int column, long index) {
        return words.get(Lanes.INT, column / Lanes.COUNT * pitch + index * Lanes.BYTES + column % Lanes.COUNT * 4L);
    }

    private boolean fill(int columns, long wordsPerColumn, int piece, Columns source) {
        int[] panel = new int[(int) Math.min(piece, wordsPerColumn) * Lanes.COUNT];
        for (long first = 0; first < wordsPerColumn; first += piece) {
            int count = (int) Math.min(piece, wordsPerColumn - first);
            for (int p = 0; p < Math.ceilDiv(columns, Lanes.COUNT); p++) {
                int lanes = Math.min(Lanes.COUNT, columns - p * Lanes.COUNT);
                if (lanes < Lanes.COUNT) Arrays.fill(panel, 0);
                for (int lane = 0; lane < lanes; lane++) {
                    int[] column = source.read(p * Lanes.COUNT + lane, first, count);
                    if (column == null) return false;
                    interleave(column, count, panel, lane);
                }
                MemorySegment.copy(panel, 0, words, Lanes.INT, p * pitch + first * Lanes.BYTES, count * Lanes.COUNT);
            }
        }
        return true;
    }

    private static void interleave(int[] column, int count, int[] panel, int lane) {
        for (int i = 0; i < count; i++) panel[i * Lanes.COUNT + lane] = column[i];
    }
}

package dev.narrowmul.pack;

import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Lanes;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Off-heap columns of 32-bit words. {@link Lanes#COUNT} columns are interleaved word by word into a panel, so that a
 * vector load takes one word of each. The panels of a whole strip are interleaved in turn, by twos or fours. The last
 * owner to release a plane frees it.
 */
public final class Plane {
    private final MemorySegment words;
    private final long wordsPerColumn;
    private final int panels;
    private final int interleaved;
    private final Arena arena = Arena.ofShared();
    private final AtomicInteger owners = new AtomicInteger(1);

    /** Supplies a plane's words. */
    interface Columns {
        /** Returns words {@code [first, first + count)} of a column at the start of an array, or null to give up. */
        int[] read(int column, long first, int count);
    }

    private Plane(int panels, long wordsPerColumn, int interleaved) {
        this.panels = panels;
        this.wordsPerColumn = wordsPerColumn;
        this.interleaved = interleaved;
        try {
            words = arena.allocate(Math.multiplyExact(panels, wordsPerColumn * Lanes.BYTES), 64);
        } catch (OutOfMemoryError | ArithmeticException cause) {
            String message = "not enough native memory for a packed weight of %,.0f bytes";
            throw new OutOfMemoryError(message.formatted((double) panels * wordsPerColumn * Lanes.BYTES));
        }
    }

    /** Reads the columns {@code piece} words at a time. Returns null if they gave up. */
    static Plane of(int columns, long wordsPerColumn, int interleaved, int piece, Columns source) {
        Plane plane = new Plane(Math.ceilDiv(columns, Lanes.COUNT), wordsPerColumn, interleaved);
        boolean filled = false;
        try {
            filled = plane.fill(columns, piece, source);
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

    long byteSize() {
        return words.byteSize();
    }

    long wordsPerColumn() {
        return wordsPerColumn;
    }

    /** How many panels share one stream of addresses with this one. */
    public int interleavedAt(int panel) {
        return (panel | Frame.STRIP - 1) < panels ? interleaved : 1;
    }

    /** Points a frame at a word of a panel, and of the later panels of its strip. */
    public void point(Frame frame, int panel, long word) {
        int together = interleavedAt(panel);
        long pitch = wordsPerColumn * Lanes.BYTES;
        frame.read(words, offset(panel, word), together > 1 ? Lanes.BYTES : pitch, Math.min(Frame.STRIP, panels - panel));
        frame.pairPitch = 2 * (together > 2 ? Lanes.BYTES : pitch);
        frame.wordPitch = together * Lanes.BYTES;
    }

    int word(int column, long index) {
        return words.get(Lanes.INT, offset(column / Lanes.COUNT, index) + column % Lanes.COUNT * 4L);
    }

    private long offset(int panel, long word) {
        int together = interleavedAt(panel);
        return ((panel & -together) * wordsPerColumn + word * together + (panel & together - 1)) * Lanes.BYTES;
    }

    private boolean fill(int columns, int piece, Columns source) {
        // A spare line after each panel keeps a column's words out of the same few cache sets.
        int pitch = ((int) Math.min(piece, wordsPerColumn) + 1) * Lanes.COUNT;
        int[] separate = new int[pitch * interleaved];
        int[] merged = new int[pitch * interleaved];
        for (long first = 0; first < wordsPerColumn; first += piece) {
            int count = (int) Math.min(piece, wordsPerColumn - first);
            for (int panel = 0, together; panel < panels; panel += together) {
                together = interleavedAt(panel);
                int firstColumn = panel * Lanes.COUNT;
                int lanes = Math.min(together * Lanes.COUNT, columns - firstColumn);
                if (lanes < together * Lanes.COUNT) Arrays.fill(separate, 0);
                for (int lane = 0; lane < lanes; lane++) {
                    int[] column = source.read(firstColumn + lane, first, count);
                    if (column == null) return false;
                    scatter(column, count, separate, lane / Lanes.COUNT * pitch + lane % Lanes.COUNT);
                }
                for (int p = 0; p < together; p++) merge(separate, p * pitch, count, merged, p, together);
                MemorySegment.copy(merged, 0, words, Lanes.INT, offset(panel, first), count * together * Lanes.COUNT);
            }
        }
        return true;
    }

    private static void scatter(int[] column, int count, int[] panel, int at) {
        for (int i = 0; i < count; i++) panel[at + i * Lanes.COUNT] = column[i];
    }

    private static void merge(int[] separate, int at, int count, int[] merged, int panel, int together) {
        for (int i = 0; i < count; i++) {
            System.arraycopy(separate, at + i * Lanes.COUNT, merged, (i * together + panel) * Lanes.COUNT, Lanes.COUNT);
        }
    }
}

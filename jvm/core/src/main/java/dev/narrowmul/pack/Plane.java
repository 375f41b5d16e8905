package dev.narrowmul.pack;

import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Lanes;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;

/**
 * Off-heap columns of 32-bit words. {@link Lanes#COUNT} columns are interleaved word by word into a panel, so that a
 * vector load takes one word of each. The last owner to release a plane frees it.
 *
 * <p>Java has no prefetch instruction, so the layout has to suit the hardware's, which does best on a few long streams.
 * The first panels of all the whole strips lie end to end, then their second panels, and so on: a thread that goes from
 * strip to strip reads four unbroken streams. The panels of a last, partial strip come after them.
 */
public final class Plane {
    private final MemorySegment words;
    private final long wordsPerColumn;
    private final int panels;
    private final int strips;
    private final Arena arena = Arena.ofShared();
    private final AtomicInteger owners = new AtomicInteger(1);

    /** Supplies a plane's words. */
    interface Columns {
        /** Returns words {@code [first, first + count)} of a column at the start of an array, or null to give up. */
        int[] read(int column, long first, int count);
    }

    private Plane(int panels, int strips, long wordsPerColumn, long leastBytes) {
        this.panels = panels;
        this.strips = strips;
        this.wordsPerColumn = wordsPerColumn;
        words = allocate(Math.max(panels * wordsPerColumn * Lanes.BYTES, leastBytes));
    }

    /** {@code reach} is the bytes that a kernel slices off each panel of a strip, which sets a least size. */
    static Plane inStrips(int columns, long wordsPerColumn, int reach) {
        int panels = Math.ceilDiv(columns, Lanes.COUNT);
        return new Plane(panels, panels / Frame.STRIP, wordsPerColumn, (long) Frame.STRIP * reach);
    }

    /** Panels that lie in order. A kernel may slice {@code reach} bytes from any word. */
    static Plane inOrder(int panels, long wordsPerColumn, int reach) {
        return new Plane(panels, 0, wordsPerColumn, panels * wordsPerColumn * Lanes.BYTES + reach);
    }

    /** Returns what {@code filler} makes of this new plane. If that is null, or it throws, the plane is freed. */
    <T> T build(Function<Plane, T> filler) {
        T built = null;
        try {
            built = filler.apply(this);
            return built;
        } finally {
            if (built == null) release();
        }
    }

    /** Reads the columns {@code piece} words at a time. Returns null if they gave up. */
    Plane filled(int columns, int piece, Columns source) {
        return build(plane -> fill(columns, piece, source) ? plane : null);
    }

    /** Zeroed memory that is freed with this plane. */
    MemorySegment allocate(long bytes) {
        try {
            return arena.allocate(bytes, 64);
        } catch (OutOfMemoryError cause) {
            throw new OutOfMemoryError("not enough native memory for a packed weight of %,d bytes".formatted(bytes));
        }
    }

    /** Writes {@code count} words of each column of a panel, which {@link #scatter} has interleaved. */
    void write(int panel, long first, int[] interleaved, int count) {
        MemorySegment.copy(interleaved, 0, words, Lanes.INT, offset(panel, first), count * Lanes.COUNT);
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

    /** Points a frame at a word of a panel, and of the later panels of its strip. */
    public void point(Frame frame, int panel, long word) {
        long pitch = (panel / Frame.STRIP < strips ? strips : 1) * wordsPerColumn * Lanes.BYTES;
        frame.read(words, offset(panel, word), pitch, Math.min(Frame.STRIP - panel % Frame.STRIP, panels - panel));
    }

    int word(int column, long index) {
        return words.get(Lanes.INT, offset(column / Lanes.COUNT, index) + column % Lanes.COUNT * 4L);
    }

    private long offset(int panel, long word) {
        int place = panel / Frame.STRIP < strips ? panel % Frame.STRIP * strips + panel / Frame.STRIP : panel;
        return (place * wordsPerColumn + word) * Lanes.BYTES;
    }

    private boolean fill(int columns, int piece, Columns source) {
        int[] interleaved = new int[(int) Math.min(piece, wordsPerColumn) * Lanes.COUNT];
        for (long first = 0; first < wordsPerColumn; first += piece) {
            int count = (int) Math.min(piece, wordsPerColumn - first);
            for (int panel = 0; panel < panels; panel++) {
                int lanes = Math.min(Lanes.COUNT, columns - panel * Lanes.COUNT);
                if (lanes < Lanes.COUNT) Arrays.fill(interleaved, 0);
                for (int lane = 0; lane < lanes; lane++) {
                    int[] column = source.read(panel * Lanes.COUNT + lane, first, count);
                    if (column == null) return false;
                    scatter(column, count, interleaved, lane);
                }
                write(panel, first, interleaved, count);
            }
        }
        return true;
    }

    static void scatter(int[] column, int count, int[] panel, int lane) {
        for (int i = 0; i < count; i++) panel[lane + i * Lanes.COUNT] = column[i];
    }
}

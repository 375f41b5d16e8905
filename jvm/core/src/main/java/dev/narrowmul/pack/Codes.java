package dev.narrowmul.pack;

import dev.narrowmul.kernel.Coding;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Lanes;

/**
 * A weight's packed values, without their scales.
 *
 * <p>In a wide weight each row of the weight is a column of the plane. In a thin one each row is a whole panel: lane
 * {@code l} holds values {@code l}, {@code l + lanes} and so on, so that the same decoders give them in order.
 *
 * @param tiles null unless the coding is compact BF16
 */
public record Codes(Coding coding, Plane plane, CompactTiles tiles) {
    /** Weights with fewer rows are thin. It is part of the order of arithmetic, so no CPU changes it. */
    public static final int WIDE = 32;

    /** Packs {@code length} values of each row, in the first of the codings that can hold them all. */
    static Codes pack(Rows rows, int n, long length, Coding... codings) {
        for (Coding coding : codings) {
            Plane plane = n < WIDE ? thin(rows, n, length, coding) : wide(rows, n, length, coding);
            if (plane != null) return new Codes(coding, plane, null);
        }
        throw new AssertionError("the last coding holds every value");
    }

    private static Plane wide(Rows rows, int n, long length, Coding coding) {
        int[] elements = new int[rows.run()];
        long words = coding.words(roundUp(length, coding.unit()));
        return Plane.inStrips(n, words, coding.reach())
                .filled(n, (int) coding.words(rows.run()), (row, first, count) -> {
                    int values = count * 32 / coding.bits;
                    rows.read(row, first * 32 / coding.bits, values, elements);
                    return coding.encode(elements, values) ? elements : null;
                });
    }

    private static Plane thin(Rows rows, int n, long length, Coding coding) {
        int[] run = new int[rows.run()];
        int[] elements = new int[rows.run()];
        long words = coding.words(roundUp(roundUp(length, 32), coding.unit() * Lanes.COUNT) / Lanes.COUNT);
        // The swap kernel reads float32 rows where they lie.
        Plane plane = Plane.inOrder(n, words, coding == Coding.F32 ? Frame.THIN_CHUNK * 4 : 0);
        return plane.filled(n * Lanes.COUNT, (int) coding.words(rows.run() / Lanes.COUNT), (column, first, count) -> {
            int values = count * 32 / coding.bits;
            int lane = column % Lanes.COUNT;
            if (lane == 0)
                rows.read(column / Lanes.COUNT, first * 32 / coding.bits * Lanes.COUNT, values * Lanes.COUNT, run);
            Rows.gather(run, lane, Lanes.COUNT, coding.elementBytes(), values, elements);
            return coding.encode(elements, values) ? elements : null;
        });
    }

    public static long roundUp(long value, long unit) {
        return Math.ceilDiv(value, unit) * unit;
    }

    /** Points a frame at a value, which must start a unit, of the columns from a panel on. */
    public void point(Frame frame, int panel, int value) {
        plane.point(frame, panel, coding.words(value));
        if (tiles != null) tiles.point(frame, panel, value);
    }

    long byteSize() {
        return plane.byteSize() + (tiles == null ? 0 : tiles.byteSize());
    }
}

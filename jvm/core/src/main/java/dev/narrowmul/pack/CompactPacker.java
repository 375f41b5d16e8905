package dev.narrowmul.pack;

import dev.narrowmul.kernel.Coding;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Lanes;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * Packs BF16 into about 12 bits, losing nothing. A column's eight values in a tile are four pairs, held in three words.
 *
 * <p>Where a tile's values span at most 15 binades, their exponents are counted from 1, zeros keep exponent 0, and the
 * tile's scale restores them. That frees four bits of each value, and those of the first three pairs hold the fourth.
 * Any other tile is raw: three pairs stay as they are, and the fourth is spilled, XORed with what a kernel will take for it.
 */
final class CompactPacker {
    /** A smaller weight is likely to stay in the cache, where decoding costs more than reading. */
    private static final long FEWEST_VALUES = 1 << 17;

    /** With more raw tiles than one in this many, plain BF16 is as fast. */
    private static final int RAW_SHARE = 4;

    private static final int MOST_RAW_TILES = (1 << 23) - 1;
    private static final int PIECE_TILES = 64;
    private static final int TILE_WORDS = 4 * Lanes.COUNT;
    private static final int BINADES = 15;
    private static final int FLOAT_BIAS = 127;

    private final Rows rows;
    private final int n;
    private final int tilesPerStrip;
    private final int[] elements;
    private final int[][] pairs = new int[Frame.STRIP][PIECE_TILES * TILE_WORDS];
    private final int[] words = new int[PIECE_TILES * 3 * Lanes.COUNT];
    private final int[] headers = new int[PIECE_TILES];

    /** For each tile of a piece, the largest magnitude and the least that is not zero, as float bits. */
    private final int[] most = new int[PIECE_TILES];

    private final int[] least = new int[PIECE_TILES];
    private int[] spill = new int[Frame.STRIP_COLUMNS];
    private int rawTiles;

    private CompactPacker(Rows rows, int n, int k) {
        this.rows = rows;
        this.n = n;
        tilesPerStrip = Math.ceilDiv(k, CompactTiles.DEPTH);
        elements = new int[PIECE_TILES * CompactTiles.DEPTH];
    }

    /** Vectors under 512 bits cannot decode as fast as memory delivers. */
    static boolean suits(long n, long k) {
        return Lanes.COUNT == 16 && n >= Codes.WIDE && n * k >= FEWEST_VALUES;
    }

    /** Returns null where plain BF16 is better. */
    static Codes pack(Rows rows, int n, int k) {
        if (!suits(n, k)) return null;
        CompactPacker packer = new CompactPacker(rows, n, k);
        return Plane.inStrips(n, 3L * packer.tilesPerStrip, Coding.BF16_COMPACT.reach())
                .build(packer::fill);
    }

    private Codes fill(Plane plane) {
        int strips = Math.ceilDiv(n, Frame.STRIP_COLUMNS);
        long tiles = (long) strips * tilesPerStrip;
        long allowedRawTiles = Math.min(tiles / RAW_SHARE, MOST_RAW_TILES);
        MemorySegment allHeaders = plane.allocate(tiles * Integer.BYTES);
        for (int strip = 0; strip < strips; strip++) {
            int panels = Math.min(Frame.STRIP, Math.ceilDiv(n, Lanes.COUNT) - strip * Frame.STRIP);
            for (int first = 0; first < tilesPerStrip; first += PIECE_TILES) {
                int count = Math.min(PIECE_TILES, tilesPerStrip - first);
                read(strip, panels, first, count);
                if (!chooseHeaders(count) || rawTiles > allowedRawTiles) return null;
                for (int p = 0; p < panels; p++) {
                    for (int tile = 0; tile < count; tile++) encode(p, tile);
                    plane.write(strip * Frame.STRIP + p, 3L * first, words, 3 * count);
                }
                MemorySegment.copy(
                        headers, 0, allHeaders, Lanes.INT, ((long) strip * tilesPerStrip + first) * 4, count);
            }
        }
        MemorySegment allSpill = plane.allocate((rawTiles + 1) * Frame.STRIP_BYTES);
        MemorySegment.copy(spill, 0, allSpill, Lanes.INT, 0, (rawTiles + 1) * Frame.STRIP_COLUMNS);
        return new Codes(Coding.BF16_COMPACT, plane, new CompactTiles(allHeaders, tilesPerStrip, allSpill));
    }

    private void read(int strip, int panels, int first, int count) {
        Arrays.fill(most, 0);
        Arrays.fill(least, Integer.MAX_VALUE);
        for (int p = 0; p < panels; p++) {
            int firstRow = (strip * Frame.STRIP + p) * Lanes.COUNT;
            int lanes = Math.min(Lanes.COUNT, n - firstRow);
            if (lanes < Lanes.COUNT) Arrays.fill(pairs[p], 0);
            for (int lane = 0; lane < lanes; lane++) {
                rows.read(firstRow + lane, (long) first * CompactTiles.DEPTH, count * CompactTiles.DEPTH, elements);
                Plane.scatter(elements, 4 * count, pairs[p], lane);
            }
            measure(pairs[p], count);
        }
    }

    private void measure(int[] panel, int count) {
        for (int tile = 0; tile < count; tile++) {
            int top = most[tile];
            int bottom = least[tile];
            for (int i = tile * TILE_WORDS; i < (tile + 1) * TILE_WORDS; i++) {
                int low = panel[i] << 16 & 0x7FFF0000;
                int high = panel[i] & 0x7FFF0000;
                top = Math.max(top, Math.max(low, high));
                // A zero wraps round to the top.
                bottom = Math.min(bottom, Math.min(low - 1 & Integer.MAX_VALUE, high - 1 & Integer.MAX_VALUE));
            }
            most[tile] = top;
            least[tile] = bottom;
        }
    }

    /** False if there is a NaN, whose bits even a scale of 1 might change. */
    private boolean chooseHeaders(int count) {
        for (int tile = 0; tile < count; tile++) {
            if (most[tile] > 0x7F800000) return false;
            int base = Math.max(0, (most[tile] >> 23) - BINADES);
            boolean fits = base <= FLOAT_BIAS && least[tile] + 1 >>> 23 > base;
            headers[tile] = fits ? FLOAT_BIAS + base << 23 : FLOAT_BIAS << 23 | ++rawTiles;
        }
        long needed = Math.min(rawTiles + 1L, MOST_RAW_TILES + 1L) * Frame.STRIP_COLUMNS;
        if (spill.length < needed) spill = Arrays.copyOf(spill, (int) (2 * needed));
        return true;
    }

    private void encode(int panel, int tile) {
        int[] from = pairs[panel];
        int place = headers[tile] & MOST_RAW_TILES;
        int base = (headers[tile] >>> 23) - FLOAT_BIAS << 7;
        for (int lane = 0; lane < Lanes.COUNT; lane++) {
            int at = tile * TILE_WORDS + lane;
            int first = rebased(from[at], base);
            int second = rebased(from[at + Lanes.COUNT], base);
            int third = rebased(from[at + 2 * Lanes.COUNT], base);
            int fourth = rebased(from[at + 3 * Lanes.COUNT], base);
            if (place == 0) {
                first |= (fourth & 0x000F000F) << 11;
                second |= (fourth & 0x00F000F0) << 7;
                third |= (fourth & 0x07000700) << 3 | (fourth & 0x80008000) >>> 1;
            } else {
                int spare = first >>> 11 & 0x000F000F
                        | second >>> 7 & 0x00F000F0
                        | third >>> 3 & 0x07000700
                        | third << 1 & 0x80008000;
                spill[place * Frame.STRIP_COLUMNS + panel * Lanes.COUNT + lane] = fourth ^ spare;
            }
            int to = tile * 3 * Lanes.COUNT + lane;
            words[to] = first;
            words[to + Lanes.COUNT] = second;
            words[to + 2 * Lanes.COUNT] = third;
        }
    }

    /** Takes the base from each value of a pair that is not zero. */
    private static int rebased(int pair, int base) {
        int nonZero = ((pair & 0x7FFF7FFF) + 0x7FFF7FFF & 0x80008000) >>> 15;
        return pair - nonZero * base;
    }
}

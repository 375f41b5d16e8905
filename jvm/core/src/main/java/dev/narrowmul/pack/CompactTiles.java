package dev.narrowmul.pack;

import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Lanes;
import java.lang.foreign.MemorySegment;

/**
 * What compact BF16 keeps beside its plane. A tile is eight values of each column of a strip.
 *
 * @param headers an int for each tile, strip by strip: the exponent field of its scale, then its place in the spill
 * @param spill a word for each column of each raw tile; place 0 holds zeros, and serves every compact tile
 */
record CompactTiles(MemorySegment headers, int tilesPerStrip, MemorySegment spill) {
    static final int DEPTH = 8;

    void point(Frame frame, int panel, int value) {
        int first = value / DEPTH;
        long at = ((long) (panel / Frame.STRIP) * tilesPerStrip + first) * Integer.BYTES;
        MemorySegment.copy(
                headers, Lanes.INT, at, frame.headers, 0, Math.min(frame.headers.length, tilesPerStrip - first));
        frame.spill = spill;
        frame.spillAt = panel % Frame.STRIP * Lanes.BYTES;
    }

    long byteSize() {
        return headers.byteSize() + spill.byteSize();
    }
}

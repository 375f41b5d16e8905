package dev.narrowmul.run;

/** A float array that grows on demand and is kept between calls, unless a call made it very large. */
final class Buffer {
    private static final int MOST_KEPT = 6 << 20;
    private static final float[] EMPTY = {};

    float[] floats = EMPTY;

    float[] atLeast(long size) {
        if (floats.length < size) {
            floats = EMPTY;
            floats = new float[Math.toIntExact(size)];
        }
        return floats;
    }

    void trim() {
        if (floats.length > MOST_KEPT) floats = EMPTY;
    }
}

package dev.narrowmul.jmh;

/** A weight's inputs and outputs. */
record Shape(int k, int n) {
    /** Reads "KxN", such as "4096x11008". */
    static Shape parse(String text) {
        String[] sides = text.split("x");
        if (sides.length != 2) {
            throw new IllegalArgumentException("a shape is KxN, such as 4096x11008, not " + text);
        }
        return new Shape(Integer.parseInt(sides[0]), Integer.parseInt(sides[1]));
    }

    int values() {
        return Math.multiplyExact(k, n);
    }
}

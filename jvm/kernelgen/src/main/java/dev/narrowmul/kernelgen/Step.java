package dev.narrowmul.kernelgen;

/**
 * One turn of a kernel's loop over a panel: {@code size} consecutive values of each column, from value
 * {@code i * size}. Indices that depend on {@code i} come out as Java expressions, and the others as constants.
 */
record Step(Body body, int size, Panel panel) {
    /** {@code value / divisor}, for value {@code j} of this step and a power of two. */
    String quotient(int j, int divisor) {
        if (divisor <= size) return "i * %d + %d".formatted(size / divisor, j / divisor);
        return "(i >> %d)".formatted(Integer.numberOfTrailingZeros(divisor / size));
    }

    /** {@code value % period / divisor * times}, for value {@code j} of this step and powers of two. */
    String phase(int j, int period, int divisor, int times) {
        if (period <= size) return Integer.toString(j % period / divisor * times);
        return body.let("int", "((%s) & %d) * %d", quotient(j, divisor), period / divisor - 1, times);
    }

    String word(String index) {
        return body.loadInts(panel.segment(), panel.offset(body, index));
    }

    String floatWord(String index) {
        return body.loadFloats(panel.segment(), panel.offset(body, index));
    }
}

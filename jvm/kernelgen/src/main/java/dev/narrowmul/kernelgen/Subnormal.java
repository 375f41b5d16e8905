package dev.narrowmul.kernelgen;

import java.util.List;

/**
 * Decodes by leaving a value's bits at the bottom of float32's range, with no conversion. Only a CPU that multiplies
 * subnormals at full speed may use it.
 */
interface Subnormal extends Coding {
    /** The activations take this much of the exponent, which leaves them room up to 2^24. */
    int MOST_GAIN = 104;

    Coding stored();

    @Override
    default String name() {
        return stored().name() + "_SUBNORMAL";
    }

    @Override
    default int bits() {
        return stored().bits();
    }

    @Override
    default List<Finish> finishes() {
        return stored().finishes();
    }

    @Override
    default int shortfall() {
        return -exponent(0) - MOST_GAIN;
    }

    /** An integer in the low 24 bits of a word is the float32 of so many times 2^-149. */
    record OfCodes(Quads stored) implements Subnormal {
        @Override
        public String value(Step step, int j) {
            Body body = step.body();
            String quad = stored.quad(step, j);
            int mask = (1 << stored.codeBits()) - 1;
            if (j % 4 < 3) return body.asFloats(body.and(quad, mask << j % 4 * 8));
            String top = body.shift(quad, -24);
            return body.asFloats(stored instanceof Codes && bits() < 8 ? body.and(top, mask) : top);
        }

        @Override
        public int exponent(int j) {
            return j % 4 % 3 * 8 - 149;
        }

        /** The products of more rows would hide what this saves. */
        @Override
        public int mostRows() {
            return 2;
        }
    }

    /** With its exponent in the low bits of a float32's, a finite FP8 value is right but for the bias. */
    record OfFloats(Narrow stored) implements Subnormal {
        @Override
        public String value(Step step, int j) {
            Body body = step.body();
            int spare = 8 - stored.type().exponentBits();
            String top = body.shift(step.word(step.quotient(j, 4)), 24 - j % 4 * 8);
            return body.asFloats(body.and(body.shiftRightSigned(top, spare), 0x80000000 | 0x7F000000 >> spare));
        }

        @Override
        public int exponent(int j) {
            return stored.type().bias() - 127;
        }
    }
}

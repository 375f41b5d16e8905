package dev.narrowmul.kernelgen;

import java.util.List;
import java.util.Optional;

/**
 * How a column's 32-bit words turn into floats. Names match the core's {@code Coding}, which writes those words.
 *
 * <p>A decoder may leave value {@code j} multiplied by {@code 2^exponent(j)} where that saves an instruction. The
 * product stays exact because the activation is divided by the same power of two.
 */
interface Coding {
    Coding F32 = new Float32("F32", 32, List.of(Finish.values()));

    List<Coding> ALL = List.of(
            F32,
            new BrainFloat("BF16", 16, List.of(Finish.PLAIN)),
            new CompactBrainFloat(),
            new SmallHalf("F16_SMALL", 16, List.of(Finish.PLAIN)),
            new Narrow("F16", Minifloat.HALF, true, List.of(Finish.PLAIN)),
            new Narrow("E4M3_FINITE", Minifloat.E4M3, false, List.of(Finish.SCALED)),
            new Narrow("E4M3", Minifloat.E4M3, true, List.of(Finish.SCALED)),
            new Narrow("E5M2_FINITE", Minifloat.E5M2, false, List.of(Finish.SCALED)),
            new Narrow("E5M2", Minifloat.E5M2, true, List.of(Finish.SCALED)),
            new Codes("U2", 2, List.of(Finish.CENTERED, Finish.ZERO_POINT, Finish.MINIMUM)),
            new SplitCodes("U3", 2, 1, List.of(Finish.CENTERED)),
            new Codes("U4", 4, List.of(Finish.CENTERED, Finish.ZERO_POINT, Finish.MINIMUM)),
            new SplitCodes("U5", 4, 1, List.of(Finish.CENTERED, Finish.MINIMUM)),
            new SplitCodes("U6", 4, 2, List.of(Finish.CENTERED)),
            new Codes("U8", 8, List.of(Finish.CENTERED, Finish.ZERO_POINT)),
            new Codebook("IQ4", 4, List.of(Finish.CENTERED)),
            new Codebook("FP4", 4, List.of(Finish.CENTERED)));

    String name();

    /** Stored bits to a value. */
    int bits();

    /** The finishes that some format pairs with this coding. */
    List<Finish> finishes();

    /** Value {@code j} of the step. */
    String value(Step step, int j);

    /** The same, with its power of two removed. */
    default String exactValue(Step step, int j) {
        String value = value(step, j);
        return exponent(j) == 0 ? value : step.body().mul(value, step.body().splat(Math.scalb(1f, -exponent(j))));
    }

    /** Declares what {@link #value} needs beside the panels. */
    default void enter(Body body) {}

    /** The fewest values that a step can hold. */
    default int leastStep() {
        return 4;
    }

    /** The most activation rows in a tile. */
    default int mostRows() {
        return 8;
    }

    /** It repeats every four values. */
    default int exponent(int j) {
        return 0;
    }

    /** A tile's chains are too small by this power of two, where the activations could not take the whole exponent. */
    default int shortfall() {
        return 0;
    }

    /** The same words read as float32 subnormals, if that saves instructions. */
    default Optional<Subnormal> asSubnormals() {
        return Optional.empty();
    }

    /** Unsigned codes, of which four consecutive ones, a quad, lie at one position in each of a word's four bytes. */
    interface Quads extends Coding {
        /** A word with the quad of value {@code j} in the low bits of each byte. */
        String quad(Step step, int j);

        default int codeBits() {
            return bits();
        }

        @Override
        default String value(Step step, int j) {
            Body body = step.body();
            String quad = quad(step, j);
            return body.toFloats(
                    fillsTopByte(j) ? body.shift(quad, -24) : body.and(quad, (1 << codeBits()) - 1 << exponent(j)));
        }

        @Override
        default int exponent(int j) {
            return fillsTopByte(j) ? 0 : j % 4 * 8;
        }

        @Override
        default Optional<Subnormal> asSubnormals() {
            return Optional.of(new Subnormal.OfCodes(this));
        }

        // Such a code would be negative if it stayed in place.
        private boolean fillsTopByte(int j) {
            return codeBits() == 8 && j % 4 == 3;
        }
    }

    record Float32(String name, int bits, List<Finish> finishes) implements Coding {
        @Override
        public String value(Step step, int j) {
            return step.floatWord(step.quotient(j, 1));
        }

        @Override
        public int leastStep() {
            return 1;
        }
    }

    record BrainFloat(String name, int bits, List<Finish> finishes) implements Coding {
        @Override
        public String value(Step step, int j) {
            Body body = step.body();
            String word = step.word(step.quotient(j, 2));
            return body.asFloats(j % 2 == 0 ? body.shift(word, 16) : body.and(word, 0xFFFF0000));
        }

        @Override
        public int leastStep() {
            return 2;
        }
    }

    /** Halves under 128, which packing has normalized: the five exponent bits are the low bits of a float's. */
    record SmallHalf(String name, int bits, List<Finish> finishes) implements Coding {
        static final int EXPONENT = -102;

        static String decode(Body body, String word, int which) {
            String top = body.shift(word, which == 0 ? 16 : 0);
            return body.asFloats(body.and(body.shiftRightSigned(top, 3), 0x8FFFE000));
        }

        @Override
        public String value(Step step, int j) {
            return decode(step.body(), step.word(step.quotient(j, 2)), j % 2);
        }

        @Override
        public int leastStep() {
            return 2;
        }

        @Override
        public int exponent(int j) {
            return EXPONENT;
        }
    }

    record Narrow(String name, Minifloat type, boolean withSpecials, List<Finish> finishes) implements Coding {
        @Override
        public int bits() {
            return type.bits();
        }

        @Override
        public String value(Step step, int j) {
            String word = step.word(step.quotient(j, leastStep()));
            return type.decode(step.body(), word, j % leastStep() * type.bits(), withSpecials);
        }

        @Override
        public int leastStep() {
            return 32 / type.bits();
        }

        @Override
        public Optional<Subnormal> asSubnormals() {
            return withSpecials ? Optional.empty() : Optional.of(new Subnormal.OfFloats(this));
        }
    }

    record Codes(String name, int bits, List<Finish> finishes) implements Quads {
        @Override
        public String quad(Step step, int j) {
            String word = step.word(step.quotient(j, 32 / bits));
            return step.body().shiftRight(word, step.phase(j, 32 / bits, 4, bits));
        }
    }

    /** Codes in two planes, each laid out as {@link Codes}: 32 values are their high words, then their low words. */
    record SplitCodes(String name, int low, int high, List<Finish> finishes) implements Quads {
        @Override
        public int bits() {
            return low + high;
        }

        @Override
        public String quad(Step step, int j) {
            Body body = step.body();
            String unit = body.let("int", "%s * %d", step.quotient(j, 32), low + high);
            String highWord = step.word(unit + " + " + step.phase(j, 32, 32 / high, 1));
            String lowWord = step.word(unit + " + " + high + " + " + step.phase(j, 32, 32 / low, 1));
            String lows = body.shiftRight(lowWord, step.phase(j, 32 / low, 4, low));
            String highs = body.rotateRight(highWord, step.phase(j, 32 / high, 4, high) + " - " + low);
            return body.or(
                    body.and(lows, 0x01010101 * ((1 << low) - 1)),
                    body.and(highs, 0x01010101 * ((1 << high) - 1 << low)));
        }
    }

    /** 4-bit indices into a table of unsigned bytes. A byte shuffle looks up a whole quad, at any vector width. */
    record Codebook(String name, int bits, List<Finish> finishes) implements Quads {
        @Override
        public String quad(Step step, int j) {
            Body body = step.body();
            return body.lookUpBytes(body.and(new Codes(name, 4, finishes).quad(step, j), 0x0F0F0F0F), name);
        }

        @Override
        public int codeBits() {
            return 8;
        }
    }
}

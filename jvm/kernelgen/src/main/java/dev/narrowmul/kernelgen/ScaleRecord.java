package dev.narrowmul.kernelgen;

import java.util.function.IntFunction;

/**
 * How a few words of a column turn into the scales, and perhaps the minimums, of consecutive blocks. The words are the
 * bytes of the stored format, unchanged but for small halves. Names match the core's {@code ScaleRecord}.
 */
enum ScaleRecord {
    F32(1, 1, (fields, b) -> fields.body.asFloats(fields.word.apply(0))),
    F16(1, 2, (fields, b) -> fields.half(2 * b)),
    F16_SMALL(1, 2, (fields, b) -> fields.smallHalf(b)),
    E8M0(1, 4, Fields::halvedPowerOfTwo),
    U2(1, 16, (fields, b) -> fields.number(fields.bits(b / 4, b % 4 * 2, 2), 0)),
    U4(1, 8, (fields, b) -> fields.number(fields.bits(b / 2, b % 2 * 4, 4), 0)),
    U8(1, 4, (fields, b) -> fields.number(fields.bits(b, 0, 8), 0)),
    F16_PAIR(1, 1, (fields, b) -> fields.half(0), (fields, b) -> fields.half(2)),
    F16_SMALL_PAIR(1, 1, (fields, b) -> fields.smallHalf(0), (fields, b) -> fields.smallHalf(1)),
    Q2_K(
            5,
            16,
            (fields, b) -> fields.times(0, fields.bits(4 + b, 0, 4), 0),
            (fields, b) -> fields.negatedTimes(2, fields.bits(4 + b, 4, 4))),
    Q3_K(
            4,
            16,
            (fields, b) -> fields.times(
                    12, fields.sixBits(fields.bits(b % 8, b / 8 * 4, 4), fields.bits(8 + b % 4, b / 4 * 2, 2)), 32)),
    Q4_K(
            4,
            8,
            (fields, b) -> fields.times(0, fields.kQuantField(b, 0), 0),
            (fields, b) -> fields.negatedTimes(2, fields.kQuantField(b, 1))),
    Q6_K(5, 16, (fields, b) -> fields.times(16, fields.signedByte(b), 0)),
    IQ4_XS(
            2,
            8,
            (fields, b) -> fields.times(
                    0, fields.sixBits(fields.bits(4 + b / 2, b % 2 * 4, 4), fields.bits(2 + b / 4, b % 4 * 2, 2)), 32));

    final int words;
    final int blocks;
    final Formula[] outputs;

    ScaleRecord(int words, int blocks, Formula... outputs) {
        this.words = words;
        this.blocks = blocks;
        this.outputs = outputs;
    }

    /** One output for one block of the record whose index the kernel calls {@code record}. */
    String decode(Body body, Panel panel, int output, int block) {
        Step step = new Step(body, 1, panel);
        return outputs[output].of(new Fields(body, w -> step.word("record * %d + %d".formatted(words, w))), block);
    }

    interface Formula {
        String of(Fields fields, int block);
    }

    /** Reads a record's fields by byte position. */
    record Fields(Body body, IntFunction<String> word) {
        String half(int at) {
            return Minifloat.HALF.decode(body, word.apply(at / 4), at % 4 * 8, true);
        }

        String smallHalf(int which) {
            String unscaled = Coding.SmallHalf.decode(body, word.apply(0), which);
            return body.mul(unscaled, body.splat(Math.scalb(1f, -Coding.SmallHalf.EXPONENT)));
        }

        String bits(int at, int bit, int count) {
            return body.and(body.shift(word.apply(at / 4), -(at % 4 * 8 + bit)), (1 << count) - 1);
        }

        String signedByte(int at) {
            return body.shiftRightSigned(body.shift(word.apply(at / 4), 24 - at % 4 * 8), 24);
        }

        String sixBits(String lowFour, String highTwo) {
            return body.or(lowFour, body.shift(highTwo, 4));
        }

        /** The 6-bit scale (0) or minimum (1) of a Q4_K or Q5_K block. */
        String kQuantField(int block, int which) {
            int whole = 4 + 4 * which + block % 4;
            return block < 4 ? bits(whole, 0, 6) : sixBits(bits(8 + block, 4 * which, 4), bits(whole, 6, 2));
        }

        String number(String integer, int bias) {
            return body.toFloats(bias == 0 ? integer : body.subInts(integer, body.splatInt(bias)));
        }

        String times(int halfAt, String integer, int bias) {
            return body.mul(number(integer, bias), half(halfAt));
        }

        String negatedTimes(int halfAt, String integer) {
            return body.mul(number(integer, 0), body.mul(half(halfAt), body.splat(-1f)));
        }

        /** {@code 2^(byte - 128)}, as ggml reads an MXFP4 scale. Bytes 0 and 1 give subnormals. */
        String halvedPowerOfTwo(int at) {
            String exponent = bits(at, 0, 8);
            String one = body.splatInt(1);
            String normal = body.shift(body.subInts(exponent, one), 23);
            return body.asFloats(body.maxInts(normal, body.shift(body.addInts(exponent, one), 21)));
        }
    }
}

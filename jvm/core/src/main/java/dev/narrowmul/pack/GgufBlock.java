package dev.narrowmul.pack;

import dev.narrowmul.kernel.Coding;
import dev.narrowmul.kernel.Finish;
import dev.narrowmul.kernel.ScaleRecord;

/**
 * How to unpack one of ggml's block formats. It is all that a format brings.
 *
 * @param group values to a scale
 * @param center what a {@link Finish#CENTERED} format subtracts from each code
 * @param headerAt where the block's scale bytes start; they may wrap round its end, and are read as {@code record}
 * @param fields the parts of a code, lowest bits first
 */
public record GgufBlock(
        Coding coding, Finish finish, int group, int center, ScaleRecord record, int headerAt, Field... fields) {
    /**
     * Some bits of every code, from byte {@code at} of the block. The bytes come in runs: the lowest bits of a run's
     * bytes belong to {@code run} consecutive values, the next bits to the values after those, and so on.
     */
    public record Field(int at, int bits, int run) {}

    /** A format whose weights are {@code (code - center) * scale}. */
    public static GgufBlock centered(
            Coding coding, int group, int center, ScaleRecord record, int headerAt, Field... fields) {
        return new GgufBlock(coding, Finish.CENTERED, group, center, record, headerAt, fields);
    }

    /** A format whose weights are {@code code * scale + minimum}. */
    public static GgufBlock withMinimum(Coding coding, int group, ScaleRecord record, int headerAt, Field... fields) {
        return new GgufBlock(coding, Finish.MINIMUM, group, 0, record, headerAt, fields);
    }
}

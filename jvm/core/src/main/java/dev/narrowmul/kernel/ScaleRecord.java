package dev.narrowmul.kernel;

/** A few words that hold one column's scales, minimums or zero points for some blocks. The generator decodes them. */
public enum ScaleRecord {
    F32(4, 1, 1),
    F16(4, 2, 1),
    /** Halves as {@link Coding#F16_SMALL} holds them. */
    F16_SMALL(4, 2, 1),
    E8M0(4, 4, 1),
    U2(4, 16, 1),
    U4(4, 8, 1),
    U8(4, 4, 1),
    F16_PAIR(4, 1, 2),
    F16_SMALL_PAIR(4, 1, 2),
    Q2_K(20, 16, 2),
    Q3_K(16, 16, 1),
    Q4_K(16, 8, 2),
    Q6_K(20, 16, 1),
    IQ4_XS(8, 8, 1);

    public final int bytes;
    public final int blocks;

    /** 2 if there are minimums as well as scales. */
    public final int outputs;

    ScaleRecord(int bytes, int blocks, int outputs) {
        this.outputs = outputs;
        this.bytes = bytes;
        this.blocks = blocks;
    }

    /** The record that is quicker to decode if every half is under 128, or this one if there is none. */
    public ScaleRecord withSmallHalves() {
        return this == F16 ? F16_SMALL : this == F16_PAIR ? F16_SMALL_PAIR : this;
    }
}

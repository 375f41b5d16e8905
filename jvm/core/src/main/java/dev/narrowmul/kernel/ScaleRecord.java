package dev.narrowmul.kernel;

/** A few words that hold one column's scales, minimums or zero points for some blocks. The generator decodes them. */
public enum ScaleRecord {
    F32(4, 1),
    F16(4, 2),
    E8M0(4, 4),
    U2(4, 16),
    U4(4, 8),
    U8(4, 4),
    F16_PAIR(4, 1),
    Q2_K(20, 16),
    Q3_K(16, 16),
    Q4_K(16, 8),
    Q6_K(20, 16),
    IQ4_XS(8, 8);

    public final int bytes;
    public final int blocks;

    ScaleRecord(int bytes, int blocks) {
        this.bytes = bytes;
        this.blocks = blocks;
    }
}

package dev.narrowmul.kernel;

/** How a tile gets a weight's values. All give the same bits; each is slower than the last, and takes more activations. */
public enum Reading {
    /** From the packed words, as float32 subnormals, where the CPU and the coding allow. */
    SUBNORMAL,
    /** From the packed words, as normal floats. */
    NORMAL,
    /** From a panel that gemm has decoded. It takes any activation. */
    DECODED
}

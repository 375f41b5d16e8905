package dev.narrowmul;

/** How a product is computed. A weight gives the same bits on every route. */
public enum Route {
    /** Few rows: the weight is decoded in registers. */
    GEMV,
    /** Many rows: a panel is decoded once and reused. */
    GEMM,
    /** A thin weight, at every batch size: the activations play the matrix. */
    SWAP
}

package dev.narrowmul;

/** An engine's arithmetic. No shape ever changes it. */
public enum Compute {
    /** Activations are used as they are. */
    FP32,
    /** For block-quantized weights, activations are rounded to int8 per row and block. Float weights use FP32. */
    INT8
}

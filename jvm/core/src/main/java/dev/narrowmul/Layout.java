package dev.narrowmul;

/** How a weight's values are stored before packing. */
public enum Layout {
    /** A row for each output, as in PyTorch's {@code nn.Linear}. */
    NK,
    /** A row for each input, as in ONNX's {@code MatMul}. */
    KN
}

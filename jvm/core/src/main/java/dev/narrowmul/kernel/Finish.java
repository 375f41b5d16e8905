package dev.narrowmul.kernel;

/**
 * How a group joins an output's total. {@code s} is the group's chain of fused multiply-adds of activation and stored
 * value, and {@code X} is the sum of the group's activations. docs/numerics.md has the whole order.
 */
public enum Finish {
    /** {@code total += s}. */
    PLAIN,
    /** {@code total = fma(scale, s, total)}. */
    SCALED,
    /** As {@link #SCALED}, with a chain that starts at {@code -center * X}. */
    CENTERED,
    /** {@code total = fma(scale, fma(zero, -X, s), total)}. */
    ZERO_POINT,
    /** {@code total = fma(minimum, X, fma(scale, s, total))}. */
    MINIMUM;

    /** Whether the stored values are integer codes. */
    public boolean isQuantized() {
        return this != PLAIN && this != SCALED;
    }
}

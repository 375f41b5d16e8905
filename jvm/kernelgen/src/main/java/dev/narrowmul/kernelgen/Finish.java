package dev.narrowmul.kernelgen;

/** How a group's sum joins the total. The core's {@code Finish} gives the arithmetic of each. */
enum Finish {
    PLAIN,
    SCALED,
    CENTERED,
    ZERO_POINT,
    MINIMUM;

    /** Whether the values are integer codes, for which the int8 mode rounds the activations. */
    boolean isQuantized() {
        return this != PLAIN && this != SCALED;
    }
}

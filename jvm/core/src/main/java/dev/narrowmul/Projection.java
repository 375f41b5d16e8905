package dev.narrowmul;

import org.jspecify.annotations.Nullable;

/**
 * One of several weights that multiply the same input.
 *
 * @param weight the weight, [n, k]
 * @param bias [1, n], or null
 * @param output where the result goes, [m, n]
 */
public record Projection(Weight weight, @Nullable Matrix bias, Matrix output) {}

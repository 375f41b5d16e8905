/**
 * Computes {@code y[m,n] = x[m,k] · w[n,k]ᵀ + bias} with narrow weights.
 *
 * {@snippet :
 * try (Weight w = Weight.pack(values, n, k)) {
 *     float[] y = Engine.shared().linear(x, w);
 * }
 * }
 *
 * <p>A bad argument throws {@link java.lang.IllegalArgumentException}, and use after {@code close} throws
 * {@link java.lang.IllegalStateException}; either leaves the output untouched. Segments and buffers hold little-endian
 * values, at any alignment.
 */
@NullMarked
package dev.narrowmul;

import org.jspecify.annotations.NullMarked;

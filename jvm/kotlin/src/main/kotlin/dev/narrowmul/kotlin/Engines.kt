package dev.narrowmul.kotlin

import dev.narrowmul.Compute
import dev.narrowmul.Engine
import dev.narrowmul.Matrix
import dev.narrowmul.Plan
import dev.narrowmul.Projection
import dev.narrowmul.Weight
import java.util.concurrent.Executor

/**
 * Builds an engine. The caller closes it.
 *
 * @param threads how many threads work on one call, the caller included; if null, one for each processor
 * @param compute the numerical mode, which no shape ever changes
 * @param executor runs the helpers of each call; if null, the engine starts threads of its own
 */
public fun Engine(threads: Int? = null, compute: Compute = Compute.FP32, executor: Executor? = null): Engine {
    val builder = Engine.builder().compute(compute)
    if (threads != null) builder.threads(threads)
    if (executor != null) builder.executor(executor)
    return builder.build()
}

/** How many threads work on one call, the caller included. */
public val Engine.threads: Int get() = threads()

/** The numerical mode. */
public val Engine.compute: Compute get() = compute()

/** Computes `x · weightᵀ + bias` on the shared engine, like [Engine.linear]. */
public fun linear(x: FloatArray, weight: Weight, bias: FloatArray? = null, out: FloatArray? = null): FloatArray =
    Engine.shared().linear(x, weight, bias = bias, out = out)

/**
 * Computes `x · weightᵀ + bias` for the rows of `k` values in [x].
 *
 * @param bias `n` values, added to every row
 * @param out receives `n` values for each row, and a warm call then allocates nothing; if null, a new array does
 * @return the array that holds the result
 */
public fun Engine.linear(
    x: FloatArray,
    weight: Weight,
    bias: FloatArray? = null,
    out: FloatArray? = null,
): FloatArray {
    require(out != null || weight.k > 0) { "with k = 0, x does not show how many rows there are; pass out" }
    val result = out ?: FloatArray(arraySize(x.size / weight.k() * weight.n()))
    linear(x, weight, bias, result)
    return result
}

/** Computes `x · weightᵀ + bias` between views of any type, offset and row stride. [out] may overlap [x]. */
public fun Engine.linear(x: Matrix, weight: Weight, bias: Matrix? = null, out: Matrix): Unit =
    linear(x, weight, bias, out)

/** Pairs a weight with its output, for `engine.linear(x, wq.into(q), wk.into(k), wv.into(v))`. */
public fun Weight.into(out: Matrix, bias: Matrix? = null): Projection = Projection(this, bias, out)

/** The route and threads that a call with this many [rows] would use, and why. */
public fun Engine.explain(weight: Weight, rows: Int = 1): Plan = explain(rows.toLong(), weight)

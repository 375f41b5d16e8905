package dev.narrowmul.kotlin

import dev.narrowmul.Compute
import dev.narrowmul.Engine
import dev.narrowmul.Matrix
import dev.narrowmul.Projection
import dev.narrowmul.Weight
import kotlinx.coroutines.CoroutineDispatcher
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.asExecutor
import kotlinx.coroutines.withContext

/**
 * An engine that does all its work on [dispatcher] and starts no thread of its own.
 *
 * A cancelled coroutine starts no product, and one that has started runs to its end. So when a call returns or
 * throws, nothing is still writing to its output.
 *
 * @param threads how many of the dispatcher's threads work on one call; if null, one for each processor
 */
public class CoroutineEngine(
    private val dispatcher: CoroutineDispatcher = Dispatchers.Default,
    threads: Int? = null,
    compute: Compute = Compute.FP32,
) : AutoCloseable {
    /** The same engine, for code that does not suspend. Its helpers run on the dispatcher too. */
    public val blocking: Engine = Engine(threads, compute, dispatcher.asExecutor())

    /** Computes `x · weightᵀ + bias` into [out], or into a new array, and returns that array. */
    public suspend fun linear(
        x: FloatArray,
        weight: Weight,
        bias: FloatArray? = null,
        out: FloatArray? = null,
    ): FloatArray = withContext(dispatcher) { blocking.linear(x, weight, bias = bias, out = out) }

    /** Computes `x · weightᵀ + bias` between views. Their memory must not be confined to a thread. */
    public suspend fun linear(x: Matrix, weight: Weight, bias: Matrix? = null, out: Matrix): Unit =
        withContext(dispatcher) { blocking.linear(x, weight, bias, out) }

    /** Applies several weights to one input, with one hand-off to the threads. */
    public suspend fun linear(x: Matrix, vararg projections: Projection): Unit =
        withContext(dispatcher) { blocking.linear(x, *projections) }

    /** Closes the engine and leaves the dispatcher running. */
    override fun close(): Unit = blocking.close()
}

package dev.narrowmul.examples

import kotlin.math.sqrt

// Plain loops with one index, which the JIT vectorizes. No result depends on a token's neighbours in the batch.

fun FloatArray.add(other: FloatArray) {
    for (i in indices) this[i] += other[i]
}

/** Normalizes each row of [x], whose width is that of [gain]. */
fun rmsNorm(x: FloatArray, gain: FloatArray, epsilon: Float, out: FloatArray) {
    for (start in x.indices step gain.size) {
        var squares = 0f
        for (i in start..<start + gain.size) squares += x[i] * x[i]
        val scale = 1 / sqrt(squares / gain.size + epsilon)
        for (i in gain.indices) out[start + i] = x[start + i] * scale * gain[i]
    }
}

fun swiglu(gate: FloatArray, up: FloatArray, out: FloatArray) {
    gate.exponentiate(gate.size, shift = 0f, scale = -1f, out)
    for (i in out.indices) out[i] = gate[i] / (1 + out[i]) * up[i]
}

/** Writes the numerators of the softmax of the first [count] values, and returns its denominator. */
fun FloatArray.softmaxNumerators(count: Int, scale: Float, out: FloatArray): Float {
    exponentiate(count, shift = this[indexOfMax(0, count)], scale, out)
    var total = 0f
    for (i in 0..<count) total += out[i]
    return total
}

/** The place of the first greatest of the [count] values at [offset]. */
fun FloatArray.indexOfMax(offset: Int, count: Int): Int {
    var best = 0
    var greatest = this[offset]
    for (i in 1..<count) {
        if (this[offset + i] > greatest) {
            best = i
            greatest = this[offset + i]
        }
    }
    return best
}

/** The rotary embedding of one position. GGUF files pair neighbours; transformers pairs the two halves of a head. */
class Rotation(position: Int, private val headSize: Int, base: Float, private val pairsNeighbours: Boolean) {
    private val angles = FloatArray(headSize / 2) {
        position * (1 / StrictMath.pow(base.toDouble(), 2.0 * it / headSize).toFloat())
    }
    private val cos = FloatArray(angles.size) { StrictMath.cos(angles[it].toDouble()).toFloat() }
    private val sin = FloatArray(angles.size) { StrictMath.sin(angles[it].toDouble()).toFloat() }

    fun apply(x: FloatArray, offset: Int, width: Int) {
        val (stride, partner) = if (pairsNeighbours) 2 to 1 else 1 to angles.size
        for (head in offset..<offset + width step headSize) {
            for (pair in angles.indices) {
                val i = head + pair * stride
                val first = x[i]
                val second = x[i + partner]
                x[i] = first * cos[pair] - second * sin[pair]
                x[i + partner] = second * cos[pair] + first * sin[pair]
            }
        }
    }
}

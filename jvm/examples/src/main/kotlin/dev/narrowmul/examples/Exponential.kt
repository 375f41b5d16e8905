package dev.narrowmul.examples

import jdk.incubator.vector.FloatVector
import jdk.incubator.vector.VectorOperators

private val FLOATS = FloatVector.SPECIES_PREFERRED

// The Taylor series of 2^f: term i is (f ln 2)^i / i!.
private const val C1 = 0.6931472f
private const val C2 = C1 * C1 / 2
private const val C3 = C2 * C1 / 3
private const val C4 = C3 * C1 / 4
private const val C5 = C4 * C1 / 5
private const val C6 = C5 * C1 / 6

/** Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits; 127 is the bias of an exponent. */
private const val ROUNDER = 12_582_912f + 127

// Beyond 2^±80, softmax and SiLU are flat in float32. Stopping there keeps slow subnormals out of later products.
private val LEAST = (ROUNDER - 80).toRawBits()
private val GREATEST = (ROUNDER + 80).toRawBits()

/**
 * Writes `exp((x - shift) * scale)` to [out] for the first [count] values `x`, to about one part in a million. It may
 * write on to the end of a vector.
 *
 * `Math.exp` is scalar, and the Vector API's `EXP` changes its last bits once the JIT has compiled it.
 */
fun FloatArray.exponentiate(count: Int, shift: Float, scale: Float, out: FloatArray) {
    val whole = FLOATS.loopBound(count + FLOATS.length() - 1)
    if (whole <= size) return powersOfTwo(this, whole, shift, scale / C1, out)
    copyOf(whole).also { powersOfTwo(it, whole, shift, scale / C1, it) }.copyInto(out, endIndex = count)
}

/** 2^t = 2^n * 2^f, for the whole number n nearest to t. The series is summed in pairs, for a short critical path. */
private fun powersOfTwo(values: FloatArray, count: Int, shift: Float, scale: Float, out: FloatArray) {
    for (vector in 0..<count / FLOATS.length()) {
        val at = vector * FLOATS.length()
        val t = FloatVector.fromArray(FLOATS, values, at).sub(shift).mul(scale)
        val rounded = t.add(ROUNDER)
        val f = t.sub(rounded.sub(ROUNDER))
        val square = f.mul(f)
        val low = f.mul(C3).add(C2).mul(square).add(f.mul(C1).add(1f))
        val high = f.mul(C5).add(C4).add(square.mul(C6))
        val exponent = rounded.reinterpretAsInts().max(LEAST).min(GREATEST).lanewise(VectorOperators.LSHL, 23)
        high.mul(square.mul(square)).add(low).mul(exponent.reinterpretAsFloats()).intoArray(out, at)
    }
}

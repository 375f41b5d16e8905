package dev.narrowmul.kotlin

import kotlin.random.Random

/** Small whole numbers: every format holds them, and their sums are exact in any order. */
fun wholeNumbers(count: Int, seed: Int): FloatArray {
    val random = Random(seed)
    return FloatArray(count) { random.nextInt(-7, 8).toFloat() }
}

/** `x · wᵀ + bias` by the definition. */
fun expectedProduct(x: FloatArray, w: FloatArray, k: Int, bias: FloatArray? = null): FloatArray {
    val n = w.size / k
    return FloatArray(x.size / k * n) { index ->
        val (row, column) = index / n to index % n
        (0..<k).sumOf { x[row * k + it].toDouble() * w[column * k + it] }.toFloat() + (bias?.get(column) ?: 0f)
    }
}

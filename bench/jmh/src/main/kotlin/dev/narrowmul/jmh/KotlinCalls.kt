@file:JvmName("KotlinCalls")

// The call sites as a Kotlin user writes them. JMH's annotation processor reads only Java, which calls these.

package dev.narrowmul.jmh

import dev.narrowmul.Engine
import dev.narrowmul.Matrix
import dev.narrowmul.Weight
import dev.narrowmul.kotlin.linear

fun arrays(engine: Engine, x: FloatArray, weight: Weight, y: FloatArray) {
    engine.linear(x, weight, out = y)
}

fun matrices(engine: Engine, x: Matrix, weight: Weight, y: Matrix) {
    engine.linear(x, weight, out = y)
}

package dev.narrowmul.kotlin

import dev.narrowmul.Compute
import dev.narrowmul.Engine
import dev.narrowmul.FloatType
import dev.narrowmul.Route
import org.junit.jupiter.api.Assertions.assertArrayEquals
import org.junit.jupiter.api.Assertions.assertEquals
import org.junit.jupiter.api.Assertions.assertSame
import org.junit.jupiter.api.AutoClose
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.assertThrows

class EnginesTest {
    private val values = wholeNumbers(40 * 8, seed = 1)
    private val x = wholeNumbers(3 * 8, seed = 2)
    private val bias = wholeNumbers(40, seed = 3)
    private val product = expectedProduct(x, values, k = 8)
    private val biasedProduct = expectedProduct(x, values, k = 8, bias)

    @AutoClose
    private val weight = values.pack(n = 40, k = 8, type = FloatType.BF16)

    @AutoClose
    private val engine = Engine(threads = 2)

    @Test
    fun `bias and out are each optional`() {
        assertArrayEquals(product, linear(x, weight))
        assertArrayEquals(biasedProduct, linear(x, weight, bias))
        val out = FloatArray(3 * 40)
        assertSame(out, engine.linear(x, weight, out = out))
        assertArrayEquals(product, out)
        assertSame(out, engine.linear(x, weight, bias = bias, out = out))
        assertArrayEquals(biasedProduct, out)
    }

    @Test
    fun `a wrong size is refused and leaves out untouched`() {
        val out = FloatArray(3 * 40 + 1) { 5f }
        assertThrows<IllegalArgumentException> { linear(x, weight, out = out) }
        assertThrows<IllegalArgumentException> { linear(x + 1f, weight, bias = bias) }
        assertArrayEquals(FloatArray(out.size) { 5f }, out)
    }

    @Test
    fun `with no inputs only out shows the rows`() = FloatArray(0).pack(n = 40, k = 0).use { empty ->
        assertThrows<IllegalArgumentException> { linear(FloatArray(0), empty, bias) }
        assertArrayEquals(bias + bias, linear(FloatArray(0), empty, bias, out = FloatArray(80)))
    }

    @Test
    fun `the factory passes on its arguments`() {
        assertEquals(2 to Compute.FP32, engine.threads to engine.compute)
        val closed = Engine(compute = Compute.INT8).use {
            assertEquals(Engine.shared().threads to Compute.INT8, it.threads to it.compute)
            it
        }
        assertThrows<IllegalStateException> { closed.linear(x, weight, bias = bias) }
        assertThrows<IllegalArgumentException> { Engine(threads = 0) }
    }

    @Test
    fun `writes a narrow output`() {
        val out = ShortArray(3 * 40)
        engine.linear(x.asMatrix(3, 8), weight, bias.asMatrix(1, 40), out = out.asMatrix(3, 40, FloatType.F16))
        assertArrayEquals(biasedProduct, out.decode(FloatType.F16))
    }

    @Test
    fun `projections write side by side in one array`() {
        val out = FloatArray(3 * 80)
        val left = out.asMatrix(3, 40, rowStride = 80)
        val right = out.asMatrix(3, 40, offset = 40, rowStride = 80)
        engine.linear(x.asMatrix(3, 8), weight.into(left), weight.into(right, bias = bias.asMatrix(1, 40)))
        val expected = FloatArray(out.size) { (if (it % 80 < 40) product else biasedProduct)[it / 80 * 40 + it % 40] }
        assertArrayEquals(expected, out)
    }

    @Test
    fun `explain takes one row unless told`() = FloatArray(512 * 512).pack(n = 512, k = 512).use { wide ->
        assertEquals(Route.GEMV, engine.explain(wide).route)
        assertEquals(Route.GEMM, engine.explain(wide, rows = 512).route)
    }
}

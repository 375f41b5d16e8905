package dev.narrowmul.kotlin

import dev.narrowmul.FloatType
import dev.narrowmul.Format
import dev.narrowmul.Layout
import dev.narrowmul.ZeroPoints
import org.junit.jupiter.api.Assertions.assertArrayEquals
import org.junit.jupiter.api.Assertions.assertEquals
import org.junit.jupiter.api.Assertions.assertNull
import org.junit.jupiter.api.Assertions.assertTrue
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.assertThrows
import org.junit.jupiter.params.ParameterizedTest
import org.junit.jupiter.params.provider.EnumSource
import java.lang.foreign.MemorySegment
import java.nio.ByteBuffer

class WeightsTest {
    private val values = wholeNumbers(3 * 32, seed = 1)

    @ParameterizedTest
    @EnumSource
    fun `packs in each type and layout`(type: FloatType) {
        val transposed = FloatArray(values.size) { values[it % 3 * 32 + it / 3] }
        for ((stored, layout) in listOf(values to Layout.NK, transposed to Layout.KN)) {
            stored.pack(n = 3, k = 32, type = type, layout = layout).use { weight ->
                assertEquals(Triple(3, 32, Format.of(type)), Triple(weight.n, weight.k, weight.format))
                assertTrue(weight.byteSize >= values.size * type.bytes())
                assertArrayEquals(values, weight.toFloats())
            }
        }
    }

    @Test
    fun `use closes the weight`() {
        val weight = values.pack(n = 3, k = 32).use { it }
        assertThrows<IllegalStateException> { weight[0] }
    }

    @Test
    fun `a wrong size is refused`() {
        assertThrows<IllegalArgumentException> { values.pack(n = 2, k = 32) }
        assertThrows<IllegalArgumentException> { values.pack(n = 2, k = 32, type = FloatType.BF16) }
    }

    @Test
    fun `indexing decodes rows`() = values.pack(n = 3, k = 32).use { weight ->
        assertArrayEquals(values.sliceArray(32..<64), weight[1])
        assertArrayEquals(values.sliceArray(64..<96) + values.sliceArray(0..<32), weight[intArrayOf(2, 0)])
    }

    @Test
    fun `every container gives the same matrix`() {
        val bytes = byteArrayOf(0x00, 0x3C, 0x00, 0xC0.toByte())
        val views = listOf(
            shortArrayOf(0x3C00, 0xC000.toShort()).asMatrix(1, 2, FloatType.F16),
            bytes.asMatrix(1, 2, FloatType.F16),
            ByteBuffer.wrap(bytes).asMatrix(1, 2, FloatType.F16),
            MemorySegment.ofArray(bytes).asMatrix(1, 2, FloatType.F16),
            floatArrayOf(9f, 1f, -2f, 9f).asMatrix(1, 2, offset = 1),
            floatArrayOf(9f, 9f, 9f, 9f, 1f, -2f).asMatrix(2, 3)[1..1, 1..2],
        )
        for (view in views) view.pack().use { assertArrayEquals(floatArrayOf(1f, -2f), it.toFloats()) }
    }

    @Test
    fun `an empty range gives an empty view`() {
        assertEquals(0, values.asMatrix(3, 32)[2..<2].rows)
    }

    @Test
    fun `FP8 values take their scales`() {
        val fp8 = values.encode(FloatType.F8_E4M3).asMatrix(3, 32, FloatType.F8_E4M3)
        val scales = floatArrayOf(0.5f, 2f, 4f)
        fp8.pack(scales.asMatrix(3, 1), blockRows = 1, blockColumns = 32).use { weight ->
            assertArrayEquals(FloatArray(96) { values[it] * scales[it / 32] }, weight.toFloats())
        }
    }

    @Test
    fun `quantize passes on each choice`() {
        val matrix = values.asMatrix(3, 32)
        matrix.quantize().use {
            assertEquals(Format.NBITS4 to 32, it.format to it.blockSize())
            assertNull(it.toNBits().zeroPoints)
        }
        matrix.quantize(bits = 8, blockSize = 16, symmetric = false).use {
            assertEquals(Format.NBITS8 to 16, it.format to it.blockSize())
            assertTrue(it.toNBits().zeroPoints is ZeroPoints.Packed)
            assertArrayEquals(values, it.toFloats(), 14f / 255)
        }
        val levels = FloatArray(32) { it % 4 - 1.5f }
        levels.asMatrix(1, 32).quantize(bits = 2, zeroPoint = 1.5f).use { assertArrayEquals(levels, it.toFloats()) }
    }

    @Test
    fun `MatMulNBits codes take scales and then new scales`() {
        val codes = MemorySegment.ofArray(ByteArray(8) { 0xA7.toByte() })
        codes.packNBits(n = 1, k = 16, scales = floatArrayOf(2f).asMatrix(1, 1), blockSize = 16).use { weight ->
            assertArrayEquals(FloatArray(16) { if (it % 2 == 0) -2f else 4f }, weight.toFloats())
            weight.withScales(floatArrayOf(3f).asMatrix(1, 1)).use { rescaled ->
                assertArrayEquals(FloatArray(16) { if (it % 2 == 0) -3f else 6f }, rescaled.toFloats())
            }
        }
    }

    @Test
    fun `a Q8_0 block is its scale times its codes`() {
        val half = byteArrayOf(0x00, 0x38)
        (half + ByteArray(32) { it.toByte() }).packGguf(Format.Q8_0, n = 1, k = 32).use { weight ->
            assertArrayEquals(FloatArray(32) { it / 2f }, weight.toFloats())
        }
    }

    @Test
    fun `codecs round to nearest even and decode exactly`() {
        val bytes = floatArrayOf(1f, 257f, 259f).encode(FloatType.BF16)
        assertEquals("803f80438243", bytes.toHexString())
        assertArrayEquals(floatArrayOf(1f, 256f, 260f), bytes.decode(FloatType.BF16))
        assertArrayEquals(floatArrayOf(1f), shortArrayOf(0x3C00).decode(FloatType.F16))
        assertThrows<IllegalArgumentException> { shortArrayOf(0, 0).decode(FloatType.F32) }
        assertThrows<IllegalArgumentException> { ByteArray(3).decode(FloatType.F16) }
    }
}

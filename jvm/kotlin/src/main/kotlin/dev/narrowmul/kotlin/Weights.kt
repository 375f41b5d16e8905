package dev.narrowmul.kotlin

import dev.narrowmul.FloatType
import dev.narrowmul.Format
import dev.narrowmul.Layout
import dev.narrowmul.Matrix
import dev.narrowmul.NBits
import dev.narrowmul.Quantization
import dev.narrowmul.Weight
import dev.narrowmul.ZeroPoints
import java.lang.foreign.MemorySegment

/** The number of outputs. */
public val Weight.n: Int get() = n().toInt()

/** The number of inputs. */
public val Weight.k: Int get() = k().toInt()

/** How the values are stored. */
public val Weight.format: Format get() = format()

/** The bytes that the packed weight takes, off the heap. */
public val Weight.byteSize: Long get() = byteSize()

/** Decodes one [row] of `k` values, as an embedding look-up does. */
public operator fun Weight.get(row: Int): FloatArray = rows(row.toLong())

/** Decodes the [rows] with these indices, one after another. */
public operator fun Weight.get(rows: IntArray): FloatArray = rows(*LongArray(rows.size) { rows[it].toLong() })

/**
 * Packs these values as a weight with [n] outputs and [k] inputs. The caller closes it.
 *
 * @param type what to store; anything narrower than F32 rounds the values to nearest even
 * @param layout whether the array holds `n` rows of `k` values, or `k` rows of `n`
 */
public fun FloatArray.pack(n: Int, k: Int, type: FloatType = FloatType.F32, layout: Layout = Layout.NK): Weight {
    val stored = if (layout == Layout.NK) asMatrix(n, k) else asMatrix(k, n)
    if (type == FloatType.F32) return stored.pack(layout)
    return Matrix.of(encode(type), type, stored.rows, stored.columns).pack(layout)
}

/** Packs these values, in their own type and with no loss. The caller closes the weight. */
public fun Matrix.pack(layout: Layout = Layout.NK): Weight = Weight.pack(this, layout)

/**
 * Packs FP8 values with [scales], one for each block of [blockRows] outputs by [blockColumns] inputs. A block of
 * `n` by `k` gives one scale for the tensor, and a block of 1 by `k` gives one for each row.
 */
public fun Matrix.pack(scales: Matrix, blockRows: Int, blockColumns: Int, layout: Layout = Layout.NK): Weight =
    Weight.pack(this, layout, scales, blockRows.toLong(), blockColumns.toLong())

/** Rounds these `[n, k]` values to codes of 2, 4 or 8 [bits], with a scale for each [blockSize] values of a row. */
public fun Matrix.quantize(bits: Int = 4, blockSize: Int = 32, symmetric: Boolean = true): Weight = Weight.quantize(
    this,
    if (symmetric) Quantization.symmetric(bits, blockSize) else Quantization.asymmetric(bits, blockSize),
)

/** Rounds these `[n, k]` values to codes around one fixed [zeroPoint], which may be fractional, such as 1.5. */
public fun Matrix.quantize(bits: Int = 4, blockSize: Int = 32, zeroPoint: Float): Weight =
    Weight.quantize(this, Quantization.atZeroPoint(bits, blockSize, zeroPoint))

/** Packs the bytes of a GGUF tensor with [n] rows of [k] values. */
public fun MemorySegment.packGguf(format: Format, n: Int, k: Int): Weight =
    Weight.fromGguf(this, format, n.toLong(), k.toLong())

/** Packs the bytes of a GGUF tensor with [n] rows of [k] values. */
public fun ByteArray.packGguf(format: Format, n: Int, k: Int): Weight =
    MemorySegment.ofArray(this).packGguf(format, n, k)

/**
 * Packs these codes with the meaning of ONNX MatMulNBits: `w = (code - zeroPoint) * scale`.
 *
 * @param scales `[n, blocks]`, in F32 or F16
 * @param zeroPoints if null, `2^(bits - 1)`
 * @param groupIndex the block of each input (`g_idx`); if null, inputs lie in block order
 */
public fun MemorySegment.packNBits(
    n: Int,
    k: Int,
    scales: Matrix,
    bits: Int = 4,
    blockSize: Int = 32,
    zeroPoints: ZeroPoints? = null,
    groupIndex: IntArray? = null,
): Weight = Weight.fromNBits(NBits(n.toLong(), k.toLong(), bits, blockSize, this, scales, zeroPoints, groupIndex))

/** A weight that shares these packed codes, with new [scales] and the default zero point. */
public fun Weight.withScales(scales: Matrix): Weight = withScales(scales, null)

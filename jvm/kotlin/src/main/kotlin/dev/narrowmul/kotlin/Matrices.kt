package dev.narrowmul.kotlin

import dev.narrowmul.FloatType
import dev.narrowmul.Matrix
import java.lang.foreign.MemorySegment
import java.nio.ByteBuffer

/** Views the whole array as [rows] by [columns] values, without a copy. The sizes must match exactly. */
public fun FloatArray.asMatrix(rows: Int, columns: Int): Matrix = Matrix.of(this, rows.toLong(), columns.toLong())

/** Views a part of the array, without a copy. Row `i` starts at index `offset + i * rowStride`. */
public fun FloatArray.asMatrix(rows: Int, columns: Int, offset: Int = 0, rowStride: Int = columns): Matrix =
    Matrix.of(this, offset, rows.toLong(), columns.toLong(), rowStride.toLong())

/** Views the bits of FP16 or BF16 values as [rows] by [columns] values, without a copy. */
public fun ShortArray.asMatrix(rows: Int, columns: Int, type: FloatType): Matrix =
    Matrix.of(this, type, rows.toLong(), columns.toLong())

/** Views little-endian values of any [type] as [rows] by [columns] values, without a copy. */
public fun ByteArray.asMatrix(rows: Int, columns: Int, type: FloatType): Matrix =
    Matrix.of(this, type, rows.toLong(), columns.toLong())

/** Views the buffer's remaining bytes, little-endian, as [rows] by [columns] values, without a copy. */
public fun ByteBuffer.asMatrix(rows: Int, columns: Int, type: FloatType = FloatType.F32): Matrix =
    Matrix.of(this, type, rows.toLong(), columns.toLong())

/** Views the segment, little-endian, as [rows] by [columns] values, without a copy. */
public fun MemorySegment.asMatrix(rows: Int, columns: Int, type: FloatType = FloatType.F32): Matrix =
    Matrix.of(this, type, rows.toLong(), columns.toLong())

/** A view of some [rows], as in `x[2..<5]`. */
public operator fun Matrix.get(rows: IntRange): Matrix = rowRange(rows.first.toLong(), rows.length)

/** A view of some [rows] and [columns], as in `x[0..<2, 64..<128]`. */
public operator fun Matrix.get(rows: IntRange, columns: IntRange): Matrix =
    this[rows].columnRange(columns.first.toLong(), columns.length)

private val IntRange.length: Long get() = if (isEmpty()) 0 else last.toLong() - first + 1

package dev.narrowmul.examples

import jdk.incubator.vector.FloatVector
import kotlin.math.sqrt

/** The keys and values of one conversation in one layer, and grouped-query attention over them. */
class Attention(private val heads: Int, private val keyHeads: Int, private val headSize: Int, capacity: Int) {
    private val keys = Array(keyHeads) { Strips(rows = headSize, columns = capacity) }
    private val values = Array(keyHeads) { Strips(rows = capacity, columns = headSize) }
    private val scores = FloatArray(wholeStrips(capacity))
    private val shares = FloatArray(scores.size)
    private val mixed = FloatArray(wholeStrips(headSize))

    fun remember(position: Int, k: FloatArray, v: FloatArray, offset: Int) {
        for (head in 0..<keyHeads) {
            for (i in 0..<headSize) {
                keys[head][i, position] = k[offset + head * headSize + i]
                values[head][position, i] = v[offset + head * headSize + i]
            }
        }
    }

    /** Attends from the queries at [offset] to the positions up to [position], and writes at the same offset. */
    fun attend(position: Int, q: FloatArray, offset: Int, out: FloatArray) {
        val count = position + 1
        for (head in 0..<heads) {
            val at = offset + head * headSize
            val keyHead = head / (heads / keyHeads)
            keys[keyHead].mixRows(q, at, rowCount = headSize, columnCount = count, out = scores)
            val total = scores.softmaxNumerators(count, scale = 1 / sqrt(headSize.toFloat()), out = shares)
            values[keyHead].mixRows(shares, 0, rowCount = count, columnCount = headSize, out = mixed)
            for (i in 0..<headSize) mixed[i] /= total
            mixed.copyInto(out, at, 0, headSize)
        }
    }
}

private val FLOATS = FloatVector.SPECIES_PREFERRED
private val LANES = FLOATS.length()
private val STRIP = 4 * LANES

private fun wholeStrips(columns: Int) = Math.ceilDiv(columns, STRIP) * STRIP

/** A matrix in strips of four vectors. Each column sums in its own lane, so the vector width changes no result. */
private class Strips(private val rows: Int, columns: Int) {
    private val data = FloatArray(rows * wholeStrips(columns))

    operator fun set(row: Int, column: Int, value: Float) {
        data[(column / STRIP * rows + row) * STRIP + column % STRIP] = value
    }

    /** Sets `out[column]` to the sum of `factors[offset + row] * this[row, column]`. */
    fun mixRows(factors: FloatArray, offset: Int, rowCount: Int, columnCount: Int, out: FloatArray) {
        for (strip in 0..<Math.ceilDiv(columnCount, STRIP)) mixStrip(factors, offset, rowCount, strip * STRIP, out)
    }

    private fun mixStrip(factors: FloatArray, offset: Int, rowCount: Int, column: Int, out: FloatArray) {
        var a = FloatVector.zero(FLOATS)
        var b = a
        var c = a
        var d = a
        for (row in 0..<rowCount) {
            val factor = FloatVector.broadcast(FLOATS, factors[offset + row])
            val at = column * rows + row * STRIP
            a = a.add(factor.mul(FloatVector.fromArray(FLOATS, data, at)))
            b = b.add(factor.mul(FloatVector.fromArray(FLOATS, data, at + LANES)))
            c = c.add(factor.mul(FloatVector.fromArray(FLOATS, data, at + 2 * LANES)))
            d = d.add(factor.mul(FloatVector.fromArray(FLOATS, data, at + 3 * LANES)))
        }
        a.intoArray(out, column)
        b.intoArray(out, column + LANES)
        c.intoArray(out, column + 2 * LANES)
        d.intoArray(out, column + 3 * LANES)
    }
}

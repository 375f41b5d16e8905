package dev.narrowmul.kotlin

import dev.narrowmul.FloatType
import java.lang.foreign.MemorySegment

/** Rounds each value to the nearest of [type], ties to even, and returns the little-endian bytes. */
public fun FloatArray.encode(type: FloatType): ByteArray = ByteArray(arraySize(size.toLong() * type.bytes())).also {
    type.encode(MemorySegment.ofArray(this), MemorySegment.ofArray(it))
}

/** Decodes little-endian values of [type], exactly. */
public fun ByteArray.decode(type: FloatType): FloatArray =
    FloatArray(size / type.bytes()).also { type.decode(MemorySegment.ofArray(this), MemorySegment.ofArray(it)) }

/** Decodes the bits of FP16 or BF16 values, exactly. */
public fun ShortArray.decode(type: FloatType): FloatArray {
    require(type.bytes() == Short.SIZE_BYTES) { "a ShortArray holds F16 or BF16 values, not $type" }
    return FloatArray(size).also { type.decode(MemorySegment.ofArray(this), MemorySegment.ofArray(it)) }
}

internal fun arraySize(count: Long): Int {
    require(count <= Int.MAX_VALUE) { "the result has $count elements, too many for an array: use a MemorySegment" }
    return count.toInt()
}

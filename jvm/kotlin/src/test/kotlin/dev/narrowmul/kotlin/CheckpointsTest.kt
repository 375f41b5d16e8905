package dev.narrowmul.kotlin

import dev.narrowmul.Layout
import org.junit.jupiter.api.Assertions.assertArrayEquals
import org.junit.jupiter.api.Assertions.assertEquals
import org.junit.jupiter.api.Assertions.assertFalse
import org.junit.jupiter.api.Assertions.assertTrue
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.assertThrows
import org.junit.jupiter.api.io.TempDir
import java.nio.ByteBuffer
import java.nio.ByteOrder
import java.nio.file.Path
import kotlin.io.path.writeBytes

class CheckpointsTest {
    @TempDir
    lateinit var folder: Path

    /** The values 0 to 13, as a 2 by 3 matrix and then two experts of 2 by 2. */
    private fun safetensors(): Path {
        val header = """
            {"__metadata__": {"format": "pt"},
             "w": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]},
             "experts": {"dtype": "F32", "shape": [2, 2, 2], "data_offsets": [24, 56]}}
        """.trimIndent().toByteArray()
        val file = ByteBuffer.allocate(8 + header.size + 56).order(ByteOrder.LITTLE_ENDIAN)
        file.putLong(header.size.toLong()).put(header)
        repeat(14) { file.putFloat(it.toFloat()) }
        return folder.resolve("model.safetensors").apply { writeBytes(file.array()) }
    }

    @Test
    fun `lists what the file holds`() = Checkpoint(safetensors()).use { model ->
        assertEquals(listOf("w", "experts"), model.tensors.keys.toList())
        assertTrue("w" in model.matrices)
        assertEquals("pt", model.metadata["format"])
        assertTrue("w" in model)
        assertFalse("v" in model)
    }

    @Test
    fun `indexing packs a matrix or an expert`(): Unit = Checkpoint(safetensors().toString()).use { model ->
        model["w"].use { assertArrayEquals(floatArrayOf(3f, 4f, 5f), it[1]) }
        model["w", Layout.KN].use { assertArrayEquals(floatArrayOf(1f, 4f), it[1]) }
        model["experts", 1].use { assertArrayEquals(floatArrayOf(10f, 11f, 12f, 13f), it.toFloats()) }
        assertThrows<NoSuchElementException> { model["v"] }
    }
}

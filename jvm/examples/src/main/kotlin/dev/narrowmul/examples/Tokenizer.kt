package dev.narrowmul.examples

import com.fasterxml.jackson.databind.ObjectMapper
import com.knuddels.jtokkit.Encodings
import com.knuddels.jtokkit.api.GptBytePairEncodingParams
import dev.narrowmul.io.Checkpoint
import dev.narrowmul.kotlin.metadata
import java.nio.file.Path
import java.util.regex.Pattern

/** SmolLM2's byte-pair tokenizer and chat format. JTokkit does the merging, over the model's own vocabulary. */
class Tokenizer(vocabulary: Map<String, Int>) {
    private val bytes = vocabulary.entries.associate { (token, id) ->
        id to ByteArray(token.length) { BYTE_OF_CHARACTER.getValue(token[it]) }
    }
    private val missingBytes = BYTE_OF_CHARACTER.filterKeys { "$it" !in vocabulary }.values.toSet()
    private val encoding = Encodings.newLazyEncodingRegistry()
        .registerGptBytePairEncoding(
            GptBytePairEncodingParams("model", WORDS, bytes.entries.associate { it.value to it.key }, emptyMap()),
        ).getEncoding("model")
        .get()
    private val startOfTurn = vocabulary.getValue("<|im_start|>")
    val endOfTurn = vocabulary.getValue("<|im_end|>")

    /** One turn of the user, and the start of the answer. Markers in [question] stay text. */
    fun chat(question: String): List<Int> = listOf(startOfTurn) + encode("user\n$question") + endOfTurn +
        encode("\n") + startOfTurn + encode("assistant\n")

    fun decode(tokens: List<Int>): String =
        tokens.filter { it != endOfTurn }.flatMap { bytes.getValue(it).asList() }.toByteArray().decodeToString()

    private fun encode(text: String): List<Int> {
        val unknown = text.encodeToByteArray().firstOrNull { it in missingBytes }
        require(unknown == null) {
            "the prompt holds the byte 0x%02x, for which the model has no token".format(unknown)
        }
        return encoding.encodeOrdinary(text).boxed()
    }

    companion object {
        fun fromGguf(model: Checkpoint): Tokenizer {
            require(model.metadata["tokenizer.ggml.pre"] == "smollm") { NOT_SMOLLM }
            val tokens = model.metadata.getValue("tokenizer.ggml.tokens") as List<*>
            return Tokenizer(tokens.withIndex().associate { (id, token) -> token as String to id })
        }

        fun fromJson(file: Path): Tokenizer {
            val json = ObjectMapper().readTree(file.toFile())
            require(json.path("pre_tokenizer").findValuesAsText("type").containsAll(listOf("Digits", "ByteLevel"))) {
                NOT_SMOLLM
            }
            return Tokenizer(json.at("/model/vocab").properties().associate { (token, id) -> token to id.asInt() })
        }

        private const val NOT_SMOLLM = "this example knows the tokenizer of SmolLM only"

        /** GPT-2's words, with each digit on its own. */
        private val WORDS = Pattern.compile(
            """'(?:[stmd]|re|ve|ll)| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+""",
            Pattern.UNICODE_CHARACTER_CLASS,
        )

        /** A vocabulary spells a visible Latin-1 byte as itself, and numbers the other bytes from U+0100. */
        private val BYTE_OF_CHARACTER = buildMap {
            val (visible, other) = (0..255).partition { it in 33..126 || (it >= 161 && it != 173) }
            visible.forEach { put(Char(it), it.toByte()) }
            other.forEachIndexed { i, byte -> put(Char(256 + i), byte.toByte()) }
        }
    }
}

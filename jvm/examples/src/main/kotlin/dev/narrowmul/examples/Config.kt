package dev.narrowmul.examples

import com.fasterxml.jackson.databind.ObjectMapper
import dev.narrowmul.io.Checkpoint
import dev.narrowmul.kotlin.contains
import dev.narrowmul.kotlin.metadata
import java.nio.file.Path

/** What a Llama model's weights do not tell about it. GGUF holds this; safetensors has it in `config.json`. */
class Config(
    val isGguf: Boolean,
    val layers: Int,
    val heads: Int,
    val context: Int,
    val normEpsilon: Float,
    val ropeBase: Float,
) {
    companion object {
        fun fromGguf(model: Checkpoint): Config {
            val metadata = model.metadata
            fun number(key: String) = requireNotNull(metadata["llama.$key"] as? Number) { "llama.$key is missing" }
            require(metadata["general.architecture"] == "llama") { NOT_LLAMA }
            require((metadata["llama.rope.scaling.type"] ?: "none") == "none" && "rope_freqs.weight" !in model) {
                SCALED_ROPE
            }
            return Config(
                isGguf = true,
                layers = number("block_count").toInt(),
                heads = number("attention.head_count").toInt(),
                context = number("context_length").toInt(),
                normEpsilon = number("attention.layer_norm_rms_epsilon").toFloat(),
                ropeBase = (metadata["llama.rope.freq_base"] as? Number ?: DEFAULT_ROPE_BASE).toFloat(),
            )
        }

        fun fromJson(file: Path): Config {
            val json = ObjectMapper().readTree(file.toFile())
            require(json.path("model_type").asText() == "llama") { NOT_LLAMA }
            require(!json.hasNonNull("rope_scaling") && json.findValuesAsText("rope_type").all { it == "default" }) {
                SCALED_ROPE
            }
            return Config(
                isGguf = false,
                layers = json.required("num_hidden_layers").asInt(),
                heads = json.required("num_attention_heads").asInt(),
                context = json.required("max_position_embeddings").asInt(),
                normEpsilon = json.required("rms_norm_eps").floatValue(),
                // Since version 5, transformers saves this inside "rope_parameters".
                ropeBase = json.findPath("rope_theta").asDouble(DEFAULT_ROPE_BASE).toFloat(),
            )
        }

        private const val DEFAULT_ROPE_BASE = 10_000.0
        private const val NOT_LLAMA = "this example runs the Llama architecture only"
        private const val SCALED_ROPE = "this example does not implement RoPE scaling"
    }
}

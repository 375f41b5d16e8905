package dev.narrowmul.examples

import dev.narrowmul.Engine
import dev.narrowmul.io.Checkpoint
import dev.narrowmul.kotlin.asMatrix
import dev.narrowmul.kotlin.contains
import dev.narrowmul.kotlin.get
import dev.narrowmul.kotlin.into
import dev.narrowmul.kotlin.k
import dev.narrowmul.kotlin.linear
import dev.narrowmul.kotlin.n
import dev.narrowmul.kotlin.tensors

/** One text in progress: its [tokens], and the keys and values of the first [seen] of them. */
class Conversation(val tokens: MutableList<Int>, val memory: List<Attention>) {
    var seen = 0
}

/** A Llama model. Narrowmul does every product with a weight, and the rest works on one token at a time. */
class Llama(private val model: Checkpoint, private val config: Config) : AutoCloseable {
    private fun name(gguf: String, safetensors: String) = "${if (config.isGguf) gguf else safetensors}.weight"

    private inner class Layer(private val index: Int) {
        private fun part(gguf: String, safetensors: String) =
            name("blk.$index.$gguf", "model.layers.$index.$safetensors")

        val attentionNorm = model.floats(part("attn_norm", "input_layernorm"))
        val query = model[part("attn_q", "self_attn.q_proj")]
        val key = model[part("attn_k", "self_attn.k_proj")]
        val value = model[part("attn_v", "self_attn.v_proj")]
        val output = model[part("attn_output", "self_attn.o_proj")]
        val mlpNorm = model.floats(part("ffn_norm", "post_attention_layernorm"))
        val gate = model[part("ffn_gate", "mlp.gate_proj")]
        val up = model[part("ffn_up", "mlp.up_proj")]
        val down = model[part("ffn_down", "mlp.down_proj")]
        val weights = listOf(query, key, value, output, gate, up, down)
    }

    init {
        require(model.tensors.keys.none { it.endsWith(".bias") }) { "this example does not implement biases" }
    }

    private val layers = List(config.layers, ::Layer)
    private val embedding = model[name("token_embd", "model.embed_tokens")]
    private val finalNorm = model.floats(name("output_norm", "model.norm"))

    // A tied matrix is packed once, and serves both the look-up of rows and the logits.
    private val head = name("output", "lm_head").let { if (it in model) model[it] else embedding }

    private val width = embedding.k
    private val queryWidth = layers[0].query.n
    private val keyWidth = layers[0].key.n
    private val mlpWidth = layers[0].gate.n
    private val headSize = queryWidth / config.heads

    val weights = (layers.flatMap { it.weights } + embedding + head).distinct()

    fun start(prompt: List<Int>, newTokens: Int): Conversation {
        require(newTokens <= config.context - prompt.size) {
            "${prompt.size} prompt tokens and $newTokens new ones are past the context of ${config.context}"
        }
        val memory = layers.map { Attention(config.heads, keyWidth / headSize, headSize, prompt.size + newTokens) }
        return Conversation(prompt.toMutableList(), memory)
    }

    /** Runs the unseen tokens of all the conversations as one batch, and appends the likeliest next token to each. */
    fun step(engine: Engine, batch: List<Conversation>) {
        val rows = batch.flatMap { text -> (text.seen..<text.tokens.size).map { position -> text to position } }
        val rotations = rows.map { (_, position) -> Rotation(position, headSize, config.ropeBase, config.isGguf) }
        val m = rows.size
        val x = embedding[rows.map { (text, position) -> text.tokens[position] }.toIntArray()]
        val (normed, update) = List(2) { FloatArray(m * width) }
        val (q, attended) = List(2) { FloatArray(m * queryWidth) }
        val (k, v) = List(2) { FloatArray(m * keyWidth) }
        val (gate, up, hidden) = List(3) { FloatArray(m * mlpWidth) }
        fun FloatArray.view() = asMatrix(m, size / m)

        for ((index, layer) in layers.withIndex()) {
            rmsNorm(x, layer.attentionNorm, config.normEpsilon, out = normed)
            engine.linear(
                normed.view(),
                layer.query.into(q.view()),
                layer.key.into(k.view()),
                layer.value.into(v.view()),
            )
            rows.forEachIndexed { row, (text, position) ->
                rotations[row].apply(q, row * queryWidth, queryWidth)
                rotations[row].apply(k, row * keyWidth, keyWidth)
                text.memory[index].remember(position, k, v, row * keyWidth)
                text.memory[index].attend(position, q, row * queryWidth, out = attended)
            }
            x.add(engine.linear(attended, layer.output, out = update))

            rmsNorm(x, layer.mlpNorm, config.normEpsilon, out = normed)
            engine.linear(normed.view(), layer.gate.into(gate.view()), layer.up.into(up.view()))
            swiglu(gate, up, out = hidden)
            x.add(engine.linear(hidden, layer.down, out = update))
        }

        val last = FloatArray(batch.size * width)
        var end = 0
        batch.forEachIndexed { i, text ->
            end += (text.tokens.size - text.seen) * width
            x.copyInto(last, i * width, end - width, end)
            text.seen = text.tokens.size
        }
        rmsNorm(last, finalNorm, config.normEpsilon, out = last)
        val logits = engine.linear(last, head)
        batch.forEachIndexed { i, text -> text.tokens += logits.indexOfMax(i * head.n, head.n) }
    }

    override fun close() = weights.forEach { it.close() }
}

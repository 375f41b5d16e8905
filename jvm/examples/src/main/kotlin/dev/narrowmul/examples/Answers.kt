package dev.narrowmul.examples

import dev.narrowmul.Engine
import kotlin.time.DurationUnit
import kotlin.time.measureTime

/** The greedy continuations of some prompts, and the speed of each phase. */
class Answers(val tokens: List<List<Int>>, val promptTokensPerSecond: Double, val generatedTokensPerSecond: Double)

/** Continues [batchSize] prompts at a time, each until [stopToken] or for [newTokens] tokens. */
fun Llama.generate(engine: Engine, prompts: List<List<Int>>, batchSize: Int, newTokens: Int, stopToken: Int?): Answers {
    val reading = Speed()
    val writing = Speed()
    val tokens = prompts.chunked(batchSize).flatMap { chunk ->
        val texts = chunk.map { start(it, newTokens) }
        reading.measure(chunk.sumOf { it.size }) { step(engine, texts) }
        repeat(newTokens - 1) {
            val unfinished = texts.filter { it.tokens.last() != stopToken }
            if (unfinished.isNotEmpty()) writing.measure(unfinished.size) { step(engine, unfinished) }
        }
        texts.zip(chunk) { text, prompt -> text.tokens.drop(prompt.size) }
    }
    return Answers(tokens, reading.tokensPerSecond, writing.tokensPerSecond)
}

private class Speed {
    private var tokens = 0
    private var seconds = 0.0
    val tokensPerSecond get() = if (tokens == 0) 0.0 else tokens / seconds

    fun measure(count: Int, work: () -> Unit) {
        seconds += measureTime(work).toDouble(DurationUnit.SECONDS)
        tokens += count
    }
}

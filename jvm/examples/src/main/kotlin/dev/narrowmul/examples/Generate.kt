package dev.narrowmul.examples

import com.fasterxml.jackson.databind.ObjectMapper
import dev.narrowmul.Compute
import dev.narrowmul.kotlin.Checkpoint
import dev.narrowmul.kotlin.Engine
import dev.narrowmul.kotlin.metadata
import picocli.CommandLine
import picocli.CommandLine.Command
import picocli.CommandLine.Option
import picocli.CommandLine.Parameters
import java.nio.file.Path
import kotlin.io.path.exists
import kotlin.io.path.isDirectory
import kotlin.system.exitProcess

@Command(name = "generate", description = ["Answers prompts with a SmolLM2 model."], showDefaultValues = true)
class Generate : Runnable {
    @Parameters(index = "0", paramLabel = "MODEL", description = ["A GGUF file, or a Hugging Face folder."])
    lateinit var path: Path

    @Parameters(index = "1..*", paramLabel = "PROMPT", description = ["If none: each line of the input, in turn."])
    var prompts: List<String>? = null

    @Option(names = ["--tokens"], description = ["The most new tokens for each prompt."])
    var newTokens = 128

    @Option(names = ["--batch"], split = ",", description = ["Prompts at a time; one run for each size."])
    var batchSizes = intArrayOf(32)

    @Option(names = ["--compute"], description = ["fp32 or int8."])
    var compute = Compute.FP32

    @Option(names = ["--threads"], description = ["By default, one for each processor."])
    var threads: Int? = null

    @Option(names = ["--ignore-end"], description = ["Go on past the end of an answer, for timing."])
    var ignoreEnd = false

    @Option(names = ["--json"], description = ["Print a line of JSON for each run, with the token ids."])
    var json = false

    @Option(names = ["-h", "--help"], usageHelp = true, description = ["Print this help."])
    var help = false

    override fun run() {
        require(newTokens > 0 && batchSizes.all { it > 0 }) { "--tokens and --batch must be at least 1" }
        require(path.exists()) { "$path does not exist" }
        val (tokenizer, llama) = load()
        val stopToken = tokenizer.endOfTurn.takeUnless { ignoreEnd }
        llama.use {
            Engine(threads, compute).use { engine ->
                engine.warmUp(*llama.weights.toTypedArray())
                for (questions in prompts?.let { sequenceOf(it) } ?: generateSequence(::readlnOrNull).map(::listOf)) {
                    val chats = questions.map(tokenizer::chat)
                    for (size in batchSizes) {
                        report(tokenizer, chats, size, llama.generate(engine, chats, size, newTokens, stopToken))
                    }
                }
            }
        }
    }

    private fun load(): Pair<Tokenizer, Llama> = Checkpoint(path).use { model ->
        if ("general.architecture" in model.metadata) {
            val config = Config.fromGguf(model)
            Tokenizer.fromGguf(model) to Llama(model, config)
        } else {
            fun beside(name: String) = if (path.isDirectory()) path.resolve(name) else path.resolveSibling(name)
            val config = Config.fromJson(beside("config.json"))
            Tokenizer.fromJson(beside("tokenizer.json")) to Llama(model, config)
        }
    }

    private fun report(tokenizer: Tokenizer, chats: List<List<Int>>, batchSize: Int, answers: Answers) {
        val texts = answers.tokens.map(tokenizer::decode)
        if (json) {
            val run = mapOf(
                "batch" to batchSize,
                "prompts" to chats,
                "tokens" to answers.tokens,
                "texts" to texts,
                "prompt_tokens_per_second" to answers.promptTokensPerSecond,
                "generated_tokens_per_second" to answers.generatedTokensPerSecond,
            )
            ObjectMapper().writeValueAsBytes(run).let(System.out::writeBytes)
            println()
        } else {
            texts.forEach { println("$it\n") }
            println(
                "batch %d: prompt %.0f tokens/s, generation %.0f tokens/s"
                    .format(
                        minOf(batchSize, chats.size),
                        answers.promptTokensPerSecond,
                        answers.generatedTokensPerSecond,
                    ),
            )
        }
    }
}

fun main(arguments: Array<String>) {
    val command = CommandLine(Generate()).setCaseInsensitiveEnumValuesAllowed(true).setExpandAtFiles(false)
    command.setExecutionExceptionHandler { error, _, _ ->
        System.err.println("generate: ${error.message ?: error}")
        1
    }
    exitProcess(command.execute(*arguments))
}

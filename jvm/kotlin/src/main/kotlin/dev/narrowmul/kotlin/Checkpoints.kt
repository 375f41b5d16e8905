package dev.narrowmul.kotlin

import dev.narrowmul.Layout
import dev.narrowmul.Weight
import dev.narrowmul.io.Checkpoint
import dev.narrowmul.io.TensorInfo
import java.nio.file.Path

/** Opens a `.safetensors` file, a folder or index of them, or a `.gguf` file. The caller closes it. */
public fun Checkpoint(path: Path): Checkpoint = Checkpoint.open(path)

/** Opens a `.safetensors` file, a folder or index of them, or a `.gguf` file. The caller closes it. */
public fun Checkpoint(path: String): Checkpoint = Checkpoint.open(Path.of(path))

/** Every tensor by name, in file order. */
public val Checkpoint.tensors: Map<String, TensorInfo> get() = tensors()

/** The names of the tensors that can be weights. */
public val Checkpoint.matrices: List<String> get() = matrices()

/** The file's own keys and values. */
public val Checkpoint.metadata: Map<String, Any> get() = metadata()

/** Whether there is a tensor of this [name]. */
public operator fun Checkpoint.contains(name: String): Boolean = name in tensors()

/** Packs the matrix of this [name], anew each time. The caller closes the weight, which outlives the checkpoint. */
public operator fun Checkpoint.get(name: String): Weight = weight(name)

/** Packs the matrix of this [name], taking it to be stored in [layout]. */
public operator fun Checkpoint.get(name: String, layout: Layout): Weight = weight(name, layout)

/** Packs one [expert] of the stacked tensor of this [name]. */
public operator fun Checkpoint.get(name: String, expert: Int): Weight = expert(name, expert.toLong())

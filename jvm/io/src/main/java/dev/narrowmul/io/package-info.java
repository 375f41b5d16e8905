/** Opens safetensors and GGUF checkpoints, and packs their matrices as weights. */
@NullMarked
package dev.narrowmul.io;

import org.jspecify.annotations.NullMarked;

/** Readers for safetensors and GGUF checkpoints. Start at {@link dev.narrowmul.io.Checkpoint}. */
module dev.narrowmul.io {
    requires transitive dev.narrowmul;
    requires static org.jspecify;
    requires com.fasterxml.jackson.core;

    exports dev.narrowmul.io;
}

package dev.narrowmul.io;

import java.io.IOException;
import java.io.Serial;
import java.nio.file.Path;

/** A file that cannot be read as a checkpoint. The message is one line that names the file and the cause. */
public final class CheckpointException extends IOException {
    @Serial
    private static final long serialVersionUID = 1;

    CheckpointException(Path file, String cause) {
        super(Text.printable(file + ": " + cause));
    }
}

package dev.narrowmul.io;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;

/** Decides what a path holds, and hands it to the reader of that format. */
final class Opener {
    private static final String INDEX = ".safetensors.index.json";
    private static final String SAFETENSORS = ".safetensors";
    private static final int NAMES_SHOWN = 8;

    private Opener() {}

    static Contents open(Path path, Arena arena) throws IOException {
        boolean isFolder = Files.isDirectory(path);
        var file = isFolder ? MappedFile.openPart(modelIn(path), path, arena) : MappedFile.open(path, arena);
        // Content comes before the name: the blobs of a Hugging Face cache have no extension.
        if (file.hasText(0, GgufFile.MAGIC)) {
            return GgufParts.read(file, arena);
        }
        if (hasSuffix(file.path(), ".json")) {
            return SafetensorsShards.readIndex(file, arena);
        }
        if (file.hasText(0, "PK\3\4") && !SafetensorsFile.looksLike(file)) {
            throw file.error("this is a zip archive, such as a PyTorch pickle; convert it to safetensors");
        }
        if (!SafetensorsFile.looksLike(file) && !hasSuffix(file.path(), SAFETENSORS)) {
            throw file.error("not a safetensors or GGUF file");
        }
        var part = PartName.of(file.path());
        if (isFolder && part.isPresent()) {
            return SafetensorsShards.readNumbered(part.get(), arena);
        }
        var only = SafetensorsFile.read(file);
        var contents = new Contents();
        contents.add(only.tensors(), only.metadata());
        return contents;
    }

    /** The file that stands for a folder's model. The standard names come first, in the order of transformers. */
    private static Path modelIn(Path folder) throws IOException {
        List<Path> files;
        try (var entries = Files.list(folder)) {
            // macOS leaves a hidden ._NAME beside each file on some volumes.
            files = entries.filter(file -> !name(file).startsWith(".")).sorted().toList();
        }
        for (String standard : List.of("model" + SAFETENSORS, "model" + INDEX)) {
            if (files.contains(folder.resolve(standard))) {
                return folder.resolve(standard);
            }
        }
        for (String suffix : List.of(INDEX, SAFETENSORS, ".gguf")) {
            List<Path> models = files.stream()
                    .filter(file -> hasSuffix(file, suffix))
                    .map(file -> PartName.of(file).map(name -> name.part(1)).orElse(file))
                    .distinct()
                    .toList();
            if (models.size() == 1) {
                return models.getFirst();
            }
            if (models.size() > 1) {
                var names = models.stream().limit(NAMES_SHOWN).map(Opener::name).toList();
                throw new CheckpointException(
                        folder, "the folder holds " + models.size() + " models; open one of them: " + names);
            }
        }
        throw new CheckpointException(folder, "the folder holds no .safetensors or .gguf file");
    }

    private static boolean hasSuffix(Path path, String suffix) {
        return name(path).toLowerCase(Locale.ROOT).endsWith(suffix);
    }

    private static String name(Path path) {
        return String.valueOf(path.getFileName());
    }
}

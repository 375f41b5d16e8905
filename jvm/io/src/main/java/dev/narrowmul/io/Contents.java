package dev.narrowmul.io;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The tensors and metadata of a checkpoint, gathered from its files in order. */
final class Contents {
    final Map<String, StoredTensor> tensors = new LinkedHashMap<>();
    final Map<String, Object> metadata = new LinkedHashMap<>();

    /** Adds one file's part. Where files repeat a metadata key, the first one wins. */
    void add(List<StoredTensor> fileTensors, Map<String, Object> fileMetadata) throws CheckpointException {
        fileMetadata.forEach(metadata::putIfAbsent);
        for (var tensor : fileTensors) {
            if (tensors.putIfAbsent(tensor.name(), tensor) != null) {
                throw tensor.file().error(tensor + " appears twice in the checkpoint");
            }
            Limits.check(tensor.file(), "tensors", tensors.size(), Limits.TENSORS);
        }
    }
}

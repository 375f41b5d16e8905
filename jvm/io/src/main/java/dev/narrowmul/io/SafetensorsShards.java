package dev.narrowmul.io;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.TreeSet;

/** Joins the files of a sharded safetensors model. */
final class SafetensorsShards {
    private SafetensorsShards() {}

    /** Reads the shards that an index names. If two shards hold a tensor, the index says which one counts. */
    static Contents readIndex(MappedFile index, Arena arena) throws IOException {
        Limits.check(index, "bytes of index", index.size(), Limits.HEADER_BYTES);
        var shardOf = new HashMap<String, String>();
        var shards = new HashMap<String, String>();
        JsonReader.readObject(index, 0, index.size(), (json, key) -> {
            if (key.equals("weight_map")) {
                json.object((value, name) -> {
                    shardOf.put(name, shards.computeIfAbsent(value.string(), shard -> shard));
                    Limits.check(index, "tensors", shardOf.size(), Limits.TENSORS);
                });
            } else {
                json.skip();
            }
        });
        if (shardOf.isEmpty()) {
            throw index.error("not a safetensors index: it has no weight_map, or an empty one");
        }

        var contents = new Contents();
        for (String shard : new TreeSet<>(shards.keySet())) {
            var file = SafetensorsFile.read(MappedFile.openPart(resolve(index, shard), index.path(), arena));
            var tensors = file.tensors().stream()
                    .filter(tensor -> shardOf.getOrDefault(tensor.name(), shard).equals(shard))
                    .toList();
            contents.add(tensors, file.metadata());
        }
        for (var entry : shardOf.entrySet()) {
            if (!contents.tensors.containsKey(entry.getKey())) {
                throw index.error("the index puts tensor " + Text.quote(entry.getKey()) + " in "
                        + Text.quote(entry.getValue()) + ", which does not hold it");
            }
        }
        return contents;
    }

    /** Reads shards that were downloaded without their index. */
    static Contents readNumbered(PartName first, Arena arena) throws IOException {
        var contents = new Contents();
        for (int number = 1; number <= Math.max(first.count(), 1); number++) {
            var file = SafetensorsFile.read(MappedFile.openPart(first.part(number), first.path(), arena));
            contents.add(file.tensors(), file.metadata());
        }
        return contents;
    }

    /** A downloaded index may only name files under its own folder. Links there may lead anywhere, as a cache's do. */
    private static Path resolve(MappedFile index, String shard) throws CheckpointException {
        Path relative;
        try {
            relative = index.path().getFileSystem().getPath(shard).normalize();
        } catch (InvalidPathException _) {
            throw index.error("the shard " + Text.quote(shard) + " is not a file name");
        }
        if (relative.getRoot() != null
                || relative.startsWith("..")
                || relative.toString().isEmpty()) {
            throw index.error("the shard " + Text.quote(shard) + " is not inside the folder of the index");
        }
        return index.path().resolveSibling(relative);
    }
}

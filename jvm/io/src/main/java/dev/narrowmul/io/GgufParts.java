package dev.narrowmul.io;

import java.io.IOException;
import java.lang.foreign.Arena;

/** Joins the files of a GGUF model. Any part of a split model leads to all of them. */
final class GgufParts {
    private static final String COUNT = "split.count";
    private static final String NUMBER = "split.no";
    private static final String TENSORS = "split.tensors.count";

    private GgufParts() {}

    static Contents read(MappedFile file, Arena arena) throws IOException {
        var opened = GgufFile.read(file);
        var contents = new Contents();
        long count = opened.integer(COUNT, 1);
        // A merged file keeps the key, with a count of 0.
        if (count <= 1) {
            contents.add(opened.tensors(opened.alignment()), opened.metadata());
            return contents;
        }

        var name = PartName.of(file.path())
                .filter(parsed -> parsed.count() == count && parsed.number() >= 1 && parsed.number() <= count)
                .orElseThrow(() -> file.error("this is one of " + count
                        + " parts, whose names must end as in -00001-of-%05d.gguf".formatted(count)));
        long modelAlignment = GgufFile.DEFAULT_ALIGNMENT;
        for (int number = 1; number <= count; number++) {
            var part = number == name.number()
                    ? opened
                    : GgufFile.read(MappedFile.openPart(name.part(number), file.path(), arena));
            if (part.integer(COUNT, 1) != count || part.integer(NUMBER, 0) != number - 1) {
                throw part.file().error("its header does not say that it is part " + number + " of " + count);
            }
            if (number == 1) {
                modelAlignment = part.alignment();
            }
            contents.add(part.tensors(alignment(part, modelAlignment)), part.metadata());
        }
        long expected = opened.integer(TENSORS, contents.tensors.size());
        if (expected != contents.tensors.size()) {
            throw file.error("its parts hold " + contents.tensors.size() + " tensors, but should hold " + expected);
        }
        return contents;
    }

    /**
     * Only the first part states a custom alignment. The gguf package pads the others to it all the same, while ggml
     * gives them the default, and a part's length tells which was done.
     */
    private static long alignment(GgufFile part, long modelAlignment) throws CheckpointException {
        boolean inherits = !part.metadata().containsKey(GgufFile.ALIGNMENT_KEY) && part.isPaddedTo(modelAlignment);
        return inherits ? modelAlignment : part.alignment();
    }
}

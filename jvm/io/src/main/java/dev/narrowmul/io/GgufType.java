package dev.narrowmul.io;

import dev.narrowmul.Format;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A ggml tensor type. Those that are no {@link Format} are here so that their tensors have a type name and a size. */
record GgufType(
        String name,
        int blockValues,
        int blockBytes,
        @Nullable Format format) {
    /** Empty for a type that is newer than this table, or that ggml has withdrawn. */
    static Optional<GgufType> of(int id) {
        var format = Format.ofGgufType(id).orElse(null);
        if (format != null) {
            return Optional.of(new GgufType(format.name(), format.blockValues(), format.blockBytes(), format));
        }
        return switch (id) {
            case 15 -> other("Q8_K", 256, 292);
            case 16 -> other("IQ2_XXS", 256, 66);
            case 17 -> other("IQ2_XS", 256, 74);
            case 18 -> other("IQ3_XXS", 256, 98);
            case 19 -> other("IQ1_S", 256, 50);
            case 21 -> other("IQ3_S", 256, 110);
            case 22 -> other("IQ2_S", 256, 82);
            case 24 -> other("I8", 1, 1);
            case 25 -> other("I16", 1, 2);
            case 26 -> other("I32", 1, 4);
            case 27 -> other("I64", 1, 8);
            case 28 -> other("F64", 1, 8);
            case 29 -> other("IQ1_M", 256, 56);
            case 34 -> other("TQ1_0", 256, 54);
            case 35 -> other("TQ2_0", 256, 66);
            case 40 -> other("NVFP4", 64, 36);
            case 41 -> other("Q1_0", 128, 18);
            // ggml's size. The gguf package reserves 40 bytes, and the smaller figure accepts the files of both.
            case 9 -> other("Q8_1", 32, 36);
            default -> Optional.empty();
        };
    }

    private static Optional<GgufType> other(String name, int blockValues, int blockBytes) {
        return Optional.of(new GgufType(name, blockValues, blockBytes, null));
    }
}

package dev.narrowmul.io;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;

/** Finds the tensor that holds an FP8 weight's scales. No format links the two: only their names do. */
final class Fp8Scales {
    /** A weight whose name ends in {@code weight} has its scales under the name that ends in {@code scale} instead. */
    private record Convention(String weight, String scale) {}

    /** Every one of these multiplies the stored values, even "scale_inv". */
    private static final List<Convention> CONVENTIONS = List.of(
            new Convention("", "_scale_inv"), // DeepSeek, Qwen, transformers
            new Convention("", "_scale"), // compressed-tensors, FBGEMM, ModelOpt
            new Convention("weight", "scale_weight"), // ComfyUI
            new Convention("weight", "qscale_weight"), // Mistral
            new Convention("weight", "scale"), // DeepSeek's own inference code
            new Convention("_data", "_scale"), // Quanto
            new Convention("_qdata", "_scale")); // torchao

    private final Map<String, StoredTensor> tensors;
    private final Set<String> scaleNames = new HashSet<>();
    private final AtomicBoolean warned = new AtomicBoolean();
    private final boolean anyFp8IsScaled;

    Fp8Scales(Map<String, StoredTensor> tensors) {
        this.tensors = tensors;
        boolean anyScaled = false;
        for (var tensor : tensors.values()) {
            // The scales of integer and 4-bit tensors are no weights either.
            if (tensor.isFp8() || tensor.info().format() == null) {
                for (var scales : candidates(tensor)) {
                    scaleNames.add(scales.name());
                    anyScaled |= tensor.isFp8();
                }
            }
        }
        anyFp8IsScaled = anyScaled;
    }

    boolean isScale(StoredTensor tensor) {
        return scaleNames.contains(tensor.name());
    }

    /** Empty for a tensor that has no scales. One that seems to have lost them is refused. */
    Optional<StoredTensor> of(StoredTensor tensor) {
        if (!tensor.isFp8() || isScale(tensor)) {
            return Optional.empty();
        }
        var found = candidates(tensor);
        if (found.size() > 1) {
            throw tensor.refusal("has two sets of scales: " + found.get(0) + " and " + found.get(1));
        }
        if (found.isEmpty()) {
            requirePlain(tensor);
        }
        return found.stream().findFirst();
    }

    private List<StoredTensor> candidates(StoredTensor tensor) {
        var found = new ArrayList<StoredTensor>(1);
        for (var convention : CONVENTIONS) {
            if (tensor.name().endsWith(convention.weight)) {
                var scales = tensors.get(without(tensor.name(), convention.weight).concat(convention.scale));
                if (scales != null) {
                    found.add(scales);
                }
            }
        }
        return found;
    }

    /** Some checkpoints are plainly cast to FP8. They are told from damaged ones by having no trace of any scale. */
    private void requirePlain(StoredTensor tensor) {
        String layer = without(tensor.name(), "weight");
        for (var other : tensors.values()) {
            if (other != tensor
                    && other.name().startsWith(layer)
                    && other.name().indexOf("scale", layer.length()) >= 0) {
                throw tensor.refusal("is FP8, and has no scales under a known name, though " + other + " is beside it");
            }
        }
        if (tensor.rank() < 2) {
            return;
        }
        boolean isLoneShard =
                PartName.of(tensor.file().path()).filter(name -> name.count() > 1).isPresent()
                        && tensors.values().stream().allMatch(other -> other.file() == tensor.file());
        if (isLoneShard) {
            throw tensor.refusal("is FP8, and its scales may be in another shard; open the model's folder");
        }
        if (anyFp8IsScaled) {
            throw tensor.refusal("is FP8 and has no scales, unlike other FP8 tensors of this checkpoint");
        }
        if (!warned.getAndSet(true)) {
            System.getLogger("dev.narrowmul.io")
                    .log(
                            System.Logger.Level.WARNING,
                            Text.printable(tensor.file().path()
                                    + " has no scales for its FP8 tensors, so their values are used as stored"));
        }
    }

    private static String without(String name, String suffix) {
        return name.endsWith(suffix) ? name.substring(0, name.length() - suffix.length()) : name;
    }
}

package dev.narrowmul.io;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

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
    private final AtomicBoolean warned = new AtomicBoolean();

    Fp8Scales(Map<String, StoredTensor> tensors) {
        this.tensors = tensors;
    }

    /** Whether a tensor holds the scales of an FP8 tensor, or of an integer or 4-bit one. */
    boolean isScale(StoredTensor tensor) {
        for (var convention : CONVENTIONS) {
            var owner = renamed(tensor, convention.scale, convention.weight);
            if (owner != null && (owner.isFp8() || owner.info().format() == null)) {
                return true;
            }
        }
        return false;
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
            var scales = renamed(tensor, convention.weight, convention.scale);
            if (scales != null) {
                found.add(scales);
            }
        }
        return found;
    }

    private @Nullable StoredTensor renamed(StoredTensor tensor, String suffix, String replacement) {
        return tensor.name().endsWith(suffix) ? tensors.get(without(tensor.name(), suffix) + replacement) : null;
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
        boolean isLoneShard = PartName.of(tensor.file().path())
                        .filter(name -> name.count() > 1)
                        .isPresent()
                && tensors.values().stream().allMatch(other -> other.file() == tensor.file());
        if (isLoneShard) {
            throw tensor.refusal("is FP8, and its scales may be in another shard; open the model's folder");
        }
        if (tensors.values().stream()
                .anyMatch(other -> other.isFp8() && !candidates(other).isEmpty())) {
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

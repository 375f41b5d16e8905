package dev.narrowmul.io;

import dev.narrowmul.Format;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a checkpoint's header says about one tensor.
 *
 * @param name the tensor's name
 * @param type the element type as the file format names it, such as {@code BF16}, {@code I64} or {@code Q4_K}
 * @param format the weight format of that type, or null if it cannot be a weight
 * @param shape the dimensions, outermost first (GGUF files store them in the reverse order)
 * @param byteSize the bytes that the tensor takes in the file
 */
public record TensorInfo(String name, String type, @Nullable Format format, List<Long> shape, long byteSize) {
    /** Copies the shape. */
    public TensorInfo {
        shape = List.copyOf(shape);
    }

    /** {@return the number of values: the product of the dimensions} */
    public long elements() {
        long product = 1;
        for (long dimension : shape) {
            product *= dimension;
        }
        return product;
    }
}

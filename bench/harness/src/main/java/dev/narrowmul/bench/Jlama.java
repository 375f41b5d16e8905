package dev.narrowmul.bench;

import com.github.tjake.jlama.math.VectorMath;
import com.github.tjake.jlama.safetensors.DType;
import com.github.tjake.jlama.tensor.AbstractTensor;
import com.github.tjake.jlama.tensor.operations.PanamaTensorOperations;
import com.github.tjake.jlama.tensor.operations.TensorOperations;
import com.github.tjake.jlama.util.MachineSpec;

/** One product on Jlama's Vector API kernels and its thread pool. */
public final class Jlama {
    private static final TensorOperations KERNELS = new PanamaTensorOperations(MachineSpec.VECTOR_TYPE);

    private Jlama() {}

    /** Multiplies {@code x}, rounded to the type named {@code rounding}, by the weight. */
    public static Runnable linear(
            AbstractTensor<?, ?> x, String rounding, AbstractTensor<?, ?> weight, AbstractTensor<?, ?> y) {
        int k = weight.shape().last();
        DType type = DType.valueOf(rounding);
        return () -> {
            AbstractTensor<?, ?> input = type == x.dType() ? x : KERNELS.quantize(x, type, 0, k);
            VectorMath.pchunk(
                    0,
                    weight.shape().first(),
                    (first, count) -> KERNELS.dotProductChunk(y, input, weight, 0, k, first, count));
            if (input != x) {
                input.close();
            }
        };
    }
}

package dev.narrowmul.pack;

import dev.narrowmul.Format;
import java.util.function.Supplier;

/**
 * A packed weight, as the routes see it.
 *
 * @param regrouping null unless the values were sorted into their groups
 */
public record Packed(Format format, int n, int k, Codes codes, Scales scales, Regrouping regrouping, Kernels kernels) {
    /** Takes over the codes, and frees them if the scales cannot be made. */
    static Packed of(Format format, int n, int k, Codes codes, Regrouping regrouping, Supplier<Scales> packScales) {
        Scales scales;
        try {
            scales = packScales.get();
        } catch (RuntimeException | Error failure) {
            codes.plane().release();
            throw failure;
        }
        return new Packed(format, n, k, codes, scales, regrouping, Kernels.of(codes.coding(), scales.finish()));
    }

    public boolean isThin() {
        return n < Codes.WIDE;
    }

    /** The values in a stored row. Regrouping may add padding between groups. */
    public int length() {
        return regrouping == null ? k : regrouping.order().length;
    }

    /** The values that the kernels multiply: {@link #length} and its padding, whose activations are zero. */
    public int depth() {
        return (int) Codes.roundUp(length(), isThin() ? 32 : codes.coding().unit());
    }

    public long byteSize() {
        return codes.byteSize() + scales.byteSize() + (regrouping == null ? 0 : 4L * length());
    }

    public void release() {
        codes.plane().release();
        scales.release();
    }
}

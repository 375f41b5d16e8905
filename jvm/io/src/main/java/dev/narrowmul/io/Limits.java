package dev.narrowmul.io;

import java.util.List;

/** The limits that docs/checkpoints.md states. They bound the time and memory that a bad file can cost. */
final class Limits {
    static final int HEADER_BYTES = 100_000_000;
    static final int TENSORS = 1 << 20;
    static final int METADATA_KEYS = 1 << 16;
    static final int NAME_BYTES = 65_535;
    static final int RANK = 32;
    static final int ARRAY_DEPTH = 8;

    /** Leaves room to multiply a count of values by the bits of any type. */
    private static final long ELEMENTS = 1L << 56;

    private Limits() {}

    /** Refuses an unsigned count above its limit. */
    static void check(MappedFile file, String what, long count, long limit) throws CheckpointException {
        if (Long.compareUnsigned(count, limit) > 0) {
            throw file.error(Long.toUnsignedString(count) + " " + what + " are past the limit of " + limit);
        }
    }

    /** Counts the values of a shape, and refuses one in which any product of dimensions could overflow. */
    static long elements(MappedFile file, String name, List<Long> shape) throws CheckpointException {
        long product = 1;
        for (long dimension : shape) {
            if (dimension < 0 || dimension > ELEMENTS / product) {
                throw file.error("the size of tensor " + Text.quote(name) + " overflows: its shape is "
                        + shape.stream().map(Long::toUnsignedString).toList());
            }
            product *= Math.max(dimension, 1);
        }
        return shape.contains(0L) ? 0 : product;
    }
}

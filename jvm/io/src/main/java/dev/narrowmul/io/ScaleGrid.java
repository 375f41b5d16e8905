package dev.narrowmul.io;

import dev.narrowmul.FloatType;
import dev.narrowmul.Layout;
import dev.narrowmul.Matrix;
import dev.narrowmul.Weight;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** The scales of one stored FP8 matrix: a grid of {@code rows} by {@code columns}, with one scale for each block. */
record ScaleGrid(float[] values, FloatType type, int rows, int columns, long blockRows, long blockColumns) {
    /** The MX formats give each 32 values of a row one exponent, which checkpoints store as a plain byte. */
    private static final int MX_BLOCK = 32;

    private static final int MIN_BLOCK_COLUMNS = 16;

    /** The part of a stacked tensor's scales that belongs to one slice. */
    static StoredTensor slice(StoredTensor stacked, StoredTensor scales, long index) {
        if (scales.info().elements() == 1) {
            return scales;
        }
        if (scales.rank() == 0 || scales.dimension(0) != stacked.dimension(0)) {
            throw misfit(stacked, scales);
        }
        return scales.slice(index);
    }

    /** Reads the scales of a tensor of rank 2 or less. Their shape alone gives the size of the blocks. */
    static ScaleGrid read(StoredTensor tensor, StoredTensor scales) {
        long height = tensor.rank() == 2 ? tensor.dimension(0) : 1;
        long width = tensor.rank() == 0 ? 1 : tensor.info().shape().getLast();
        long count = scales.info().elements();
        List<Long> grid;
        if (scales.rank() == 2) {
            grid = scales.info().shape();
        } else if (count == 1 || (scales.rank() == 1 && count == height)) {
            grid = List.of(count, 1L);
        } else if (scales.rank() == 1 && count == width) {
            grid = List.of(1L, count);
        } else {
            throw misfit(tensor, scales);
        }
        long blockRows = blockSize(height, grid.getFirst());
        long blockColumns = blockSize(width, grid.getLast());
        if (blockRows == 0 || blockColumns == 0 || count == 0 || count > TensorReader.MAX_ARRAY) {
            throw misfit(tensor, scales);
        }

        String stored = scales.info().type();
        if (stored.equals("U8") && blockRows == 1 && Math.ceilDiv(width, MX_BLOCK) == grid.getLast()) {
            stored = "F8_E8M0";
        }
        var type = switch (stored) {
            case "F32", "F16", "BF16" -> FloatType.valueOf(stored);
            case "F8_E8M0" -> FloatType.BF16; // holds each such power of two exactly
            default -> throw tensor.refusal("has scales of the unsupported type " + Text.quote(stored));
        };
        var values = new float[(int) count];
        TensorReader.decode(scales, stored, MemorySegment.ofArray(values));
        int rows = Math.toIntExact(grid.getFirst());
        return new ScaleGrid(values, type, rows, values.length / rows, blockRows, blockColumns);
    }

    /** The power of two that cuts a length into this many blocks (only one can), or 0. */
    private static long blockSize(long length, long blocks) {
        if (blocks == 1) {
            return Math.max(length, 1);
        }
        for (long size = 1; size < length; size *= 2) {
            if (Math.ceilDiv(length, size) == blocks) {
                return size;
            }
        }
        return 0;
    }

    private static IllegalArgumentException misfit(StoredTensor tensor, StoredTensor scales) {
        return tensor.refusal("has shape " + tensor.info().shape() + ", which its scales in " + scales + " of shape "
                + scales.info().shape() + " do not fit");
    }

    Weight pack(Matrix fp8, Layout layout) {
        var grid = layout == Layout.NK ? this : transposed();
        if (grid.columns > 1 && grid.blockColumns < MIN_BLOCK_COLUMNS) {
            throw new IllegalArgumentException("in layout " + layout + " its scales change every " + grid.blockColumns
                    + " values along k, and the least is " + MIN_BLOCK_COLUMNS);
        }
        // Scales keep their stored width in the weight. A long[] holds any of the widths.
        long bytes = (long) values.length * type.bytes();
        var narrow = MemorySegment.ofArray(new long[(int) Math.ceilDiv(bytes, Long.BYTES)])
                .asSlice(0, bytes);
        type.encode(MemorySegment.ofArray(grid.values), narrow);
        var scales = Matrix.of(narrow, type, grid.rows, grid.columns);
        return Weight.pack(fp8, layout, scales, grid.blockRows, grid.blockColumns);
    }

    private ScaleGrid transposed() {
        var flipped = new float[values.length];
        for (int i = 0; i < values.length; i++) {
            flipped[i % columns * rows + i / columns] = values[i];
        }
        return new ScaleGrid(flipped, type, columns, rows, blockColumns, blockRows);
    }

    /** Multiplies the decoded values of the matrix, in rows of {@code width}, by their scales. */
    void apply(MemorySegment floats, long width) {
        for (long row = 0; row * width * Float.BYTES < floats.byteSize(); row++) {
            for (int block = 0; block < columns; block++) {
                float scale = values[(int) (row / blockRows) * columns + block];
                long end = row * width + Math.min((block + 1) * blockColumns, width);
                for (long i = row * width + block * blockColumns; i < end; i++) {
                    floats.setAtIndex(TensorReader.FLOAT, i, floats.getAtIndex(TensorReader.FLOAT, i) * scale);
                }
            }
        }
    }
}

package dev.narrowmul.pack;

import dev.narrowmul.Format;
import dev.narrowmul.kernel.Coding;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Packs ggml's block formats, as their {@link GgufBlock} describes them. */
public final class GgufPacker {
    private static final VarHandle INTS = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);

    private final MemorySegment stored;
    private final GgufBlock block;
    private final int blockValues;
    private final int blockBytes;
    private final long rowBlocks;
    private final byte[] bytes;
    private final Quads[] fields;

    private GgufPacker(MemorySegment stored, Format format, GgufBlock block, int k) {
        this.stored = stored;
        this.block = block;
        blockValues = format.blockValues();
        blockBytes = format.blockBytes();
        rowBlocks = k / blockValues;
        // Reads of a last field may take up to three bytes more.
        bytes = new byte[Rows.RUN / blockValues * blockBytes + 3];
        fields = new Quads[block.fields().length];
        for (int f = 0; f < fields.length; f++) fields[f] = new Quads(block.fields()[f]);
    }

    public static Packed pack(MemorySegment stored, Format format, GgufBlock block, int n, int k) {
        GgufPacker packer = new GgufPacker(stored, format, block, k);
        return Packed.of(format, n, k, Codes.pack(packer::readCodes, n, k, block.coding()), null, () -> {
            var stream = Scales.Stream.pack(block.record(), n, k / block.group(), 1, packer.new Headers());
            return new Scales(block.finish(), block.group(), block.center(), stream);
        });
    }

    private void readCodes(int row, long first, int count, int[] quads) {
        int blocks = load(row, first / blockValues, count / blockValues);
        // Q8_0's codes are signed.
        Arrays.fill(quads, 0, count / 4, block.coding() == Coding.U8 ? 0x80808080 : 0);
        int position = 0;
        for (Quads field : fields) {
            field.mergeInto(quads, blocks * blockValues / 4, position);
            position += field.bits;
        }
    }

    /** Copies blocks of a row to {@code bytes}, and returns how many of them exist. */
    private int load(int row, long first, int count) {
        int blocks = Math.clamp(rowBlocks - first, 0, count);
        MemorySegment.copy(
                stored, ValueLayout.JAVA_BYTE, (row * rowBlocks + first) * blockBytes, bytes, 0, blocks * blockBytes);
        return blocks;
    }

    /** Where one field of each four consecutive codes lies, over a whole run of blocks. */
    private final class Quads {
        final int bits;
        private final boolean adjacent;
        private final int[] offsets = new int[Rows.RUN / 4];
        private final int[] shifts = new int[Rows.RUN / 4];

        Quads(GgufBlock.Field field) {
            bits = field.bits();
            adjacent = field.run() == 1;
            int perRun = field.run() * 8 / bits;
            for (int quad = 0; quad < offsets.length; quad++) {
                int value = quad * 4 % blockValues;
                int blockAt = quad * 4 / blockValues * blockBytes;
                offsets[quad] = blockAt + field.at() + value / perRun * field.run() + value % field.run();
                shifts[quad] = value % perRun / field.run() * bits;
            }
        }

        void mergeInto(int[] quads, int count, int position) {
            int mask = 0x01010101 * ((1 << bits) - 1);
            if (adjacent) {
                for (int q = 0; q < count; q++) quads[q] ^= Integer.expand(word(q), mask) << position;
            } else {
                for (int q = 0; q < count; q++) quads[q] ^= (word(q) & mask) << position;
            }
        }

        private int word(int quad) {
            return (int) INTS.get(bytes, offsets[quad]) >>> shifts[quad];
        }
    }

    /** Each block's scale bytes, end to end; a record that covers a whole block is padded to whole words. */
    private final class Headers implements Rows {
        private final int size = blockBytes - blockValues * block.coding().bits / 8;
        private final int pitch = block.record().bytes * (blockValues / block.group()) / block.record().blocks;
        private final byte[] headers = new byte[Rows.RUN * 4];

        @Override
        public void read(int row, long first, int count, int[] words) {
            Arrays.fill(headers, 0, count, (byte) 0);
            for (int done = 0, step = Rows.RUN / blockValues; done * pitch < count; done += step) {
                if (first / pitch + done >= rowBlocks) break;
                int blocks = load(row, first / pitch + done, Math.min(step, count / pitch - done));
                for (int i = 0; i < size; i++) {
                    int from = (block.headerAt() + i) % blockBytes;
                    for (int b = 0; b < blocks; b++) headers[(done + b) * pitch + i] = bytes[b * blockBytes + from];
                }
            }
            for (int i = 0; i < count / 4; i++) words[i] = (int) INTS.get(headers, 4 * i);
        }
    }
}

package dev.narrowmul.io;

import dev.narrowmul.Format;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.Function;

/** A tensor, and where in which file its bytes lie. */
record StoredTensor(TensorInfo info, MappedFile file, long offset) {
    /** Sorts one file's tensors by position, and refuses those that overlap or end past the file. */
    static List<StoredTensor> inFileOrder(List<StoredTensor> tensors) throws CheckpointException {
        var sorted = new ArrayList<>(tensors);
        sorted.sort(Comparator.comparingLong(StoredTensor::offset).thenComparingLong(StoredTensor::end));
        for (int i = 0; i < sorted.size(); i++) {
            var tensor = sorted.get(i);
            if (i > 0 && tensor.offset < sorted.get(i - 1).end()) {
                throw tensor.file.error(tensor + " overlaps " + sorted.get(i - 1));
            }
            if (tensor.info.byteSize() > tensor.file.size() - tensor.offset) {
                throw tensor.file.truncated(tensor.toString());
            }
        }
        return sorted;
    }

    String name() {
        return info.name();
    }

    int rank() {
        return info.shape().size();
    }

    long dimension(int axis) {
        return info.shape().get(axis);
    }

    long end() {
        return offset + info.byteSize();
    }

    boolean isFp8() {
        return info.format() == Format.F8_E4M3 || info.format() == Format.F8_E5M2;
    }

    /** One slice along the outermost dimension, under the same name. */
    StoredTensor slice(long index) {
        long bytes = info.byteSize() / dimension(0);
        var shape = info.shape().subList(1, rank());
        return new StoredTensor(
                new TensorInfo(name(), info.type(), info.format(), shape, bytes), file, offset + index * bytes);
    }

    /** Lends the stored bytes, then gives their pages back, so that a loaded model is not resident twice. */
    <T> T read(Function<MemorySegment, T> reader) {
        file.requireUnchanged();
        var bytes = file.bytes().asSlice(offset, info.byteSize());
        try {
            return reader.apply(bytes);
        } finally {
            bytes.unload();
        }
    }

    IllegalArgumentException refusal(String reason) {
        return new IllegalArgumentException(Text.printable(file.path() + ": " + this + " " + reason));
    }

    @Override
    public String toString() {
        return "tensor " + Text.quote(name());
    }
}

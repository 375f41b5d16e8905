package dev.narrowmul.io;

import dev.narrowmul.Layout;
import dev.narrowmul.Weight;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Supplier;

/**
 * A safetensors or GGUF model on disk. Opening maps its files and checks their headers; a tensor's data is read when it
 * is asked for.
 *
 * {@snippet :
 * try (var model = Checkpoint.open(Path.of("model.gguf"))) {
 *     Weight query = model.weight("blk.0.attn_q.weight");
 *     float[] norm = model.floats("blk.0.attn_norm.weight");
 * }
 * }
 *
 * <p>Any number of threads may use a checkpoint at once. The methods that read a tensor throw
 * {@link NoSuchElementException} for an unknown name, {@link IllegalArgumentException} for a tensor that cannot be
 * given in that form, and {@link IllegalStateException} once the checkpoint is closed or its file is rewritten.
 */
public final class Checkpoint implements AutoCloseable {
    private static final Cleaner CLEANER = Cleaner.create();

    private final Path path;
    private final Map<String, StoredTensor> stored;
    private final Map<String, TensorInfo> tensors;
    private final Map<String, Object> metadata;
    private final Fp8Scales scales;
    private final ReentrantReadWriteLock lock = new ReentrantReadWriteLock();
    private final Cleaner.Cleanable unmap;
    private boolean closed;

    private Checkpoint(Path path, Contents contents, Arena arena) {
        var infos = LinkedHashMap.<String, TensorInfo>newLinkedHashMap(contents.tensors.size());
        contents.tensors.forEach((name, tensor) -> infos.put(name, tensor.info()));
        this.path = path;
        this.stored = contents.tensors;
        this.tensors = Collections.unmodifiableMap(infos);
        this.metadata = Collections.unmodifiableMap(contents.metadata);
        this.scales = new Fp8Scales(stored);
        this.unmap = CLEANER.register(this, arena::close);
    }

    /**
     * Opens a model.
     *
     * @param path a safetensors file, a safetensors index, a GGUF file, any part of a split GGUF model, or a folder
     *     that holds one model in any of these forms
     * @return the checkpoint, which the caller closes
     * @throws CheckpointException if a file is damaged, incomplete, of another format or past a limit
     * @throws IOException if the path does not exist or cannot be read
     */
    public static Checkpoint open(Path path) throws IOException {
        var arena = Arena.ofShared();
        try {
            return new Checkpoint(path, Opener.open(path, arena), arena);
        } catch (IOException | RuntimeException | Error e) {
            arena.close();
            throw e;
        }
    }

    /** {@return every tensor by name, in the order of their data in the files} */
    public Map<String, TensorInfo> tensors() {
        return tensors;
    }

    /**
     * Lists the tensors of rank 2 and of a supported type, leaving out those that hold another tensor's scales. Stacks
     * of experts are not listed: {@link #expert} reads those.
     *
     * @return names that {@link #weight(String)} takes, in file order
     */
    public List<String> matrices() {
        return stored.values().stream()
                .filter(tensor -> tensor.rank() == 2 && tensor.info().format() != null && !scales.isScale(tensor))
                .map(StoredTensor::name)
                .toList();
    }

    /**
     * Gives the file's metadata, which stays readable after {@link #close}. Safetensors values are strings. A GGUF
     * value is a {@code String}, {@code Boolean}, {@code Double}, {@code Long} ({@code BigInteger} from 2^63) or a
     * {@code List} of such values.
     *
     * @return the values by key, in file order
     */
    public Map<String, Object> metadata() {
        return metadata;
    }

    /**
     * Packs a matrix that is stored as [n, k], with its scales if it is FP8.
     *
     * @param name a tensor of rank 2
     * @return a new weight, which the caller owns and which outlives this checkpoint
     */
    public Weight weight(String name) {
        return weight(name, Layout.NK);
    }

    /**
     * Packs a matrix, with its scales if it is FP8.
     *
     * @param name a tensor of rank 2
     * @param layout how the matrix is stored; GPT-2's layers, for one, are {@link Layout#KN}
     * @return a new weight, which the caller owns and which outlives this checkpoint
     */
    public Weight weight(String name, Layout layout) {
        return whileOpen(() -> {
            var tensor = find(name);
            if (tensor.rank() != 2) {
                throw tensor.refusal(
                        "is not a matrix: its shape is " + tensor.info().shape());
            }
            return TensorReader.pack(tensor, scales.of(tensor).orElse(null), layout);
        });
    }

    /**
     * Packs one matrix of a tensor that is stored as [experts, n, k].
     *
     * @param name a tensor of rank 3
     * @param index the expert, counted from 0
     * @return a new weight, which the caller owns and which outlives this checkpoint
     */
    public Weight expert(String name, long index) {
        return expert(name, index, Layout.NK);
    }

    /**
     * Packs one matrix of a stacked tensor, with its scales if it is FP8.
     *
     * @param name a tensor of rank 3
     * @param index the expert, counted from 0
     * @param layout how each matrix is stored
     * @return a new weight, which the caller owns and which outlives this checkpoint
     */
    public Weight expert(String name, long index, Layout layout) {
        return whileOpen(() -> {
            var stack = find(name);
            if (stack.rank() != 3) {
                throw stack.refusal("is not a stack of matrices: its shape is "
                        + stack.info().shape());
            }
            if (index < 0 || index >= stack.dimension(0)) {
                throw stack.refusal("has " + stack.dimension(0) + " experts, so there is no expert " + index);
            }
            var sliceScales = scales.of(stack).map(all -> ScaleGrid.slice(stack, all, index));
            return TensorReader.pack(stack.slice(index), sliceScales.orElse(null), layout);
        });
    }

    /**
     * Decodes a tensor of any rank. FP8 values are multiplied by their scales; integers and F64 round to nearest.
     *
     * @param name the tensor
     * @return its values in row-major order
     */
    public float[] floats(String name) {
        var tensor = whileOpen(() -> find(name));
        TensorReader.requireReadable(tensor);
        long count = tensor.info().elements();
        if (count > TensorReader.MAX_ARRAY) {
            throw tensor.refusal("has " + count + " values, too many for an array; read it into a MemorySegment");
        }
        var values = new float[(int) count];
        floats(name, MemorySegment.ofArray(values));
        return values;
    }

    /**
     * Decodes a tensor as {@link #floats(String)} does, into the caller's memory.
     *
     * @param name the tensor
     * @param floats exactly 4 bytes for each value
     */
    public void floats(String name, MemorySegment floats) {
        whileOpen(() -> {
            var tensor = find(name);
            requireTarget(tensor, floats, tensor.info().elements() * Float.BYTES);
            TensorReader.floats(tensor, scales.of(tensor).orElse(null), floats);
            return floats;
        });
    }

    /**
     * Copies a tensor of any type as it is stored.
     *
     * @param name the tensor
     * @param target exactly {@link TensorInfo#byteSize} bytes
     */
    public void copyBytes(String name, MemorySegment target) {
        whileOpen(() -> {
            var tensor = find(name);
            requireTarget(tensor, target, tensor.info().byteSize());
            return tensor.read(target::copyFrom);
        });
    }

    /** Waits for the reads in progress and unmaps the files. Weights stay valid, and a second call does nothing. */
    @Override
    public void close() {
        lock.writeLock().lock();
        try {
            closed = true;
            unmap.clean();
        } finally {
            lock.writeLock().unlock();
        }
    }

    @Override
    public String toString() {
        return "Checkpoint[" + path + ", " + tensors.size() + " tensors]";
    }

    private <T> T whileOpen(Supplier<T> action) {
        lock.readLock().lock();
        try {
            if (closed) {
                throw new IllegalStateException(Text.printable(path + ": the checkpoint is closed"));
            }
            return action.get();
        } finally {
            lock.readLock().unlock();
            Reference.reachabilityFence(this);
        }
    }

    private StoredTensor find(String name) {
        var tensor = stored.get(name);
        if (tensor == null) {
            throw new NoSuchElementException(Text.printable(path + ": there is no tensor " + Text.quote(name)));
        }
        return tensor;
    }

    private static void requireTarget(StoredTensor tensor, MemorySegment target, long bytes) {
        if (target.byteSize() != bytes) {
            throw tensor.refusal("needs a target of " + bytes + " bytes, not " + target.byteSize());
        }
        if (target.isReadOnly()) {
            throw tensor.refusal("cannot be written to a read-only target");
        }
    }
}

package dev.narrowmul;

import dev.narrowmul.kernel.Coding;
import dev.narrowmul.kernel.Stash;
import dev.narrowmul.run.Call;
import dev.narrowmul.run.Pool;
import dev.narrowmul.run.Product;
import dev.narrowmul.run.Router;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.util.Objects;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * Computes {@code y[m,n] = x[m,k] · w[n,k]ᵀ + bias}. An engine owns a compute mode, threads and scratch memory, and many
 * threads may call it at once. A row's result depends only on that row, the weight, the bias and the mode.
 *
 * <p>The output may overlap the input or the bias.
 */
public final class Engine implements AutoCloseable {
    private static final int MOST_THREADS = 1024;

    private final Compute compute;
    private final Pool pool;
    private final Stash<Call> calls;
    private final boolean closeable;

    private Engine(Builder settings, boolean closeable) {
        Pool helpers = new Pool(settings.threads, settings.executor);
        boolean int8 = settings.compute == Compute.INT8;
        this.closeable = closeable;
        compute = settings.compute;
        pool = helpers;
        calls = new Stash<>(2 * defaultThreads(), () -> new Call(helpers, int8));
        Weight.CLEANER.register(this, helpers::close);
    }

    /** {@return the default engine: float32, with a thread to each processor} Closing it does nothing. */
    public static Engine shared() {
        return Shared.ENGINE;
    }

    /** {@return settings for a new engine, starting from those of the default one} */
    public static Builder builder() {
        return new Builder();
    }

    /** {@return the most threads that work on one call, the caller included} */
    public int threads() {
        return pool.threads();
    }

    /** {@return the arithmetic of every call} */
    public Compute compute() {
        return compute;
    }

    /**
     * {@return the product, as m rows of n}
     *
     * @param x m rows of k
     * @param w the weight
     */
    public float[] linear(float[] x, Weight w) {
        if (w.k() == 0) throw Checks.bad("with k = 0, x does not show how many rows there are; pass y");
        float[] y = Checks.newFloats(x.length / w.k(), w.n());
        linear(x, w, null, y);
        return y;
    }

    /**
     * Multiplies arrays. Once warm, it allocates nothing.
     *
     * @param x m rows of k
     * @param w the weight
     * @param bias n values, or null
     * @param y room for m rows of n
     */
    public void linear(float[] x, Weight w, float @Nullable [] bias, float[] y) {
        long m = rows(x.length, w, y.length, "values", 1);
        if (bias != null) Checks.size("bias", bias.length, "values", 1, w.n(), 1);
        Call call = begin();
        try {
            Product product = call.add(w.lease);
            call.input.set(x, 0, w.k());
            product.output.set(y, 0, w.n());
            if (bias != null) product.bias.set(bias, 0, w.n());
            call.run(m);
        } finally {
            end(call, w);
        }
    }

    /**
     * Multiplies segments of float32.
     *
     * @param x m rows of k
     * @param w the weight
     * @param bias n values, or null
     * @param y room for m rows of n
     */
    public void linear(MemorySegment x, Weight w, @Nullable MemorySegment bias, MemorySegment y) {
        long m = rows(x.byteSize(), w, y.byteSize(), "bytes", Float.BYTES);
        Checks.readable("x", x);
        Checks.writable("y", y);
        if (bias != null) {
            Checks.size("bias", bias.byteSize(), "bytes", 1, w.n(), Float.BYTES);
            Checks.readable("bias", bias);
        }
        Call call = begin();
        try {
            Product product = call.add(w.lease);
            call.input.set(x, FloatType.F32, w.k());
            product.output.set(y, FloatType.F32, w.n());
            if (bias != null) product.bias.set(bias, FloatType.F32, w.n());
            call.run(m);
        } finally {
            end(call, w);
        }
    }

    /**
     * Multiplies matrices of any float types, offsets and strides. A narrow output is the float32 result, rounded once.
     *
     * @param x [m, k]
     * @param w the weight
     * @param bias [1, n], or null
     * @param y [m, n]
     */
    public void linear(Matrix x, Weight w, @Nullable Matrix bias, Matrix y) {
        Call call = begin();
        try {
            add(call, x, w, bias, y);
            call.run(x.rows());
        } finally {
            end(call, w);
        }
    }

    /**
     * Multiplies one input by several weights, such as Q, K and V, with one hand-off to the threads.
     *
     * @param x [m, k]
     * @param projections the weights, and outputs that share no element
     */
    public void linear(Matrix x, Projection... projections) {
        Call call = begin();
        try {
            for (Projection each : projections) add(call, x, each.weight(), each.bias(), each.output());
            call.run(x.rows());
        } finally {
            end(call, projections);
        }
    }

    /**
     * {@return what a call would do}
     *
     * @param m the rows of the input
     * @param w the weight
     */
    public Plan explain(long m, Weight w) {
        return explain(m, w.format(), w.lease.packed.codes().coding(), w.n(), w.k());
    }

    /**
     * {@return what a call would do, for a weight that need not be packed} It assumes values like a trained model's.
     *
     * @param m the rows of the input
     * @param format the weight's format
     * @param n the weight's outputs
     * @param k the weight's inputs
     */
    public Plan explain(long m, Format format, long n, long k) {
        Checks.weightShape(n, k);
        return explain(m, format, format.usualCoding(n, k), n, k);
    }

    private Plan explain(long m, Format format, Coding coding, long n, long k) {
        if (m < 0) throw Checks.bad("m cannot be negative: %d", m);
        Route route = Router.route(m, coding, n);
        int limit = Router.mostGemvRows(coding);
        String reason = switch (route) {
            case SWAP -> "a weight of " + n + " rows is thin, and is stored along k";
            case GEMV -> format + " is decoded in registers for up to " + limit + " rows";
            case GEMM -> format + " is decoded once into panels for more than " + limit + " rows";
        };
        return new Plan(route, Router.threads(m, n, k, threads()), reason);
    }

    /**
     * Has the JIT compile every kernel that these weights can use, so that a server's first requests run at full speed.
     * It takes a few seconds for each new format.
     *
     * @param weights any number; those that use the same kernels are warmed once
     */
    public void warmUp(Weight... weights) {
        WarmUp.run(this, weights);
    }

    /** Ends the engine's threads. Calls under way finish, and later ones throw. */
    @Override
    public void close() {
        if (!closeable) return;
        pool.close();
        calls.clear();
    }

    static int defaultThreads() {
        return Math.min(MOST_THREADS, Runtime.getRuntime().availableProcessors());
    }

    private static long rows(long xSize, Weight w, long ySize, String units, int size) {
        long m = w.k() > 0 ? xSize / size / w.k() : ySize / size / Math.max(1, w.n());
        if (xSize != m * w.k() * size) {
            throw Checks.bad("x has %d %s, which is not a whole number of rows of k = %d", xSize, units, w.k());
        }
        Checks.size("y", ySize, units, m, w.n(), size);
        return m;
    }

    private static void add(Call call, Matrix x, Weight w, @Nullable Matrix bias, Matrix y) {
        Checks.shape("x", x, x.rows(), w.k());
        Checks.shape("y", y, x.rows(), w.n());
        Checks.readable("x", x.data());
        Checks.writable("y", y.data());
        Product product = call.add(w.lease);
        call.input.set(x);
        product.output.set(y);
        if (bias == null) return;
        Checks.shape("bias", bias, 1, w.n());
        Checks.readable("bias", bias.data());
        product.bias.set(bias);
    }

    private Call begin() {
        if (pool.isClosed()) throw new IllegalStateException("the engine is closed");
        return calls.take();
    }

    private void end(Call call, Object weights) {
        call.tidy();
        calls.give(call);
        // Otherwise the cleaner could close a weight or this engine before the call has taken hold of it.
        Reference.reachabilityFence(weights);
        Reference.reachabilityFence(this);
    }

    private static final class Shared {
        static final Engine ENGINE = new Engine(new Builder(), false);
    }

    /** An engine's settings. */
    public static final class Builder {
        private int threads = defaultThreads();
        private Compute compute = Compute.FP32;
        private @Nullable Executor executor;

        private Builder() {}

        /**
         * {@return this builder, with the most threads that work on one call}
         *
         * @param count from 1 to 1024, the caller included
         */
        public Builder threads(int count) {
            if (count < 1 || count > MOST_THREADS)
                throw Checks.bad("threads must be from 1 to %d, not %d", MOST_THREADS, count);
            threads = count;
            return this;
        }

        /**
         * {@return this builder, with a compute mode}
         *
         * @param mode the arithmetic of every call
         */
        public Builder compute(Compute mode) {
            compute = Objects.requireNonNull(mode, "compute");
            return this;
        }

        /**
         * {@return this builder, for an engine that starts no threads of its own} The caller does whatever work the
         * executor refuses or is slow to start, so a call from one of the executor's own threads cannot deadlock.
         *
         * @param host runs up to {@code threads - 1} helpers at a time; the engine never shuts it down
         */
        public Builder executor(Executor host) {
            executor = Objects.requireNonNull(host, "executor");
            return this;
        }

        /** {@return a new engine} */
        public Engine build() {
            return new Engine(this, true);
        }
    }
}

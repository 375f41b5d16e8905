package dev.narrowmul.run;

import dev.narrowmul.Route;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Platform;
import dev.narrowmul.kernel.Reading;
import dev.narrowmul.pack.Lease;
import dev.narrowmul.pack.Packed;
import java.util.Arrays;

/** One input times some weights, a block of rows at a time: stage the rows, then multiply. An engine reuses it. */
public final class Call {
    /** Floats of staged activations to aim for. A narrow weight is cheap to read again, so its rows stay in cache. */
    private static final int BLOCK_FLOATS = 4 << 20;

    private static final int NARROW_BLOCK_FLOATS = 1 << 20;
    private static final int NARROW = 1024;

    private static final int FEWEST_BLOCK_ROWS = 48;

    /** Staging fewer values than this is quicker than handing them to other threads. */
    private static final int SHARED_STAGING = 1 << 14;

    private static final Reading[] READINGS = Reading.values();

    public final Operand input = new Operand();

    private final Pool pool;
    private final boolean int8;
    private final Job job;
    private final Workbench bench = new Workbench();
    private final Job.Task stageRows = this::stageRows;
    private final Job.Task multiply = this::multiply;

    /** The current block's rows: those of the input, or their copy in the inbox. */
    private final Operand block = new Operand();

    private final Buffer inbox = new Buffer();
    private Product[] products = {};
    private int[] taskEnds = {};
    private int count;
    private int rows;
    private int stagingTasks;

    public Call(Pool pool, boolean int8) {
        this.pool = pool;
        this.int8 = int8;
        job = new Job(pool.threads());
    }

    /** Adds a weight, whose lease this call holds until {@link #tidy}. The caller sets the product's operands. */
    public Product add(Lease lease) {
        if (count == products.length) {
            Product added = new Product();
            taskEnds = new int[count + 1];
            products = Arrays.copyOf(products, count + 1);
            products[count] = added;
        }
        Product product = products[count];
        product.lease = lease.acquire();
        product.weight = lease.packed;
        count++;
        return product;
    }

    public void run(long m) {
        long columns = 0;
        for (int p = 0; p < count; p++) columns += products[p].weight.n();
        if (m == 0 || columns == 0) return;
        int k = products[0].weight.k();
        int threads = Router.threads(m, columns, k, pool.threads());
        long rowFloats = threads > 1 && input.isConfined() ? k : 0;
        for (int p = 0; p < count; p++) {
            Product product = products[p];
            protectFrom(product, m);
            if (needsStaging(product.weight)) rowFloats += Activations.rowSize(product.weight);
            if (threads > 1 && product.output.isConfined()) rowFloats += product.weight.n();
            if (threads > 1 && product.bias.isConfined()) copyBias(product);
        }
        long blocks = Math.ceilDiv(m, blockRows(rowFloats, columns, threads));
        for (long b = 0, first = 0; b < blocks; b++, first += rows) {
            rows = (int) Math.ceilDiv(m - first, blocks - b);
            runBlock(m, first, k, threads);
        }
    }

    public void tidy() {
        input.clear();
        block.clear();
        inbox.trim();
        bench.tidy();
        while (count > 0) products[--count].tidy();
    }

    private static long blockRows(long rowFloats, long columns, int threads) {
        long floats = Math.max(1, rowFloats);
        long fewest = Math.clamp((1 << 28) / floats, 1, FEWEST_BLOCK_ROWS);
        return Math.clamp(
                (columns > NARROW ? BLOCK_FLOATS : NARROW_BLOCK_FLOATS) / floats,
                fewest,
                rowFloats == 0 ? 1 << 20 : Math.max(fewest, (long) threads * Frame.MOST_ROWS));
    }

    /** Copies whatever this product's output would overwrite before it is read. */
    private void protectFrom(Product writer, long m) {
        int k = writer.weight.k();
        int n = writer.weight.n();
        if (input.overlaps(m, k, writer.output, m, n)) input.detach(m, k, bench.converter);
        for (int p = 0; p < count; p++) {
            if (products[p].bias.overlaps(1, products[p].weight.n(), writer.output, m, n)) copyBias(products[p]);
        }
    }

    private void copyBias(Product product) {
        int n = product.weight.n();
        float[] copy = product.biasCopy.atLeast(n);
        product.bias.read(0, 0, copy, 0, n, bench.converter);
        product.bias.set(copy, 0, n);
    }

    private void runBlock(long m, long first, int k, int threads) {
        // Other threads may not touch a confined segment, so the caller carries its rows in and out.
        if (threads > 1 && input.isConfined()) {
            block.set(inbox.atLeast((long) rows * k), 0, k);
            input.readRows(first, rows, k, block.array, bench.converter);
        } else {
            block.set(input, first);
        }
        for (Reading reading : READINGS) {
            if (reading == Reading.SUBNORMAL && Platform.threadLosesSubnormals()) continue;
            stage(m, k, threads, reading);
            if (stagedExactly()) break;
        }
        int tasks = 0;
        for (int p = 0; p < count; p++) {
            Product product = products[p];
            int n = product.weight.n();
            if (threads > 1 && product.output.isConfined())
                product.target.set(product.outbox.atLeast((long) rows * n), 0, n);
            else product.target.set(product.output, first);
            taskEnds[p] = tasks += n == 0 ? 0 : product.divide(rows, threads);
        }
        pool.run(job, multiply, tasks, threads, bench);
        for (int p = 0; threads > 1 && p < count; p++) {
            Product product = products[p];
            if (!product.output.isConfined()) continue;
            product.output.writeRows(first, rows, 0, product.weight.n(), product.target.array, bench.converter);
        }
    }

    private void stage(long m, int k, int threads, Reading reading) {
        boolean any = false;
        for (int p = 0; p < count; p++) {
            Product product = products[p];
            Packed weight = product.weight;
            product.route = Router.route(m, weight.codes().coding(), weight.n());
            if (product.route == Route.GEMV && reading == Reading.DECODED) product.route = Route.GEMM;
            product.staged = needsStaging(weight) ? stagedEarlier(p) : null;
            if (product.staged != product.own) continue;
            product.own.prepare(weight, rows, rounds(weight), product.route == Route.GEMV ? reading : Reading.DECODED);
            any = true;
        }
        if (!any) return;
        stagingTasks = (long) rows * k < SHARED_STAGING ? 1 : Math.min(rows, 2 * threads);
        pool.run(job, stageRows, stagingTasks, threads, bench);
    }

    /** The activations of an earlier product if they suit product {@code p}, and otherwise its own. */
    private Activations stagedEarlier(int p) {
        for (int earlier = 0; earlier < p; earlier++) {
            Activations staged = products[earlier].staged;
            if (staged != null && staged.suits(products[p].weight)) return staged;
        }
        return products[p].own;
    }

    /** False if an activation was too large or too small for its tiles' gains. */
    private boolean stagedExactly() {
        for (int p = 0; p < count; p++) {
            if (products[p].staged != null && !products[p].staged.exact) return false;
        }
        return true;
    }

    private boolean needsStaging(Packed weight) {
        return !weight.isThin() || weight.regrouping() != null || rounds(weight);
    }

    private boolean rounds(Packed weight) {
        return int8 && weight.scales().finish().isQuantized();
    }

    private void stageRows(int task, Workbench on) {
        for (int p = 0; p < count; p++) {
            Activations own = products[p].own;
            if (products[p].staged != own) continue;
            int end = (int) ((long) rows * (task + 1) / stagingTasks);
            own.stage(block, (int) ((long) rows * task / stagingTasks), end, on);
        }
    }

    private void multiply(int task, Workbench on) {
        int p = 0;
        while (task >= taskEnds[p]) p++;
        products[p].run(p == 0 ? task : task - taskEnds[p - 1], block, on);
    }
}

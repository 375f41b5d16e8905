package dev.narrowmul.jmh;

import dev.narrowmul.Compute;
import dev.narrowmul.Engine;
import dev.narrowmul.Format;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.TearDown;

/** One product through the Java API. */
public class LinearBenchmark extends Timed {
    /** Where the weight comes from. */
    public enum Source {
        DRAM(256L << 20),
        CACHE(0);

        private final long rotatedBytes;

        Source(long rotatedBytes) {
            this.rotatedBytes = rotatedBytes;
        }
    }

    @Param({"F16", "BF16", "NBITS4", "Q4_0"})
    public Format format;

    @Param({"2048x2048", "4096x4096", "4096x11008", "11008x4096"})
    public String shape;

    @Param({"1", "4", "16", "256"})
    public int m;

    @Param("DRAM")
    public Source source;

    @Param("FP32")
    public Compute compute;

    /** 0 is one for each processor. */
    @Param("0")
    public int threads;

    private Product product;

    @Setup
    public void prepare() {
        Engine.Builder builder = Engine.builder().compute(compute);
        Engine engine = (threads == 0 ? builder : builder.threads(threads)).build();
        product = new Product(engine, Samples.packer(format, Shape.parse(shape)), m, source.rotatedBytes);
    }

    @TearDown
    public void check() {
        product.close();
    }

    @Benchmark
    public void linear() {
        product.engine.linear(product.x, product.nextWeight(), null, product.y);
    }
}

package dev.narrowmul.jmh;

import dev.narrowmul.Format;
import dev.narrowmul.Weight;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.openjdk.jmh.annotations.AuxCounters;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** Packs stored values into a weight and frees it. The secondary result `gigabytes` is the rate in GB/s. */
@BenchmarkMode(Mode.Throughput)
@OutputTimeUnit(TimeUnit.SECONDS)
public class PackBenchmark extends Timed {
    /** JMH divides this by the time taken. */
    @AuxCounters
    @State(Scope.Thread)
    public static class Packed {
        public double gigabytes;
    }

    @Param
    public Format format;

    @Param("4096x4096")
    public String shape;

    private Supplier<Weight> packer;

    @Setup
    public void prepare() {
        packer = Samples.packer(format, Shape.parse(shape));
    }

    @Benchmark
    public void pack(Packed packed) {
        try (Weight weight = packer.get()) {
            packed.gigabytes += weight.byteSize() / 1e9;
        }
    }
}

package dev.narrowmul.jmh;

import dev.narrowmul.Engine;
import dev.narrowmul.Format;
import dev.narrowmul.Matrix;
import dev.narrowmul.Weight;
import java.lang.foreign.MemorySegment;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.TearDown;

/** What each entry point costs in time and allocation, Kotlin's beside Java's, on products small enough to show it. */
public class CallBenchmark extends Timed {
    @Param({"32x32", "512x512"})
    public String shape;

    private Product product;
    private Weight weight;
    private Matrix x;
    private Matrix y;
    private MemorySegment xSegment;
    private MemorySegment ySegment;

    @Setup
    public void prepare() {
        product = new Product(Engine.shared(), Samples.packer(Format.BF16, Shape.parse(shape)), 1, 0);
        weight = product.nextWeight();
        x = Matrix.of(product.x, 1, weight.k());
        y = Matrix.of(product.y, 1, weight.n());
        xSegment = MemorySegment.ofArray(product.x);
        ySegment = MemorySegment.ofArray(product.y);
    }

    @TearDown
    public void check() {
        product.close();
    }

    @Benchmark
    public void arraysJava() {
        product.engine.linear(product.x, weight, null, product.y);
    }

    @Benchmark
    public void arraysKotlin() {
        KotlinCalls.arrays(product.engine, product.x, weight, product.y);
    }

    @Benchmark
    public void matricesJava() {
        product.engine.linear(x, weight, null, y);
    }

    @Benchmark
    public void matricesKotlin() {
        KotlinCalls.matrices(product.engine, x, weight, y);
    }

    @Benchmark
    public void segmentsJava() {
        product.engine.linear(xSegment, weight, null, ySegment);
    }
}

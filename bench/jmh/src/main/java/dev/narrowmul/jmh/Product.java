package dev.narrowmul.jmh;

import dev.narrowmul.Engine;
import dev.narrowmul.Weight;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The operands of a product, with enough copies of the weight to fill a given number of bytes. */
final class Product implements AutoCloseable {
    private static final double TOLERANCE = 0.1; // Wide enough for the int8 mode.

    final Engine engine;
    final float[] x;
    final float[] y;
    private final Weight[] copies;
    private int next;

    Product(Engine engine, Supplier<Weight> packer, int m, long bytes) {
        Weight first = packer.get();
        long others = Math.max(0, Math.ceilDiv(bytes, first.byteSize()) - 1);
        this.engine = engine;
        copies = Stream.concat(Stream.of(first), Stream.generate(packer).limit(others))
                .toArray(Weight[]::new);
        x = Samples.floats(Math.toIntExact(m * first.k()));
        y = new float[Math.toIntExact(m * first.n())];
    }

    Weight nextWeight() {
        next = next + 1 == copies.length ? 0 : next + 1;
        return copies[next];
    }

    /** Checks the last row that the benchmark left in y against float64, so that no wrong result gets a time. */
    @Override
    public void close() {
        int n = (int) copies[0].n();
        int k = (int) copies[0].k();
        for (int column = 0; column < n; column += Math.ceilDiv(n, 64)) {
            float[] weights = copies[0].rows(column);
            double sum = 0;
            double squares = 0;
            for (int i = 0; i < k; i++) {
                double term = (double) x[x.length - k + i] * weights[i];
                sum += term;
                squares += term * term;
            }
            float actual = y[y.length - n + column];
            if (!(Math.abs(actual - sum) <= TOLERANCE * Math.sqrt(squares))) {
                throw new IllegalStateException("column " + column + " is " + actual + ", not " + sum);
            }
        }
        Stream.of(copies).forEach(Weight::close);
        engine.close();
    }
}

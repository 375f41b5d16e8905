package dev.narrowmul.jmh;

import dev.narrowmul.FloatType;
import dev.narrowmul.HalfDecoder;
import java.lang.foreign.ValueLayout;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/** The three ways to decode FP16, in cache and from DRAM. */
public class HalfDecoderBenchmark extends Timed {
    @Param
    public HalfDecoder decoder;

    @Param({"4096", "16777216"})
    public int count;

    private short[] halves;
    private float[] floats;

    @Setup
    public void prepare() {
        halves = Samples.encoded(FloatType.F16, count).toArray(ValueLayout.JAVA_SHORT);
        floats = new float[count];
    }

    @Benchmark
    public void decode() {
        decoder.decode(halves, floats);
    }
}

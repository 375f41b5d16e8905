package dev.narrowmul.jmh;

import dev.narrowmul.FloatType;
import java.lang.foreign.MemorySegment;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/** Bulk conversion between native segments, both ways. */
public class CodecBenchmark extends Timed {
    @Param({"F16", "BF16", "F8_E4M3", "F8_E5M2"})
    public FloatType type;

    @Param("16777216")
    public int count;

    private MemorySegment narrow;
    private MemorySegment floats;

    @Setup
    public void prepare() {
        narrow = Samples.encoded(type, count);
        floats = Samples.encoded(FloatType.F32, count);
    }

    @Benchmark
    public void decode() {
        type.decode(narrow, floats);
    }

    @Benchmark
    public void encode() {
        type.encode(floats, narrow);
    }
}

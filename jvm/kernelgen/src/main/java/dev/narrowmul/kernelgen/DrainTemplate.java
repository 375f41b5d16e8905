package dev.narrowmul.kernelgen;

/** Adds the bias to a strip's totals and moves them to an array. */
record DrainTemplate(int vectors) implements Template {
    @Override
    public String name() {
        return "Drain";
    }

    @Override
    public void write(Body body) {
        body.nativeSegment("scratch");
        body.line("float[] bias = frame.bias, results = frame.results;");
        body.loop("int i = 0, rows = frame.depth; i < rows; i++");
        body.line("long at = frame.totalsAt + (i & 0xFFFFF) * Frame.STRIP_BYTES;");
        for (int v = 0; v < vectors; v++) {
            String total = body.loadFloats("scratch", "at + %d * Lanes.BYTES".formatted(v));
            String result = body.add(total, body.loadArray("bias", v + " * Lanes.COUNT"));
            body.storeArray(result, "results", "(i * %d + %d) * Lanes.COUNT".formatted(vectors, v));
        }
        body.close();
    }
}

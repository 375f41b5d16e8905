package dev.narrowmul.kernelgen;

/** Stages an activation row times the fused tiles' gains. It leaves zeros in the results if no digit was lost. */
record GainTemplate() implements Template {
    @Override
    public String name() {
        return "Gain";
    }

    @Override
    public void write(Body body) {
        body.line("float[] x = frame.x, out = frame.out, gains = frame.gains;");
        body.line("int outAt = frame.resultsAt, pitch = frame.resultsPitch;");
        String lost = body.variable(body.splat(0f));
        body.loop("int i = 0, depth = frame.depth; i < depth; i += Lanes.COUNT");
        String value = body.loadArray("x", "i");
        String gained = body.mul(value, body.loadArray("gains", "i & 3"));
        String back = body.mul(gained, body.loadArray("gains", "Frame.LOSSES + (i & 3)"));
        body.assign(lost, body.asFloats(body.or(body.xor(body.asInts(back), body.asInts(value)), body.asInts(lost))));
        body.storeArray(gained, "out", "outAt + (i >>> Frame.CHUNK_SHIFT) * pitch + (i & Frame.CHUNK - 1)");
        body.close();
        body.storeArray(lost, "frame.results", "0");
    }
}

package dev.narrowmul.kernelgen;

/**
 * Writes out a tile's totals, plus the bias, and leaves zeros for the next strip.
 *
 * @param onHeap whether they go to an array rather than a native segment
 */
record DrainTemplate(boolean onHeap) implements Template {
    @Override
    public String name() {
        return onHeap ? "Drain_HEAP" : "Drain_NATIVE";
    }

    @Override
    public void write(Body body) {
        body.nativeSegment("scratch");
        body.slice("totals", "scratch", "frame.targetAt", "8 * Frame.STRIP_BYTES");
        if (onHeap) body.line("float[] out = frame.out;");
        else body.nativeSegment("external");
        body.line("float[] bias = frame.bias;");
        body.line("long outAt = frame.externalAt, pitch = frame.externalPitch;");
        body.loop("int i = 0, rows = frame.depth; i < rows; i++");
        body.line("long at = (i & 7) * Frame.STRIP_BYTES, to = outAt + (i & 7) * pitch;");
        for (int v = 0; v < Main.STRIP; v++) {
            String at = "at + %d * Lanes.BYTES".formatted(v);
            String result = body.add(body.loadFloats("totals", at), body.loadArray("bias", v + " * Lanes.COUNT"));
            body.store(body.splat(0f), "totals", at);
            if (onHeap) body.storeArray(result, "out", "(int) to + %d * Lanes.COUNT".formatted(v));
            else body.store(result, "external", "4 * to + %d * Lanes.BYTES".formatted(v));
        }
        body.close();
    }
}

package dev.narrowmul.kernelgen;

/** Turns one thin row's decoded codes into its exact weights, in place. Here a block runs across the lanes. */
record DequantizeTemplate(Finish finish) implements Template {
    @Override
    public String name() {
        return "Dequantize_" + finish;
    }

    @Override
    public void write(Body body) {
        body.nativeSegment("scratch");
        body.line("long targetAt = frame.targetAt, scalesAt = frame.scalesAt;");
        body.line("int blockShift = frame.blockShift;");
        body.open("for (int i = 0, steps = frame.depth / Lanes.COUNT; i < steps; i++)");
        body.line("long at = targetAt + (i & 0xFFFFF) * Lanes.BYTES;");
        body.line("long scaleAt = scalesAt + (i * Lanes.COUNT >> blockShift) * Frame.STRIP_BYTES;");
        String offset = "scratch.get(Lanes.FLOAT, scaleAt + Frame.OFFSETS)";
        String value = body.loadFloats("scratch", "at");
        if (finish == Finish.CENTERED) value = body.sub(value, body.splat("frame.center"));
        if (finish == Finish.ZERO_POINT) value = body.sub(value, body.splat(offset));
        value = body.mul(value, body.splat("scratch.get(Lanes.FLOAT, scaleAt)"));
        if (finish == Finish.MINIMUM) value = body.add(value, body.splat(offset));
        body.store(value, "scratch", "at");
        body.close();
    }
}

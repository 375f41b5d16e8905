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
        body.slice("values", "scratch", "frame.targetAt", "Frame.THIN_PIECE * 4");
        body.slice("scales", "scratch", "frame.scalesAt", "2 * Frame.OFFSETS");
        body.line("int blockShift = frame.blockShift;");
        body.line("float center = frame.center;");
        body.loop("int i = 0, steps = frame.depth / Lanes.COUNT; i < steps; i++");
        body.line("long at = (i * Lanes.COUNT & Frame.THIN_PIECE - Lanes.COUNT) * 4L;");
        body.line("long scaleAt = (i * Lanes.COUNT >> blockShift & Frame.WINDOW - 1) * Frame.STRIP_BYTES;");
        String offset = "scales.get(Lanes.FLOAT, scaleAt + Frame.OFFSETS)";
        String value = body.loadFloats("values", "at");
        if (finish == Finish.CENTERED) value = body.sub(value, body.splat("center"));
        if (finish == Finish.ZERO_POINT) value = body.sub(value, body.splat(offset));
        value = body.mul(value, body.splat("scales.get(Lanes.FLOAT, scaleAt)"));
        if (finish == Finish.MINIMUM) value = body.add(value, body.splat(offset));
        body.store(value, "values", "at");
        body.close();
    }
}

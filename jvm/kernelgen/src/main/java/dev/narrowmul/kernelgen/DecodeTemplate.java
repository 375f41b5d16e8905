package dev.narrowmul.kernelgen;

/** Decodes {@code vectors} panels into interleaved float32 panels in the scratch. Codes stay unscaled. */
record DecodeTemplate(Coding coding, int vectors) implements Template {
    private static final int STEP = 4;

    @Override
    public String name() {
        return "Decode_%s_%d".formatted(coding.name(), vectors);
    }

    @Override
    public void write(Body body) {
        body.nativeSegment("source");
        body.nativeSegment("scratch");
        String[] panels = Template.panelOffsets(body, vectors);
        body.line("long targetAt = frame.targetAt;");
        body.open("for (int i = 0, steps = frame.depth / %d; i < steps; i++)", STEP);
        body.line("long at = targetAt + (i & 0xFFFFF) * %d * Lanes.BYTES;", STEP * vectors);
        for (int v = 0; v < vectors; v++) {
            for (int j = 0; j < STEP; j++) {
                String value = coding.value(new Step(body, STEP, panels[v]), j);
                if (coding.exponent(j) != 0) value = body.mul(value, body.splat(Math.scalb(1f, -coding.exponent(j))));
                body.store(value, "scratch", "at + %d * Lanes.BYTES".formatted(j * vectors + v));
            }
        }
        body.close();
    }
}

package dev.narrowmul.kernelgen;

/** Decodes {@code vectors} panels into float32 panels in the scratch. Codes stay unscaled. */
record DecodeTemplate(Coding coding, int vectors) implements Template {
    private static final int STEP = 4;

    @Override
    public String name() {
        return "Decode_%s_%d".formatted(coding.name(), vectors);
    }

    @Override
    public void write(Body body) {
        Panel[] panels = Panel.strip(body, coding, vectors);
        body.nativeSegment("scratch");
        body.slice("target", "scratch", "frame.targetAt", vectors + " * Frame.PANEL_PITCH");
        body.open("for (int i = 0, steps = frame.depth / %d; i < steps; i++)", STEP);
        body.line("long at = (i * %d & Frame.PANEL_DEPTH - %d) * Lanes.BYTES;", STEP, STEP);
        for (int v = 0; v < vectors; v++) {
            for (int j = 0; j < STEP; j++) {
                String value = coding.value(new Step(body, STEP, panels[v]), j);
                if (coding.exponent(j) != 0) value = body.mul(value, body.splat(Math.scalb(1f, -coding.exponent(j))));
                body.store(value, "target", "at + %d * Lanes.BYTES + %d * Frame.PANEL_PITCH".formatted(j, v));
            }
        }
        body.close();
    }
}

package dev.narrowmul.kernelgen;

/** Decodes {@code vectors} panels into float32 panels in the scratch. Codes stay unscaled. */
record DecodeTemplate(Coding coding, int vectors) implements Template {
    @Override
    public String name() {
        return "Decode_%s_%d".formatted(coding.name(), vectors);
    }

    @Override
    public void write(Body body) {
        int size = Math.max(4, coding.leastStep());
        Panel[] panels = Panel.strip(body, coding, vectors);
        body.nativeSegment("scratch");
        body.slice("target", "scratch", "frame.targetAt", vectors + " * Frame.PANEL_PITCH");
        body.loop("int i = 0, steps = frame.depth / %d; i < steps; i++", size);
        body.line("long at = (i * %d & Frame.PANEL_DEPTH - %d) * Lanes.BYTES;", size, size);
        for (int v = 0; v < vectors; v++) {
            for (int j = 0; j < size; j++) {
                String value = coding.exactValue(new Step(body, size, panels[v]), j);
                body.store(value, "target", "at + %d * Lanes.BYTES + %d * Frame.PANEL_PITCH".formatted(j, v));
            }
        }
        body.close();
    }
}

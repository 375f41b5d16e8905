package dev.narrowmul.kernelgen;

/** Decodes one output of a strip's scale records, the scales or the minimums, into the scratch. */
record ScaleTemplate(ScaleRecord record, int output) implements Template {
    @Override
    public String name() {
        return "Scales_" + record + "_" + output;
    }

    @Override
    public void write(Body body) {
        // A record of many blocks fills a method with one panel, and a short one would be all loop overhead.
        int together = record.blocks <= 2 ? Main.STRIP : 1;
        int turns = Main.STRIP / together;
        body.nativeSegment("source");
        body.nativeSegment("scratch");
        body.slice("target", "scratch", "frame.targetAt", "Frame.OFFSETS");
        Panel[] panels = new Panel[together];
        for (int v = 0; together > 1 && v < together; v++) panels[v] = Panel.checked(body, Integer.toString(v));
        body.loop("int i = 0, turns = frame.depth * %d; i < turns; i++", turns);
        body.line("int panel = i & %d, record = i >> %d & Frame.WINDOW / %d - 1;", turns - 1, turns / 2, record.blocks);
        body.line("long at = record * %d * Frame.STRIP_BYTES + panel * Lanes.BYTES;", record.blocks);
        for (int v = 0; v < together; v++) {
            Panel panel = together > 1 ? panels[v] : Panel.checked(body, "panel");
            for (int block = 0; block < record.blocks; block++) {
                String at = "at + %d * Frame.STRIP_BYTES + %d * Lanes.BYTES".formatted(block, v);
                body.store(record.decode(body, panel, output, block), "target", at);
            }
        }
        body.close();
    }
}

package dev.narrowmul.kernelgen;

/** Decodes one output of a strip's scale records, the scales or the minimums, into the scratch. */
record ScaleTemplate(ScaleRecord record, int output) implements Template {
    @Override
    public String name() {
        return "Scales_" + record + "_" + output;
    }

    @Override
    public void write(Body body) {
        body.nativeSegment("source");
        body.nativeSegment("scratch");
        body.line("long wordPitch = frame.wordPitch, targetAt = frame.targetAt;");
        body.open("for (int i = 0, turns = frame.depth * Frame.STRIP; i < turns; i++)");
        body.line("int panel = i & Frame.STRIP - 1, record = i / Frame.STRIP;");
        body.line("long at = targetAt + record * %d * Frame.STRIP_BYTES + panel * Lanes.BYTES;", record.blocks);
        Step step = new Step(body, 1, Template.panelOffset(body, "panel"));
        var fields = new ScaleRecord.Fields(body, word -> step.word("record * %d + %d".formatted(record.words, word)));
        for (int block = 0; block < record.blocks; block++) {
            body.store(record.outputs[output].of(fields, block), "scratch", "at + %d * Frame.STRIP_BYTES".formatted(block));
        }
        body.close();
    }
}

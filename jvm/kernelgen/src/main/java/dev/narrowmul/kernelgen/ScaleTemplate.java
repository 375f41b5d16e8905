package dev.narrowmul.kernelgen;

/** Decodes one panel's scale records into the scratch, a strip's width apart. */
record ScaleTemplate(ScaleRecord record) implements Template {
    @Override
    public String name() {
        return "Scales_" + record;
    }

    @Override
    public void write(Body body) {
        body.nativeSegment("source");
        body.nativeSegment("scratch");
        body.line("long sourceAt = frame.sourceAt, targetAt = frame.targetAt;");
        body.open("for (int i = 0, records = frame.depth; i < records; i++)");
        body.line("long at = targetAt + (i & 0xFFFFF) * %d * Frame.STRIP_BYTES;", record.blocks);
        Step step = new Step(body, 1, "sourceAt");
        var fields = new ScaleRecord.Fields(body, word -> step.word("i * %d + %d".formatted(record.words, word)));
        for (int block = 0; block < record.blocks; block++) {
            for (int output = 0; output < record.outputs.length; output++) {
                String offset = "at + %d * Frame.OFFSETS + %d * Frame.STRIP_BYTES".formatted(output, block);
                body.store(record.outputs[output].of(fields, block), "scratch", offset);
            }
        }
        body.close();
    }
}

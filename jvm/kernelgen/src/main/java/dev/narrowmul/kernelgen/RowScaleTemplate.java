package dev.narrowmul.kernelgen;

/** Decodes one output of one panel's scale records into an array, from which the row kernels take single scales. */
record RowScaleTemplate(ScaleRecord record, int output) implements Template {
    @Override
    public String name() {
        return "RowScales_" + record + "_" + output;
    }

    @Override
    public void write(Body body) {
        body.nativeSegment("source");
        body.line("float[] target = frame.rowScales;");
        body.line("int targetAt = (int) frame.targetAt;");
        Panel panel = Panel.checked(body, "0");
        body.loop("int record = 0, records = frame.depth; record < records; record++");
        body.line("int at = targetAt + record * %d * Lanes.COUNT & Integer.MAX_VALUE;", record.blocks);
        for (int block = 0; block < record.blocks; block++) {
            body.storeArray(
                    record.decode(body, panel, output, block), "target", "at + %d * Lanes.COUNT".formatted(block));
        }
        body.close();
    }
}

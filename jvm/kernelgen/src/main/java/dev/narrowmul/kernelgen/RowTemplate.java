package dev.narrowmul.kernelgen;

/**
 * Decodes one panel into the scratch. A thin row is such a panel, with its blocks across the lanes, and any finish but
 * the plain one gives its exact weights.
 */
record RowTemplate(Coding coding, Finish finish) implements Template {
    @Override
    public String name() {
        return "Row_%s_%s".formatted(coding.name(), finish);
    }

    @Override
    public void write(Body body) {
        int size = coding instanceof Coding.Codes ? 8 : Math.max(4, coding.leastStep());
        Panel panel = Panel.strip(body, coding, 1)[0];
        body.nativeSegment("scratch");
        body.slice("target", "scratch", "frame.targetAt", "Frame.THIN_CHUNK * 4");
        body.line("float[] scales = frame.rowScales;");
        body.line("int scalesAt = (int) frame.scalesAt, blockShift = frame.blockShift;");
        body.line("float center = frame.center;");
        body.loop("int i = 0, steps = frame.depth / %d; i < steps; i++", size);
        body.line("int first = i * %1$d * Lanes.COUNT & Frame.THIN_CHUNK - %1$d * Lanes.COUNT;", size);
        for (int j = 0; j < size; j++) {
            String value = coding.exactValue(new Step(body, size, panel), j);
            if (finish != Finish.PLAIN) value = scaled(body, value, j);
            body.store(value, "target", "first * 4L + %d * Lanes.BYTES".formatted(j));
        }
        body.close();
    }

    private String scaled(Body body, String code, int j) {
        String at = body.let("int", "scalesAt + (first + %d * Lanes.COUNT >> blockShift) * Lanes.COUNT", j);
        String offset = "scales[%s + Frame.ROW_OFFSETS]".formatted(at);
        String value = code;
        if (finish == Finish.CENTERED) value = body.sub(value, body.splat("center"));
        if (finish == Finish.ZERO_POINT) value = body.sub(value, body.splat(offset));
        value = body.mul(value, body.splat("scales[%s]".formatted(at)));
        return finish == Finish.MINIMUM ? body.add(value, body.splat(offset)) : value;
    }
}

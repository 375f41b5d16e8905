package dev.narrowmul.kernelgen;

/**
 * Reduces each group of an activation row to its sum or its largest magnitude, through 16 interleaved partial results.
 * A NaN counts as the largest.
 */
record FoldTemplate(int lanes, boolean largest) implements Template {
    private static final int PARTIALS = 16;

    @Override
    public String name() {
        return (largest ? "Largest_" : "Sums_") + lanes;
    }

    @Override
    public void write(Body body) {
        body.line("float[] x = frame.x, out = frame.out;");
        body.line("int steps = frame.depth / %d, groupSteps = frame.group / %d, group = 0;", PARTIALS, PARTIALS);
        body.line("int groupEnd = Math.min(groupSteps, steps) - 1;");
        String[] partial = new String[PARTIALS / lanes];
        for (int s = 0; s < partial.length; s++) partial[s] = body.variable(body.splat(0f));
        body.loop("int i = 0; i < steps; i++");
        for (int s = 0; s < partial.length; s++) {
            String value = body.loadArray("x", "i * %d + %d".formatted(PARTIALS, s * lanes));
            if (largest) value = body.asFloats(body.and(body.asInts(value), 0x7FFFFFFF));
            body.assign(partial[s], combine(body, value, partial[s]));
        }
        body.open("if (i == groupEnd)");
        body.line("out[group++] = %s;", body.fold(partial, lanes, (a, b) -> combine(body, a, b)));
        for (String each : partial) body.assign(each, body.splat(0f));
        body.line("groupEnd = Math.min(groupEnd + groupSteps, steps - 1);");
        body.close();
        body.close();
    }

    private String combine(Body body, String a, String b) {
        return largest ? body.asFloats(body.maxInts(body.asInts(a), body.asInts(b))) : body.add(a, b);
    }
}

package dev.narrowmul.kernelgen;

/**
 * The swap kernel for short rows, where folding across lanes would cost more than the products. The outputs lie across
 * the lanes, so each of the 32 partial sums is a vector. A pass takes four of them, and the passes are folded at the end.
 */
record ShortDotTemplate() implements Template {
    private static final int ROWS = 3;
    private static final int SUMS_PER_PASS = 4;
    private static final int MOST_PASSES = 8;

    @Override
    public String name() {
        return "Dot_SHORT";
    }

    @Override
    public void write(Body body) {
        body.nativeSegment("scratch");
        body.slice("weights", "scratch", "frame.targetAt", "Frame.SHORT_PANEL");
        body.slice("totals", "scratch", "frame.totalsAt", "Frame.SHORT_TOTALS");
        body.line("float[] x = frame.x, results = frame.results;");
        body.line("int steps = frame.depth / %d, passes = Math.min(steps, %d);", SUMS_PER_PASS, MOST_PASSES);
        body.line("int passSteps = Math.max(1, steps / %d), passEnd = passSteps - 1, pass = 0, xAt = 0;", MOST_PASSES);
        String[][] sums = new String[ROWS][SUMS_PER_PASS];
        for (String[] row : sums) {
            for (int s = 0; s < SUMS_PER_PASS; s++) row[s] = body.variable(body.splat(0f));
        }
        body.loop("int i = 0; i < steps; i++");
        body.line("long at = (i * %d & Frame.CHUNK - %d) * Lanes.BYTES;", SUMS_PER_PASS, SUMS_PER_PASS);
        for (int s = 0; s < SUMS_PER_PASS; s++) {
            String weights = body.loadFloats("weights", "at + %d * Lanes.BYTES".formatted(s));
            String at = body.let("int", "(xAt + %d * passes) & Frame.CHUNK - 1", s);
            for (int r = 0; r < ROWS; r++) {
                String activation = body.splat("x[%s + %d * Frame.PITCH]".formatted(at, r));
                body.accumulate(sums[r][s], weights, activation);
            }
        }
        body.line("xAt += %d;", SUMS_PER_PASS * MOST_PASSES);
        body.open("if (i == passEnd)");
        for (int r = 0; r < ROWS; r++) {
            body.store(
                    body.foldSlices(sums[r], body::add), "totals", total("(pass & %d)".formatted(MOST_PASSES - 1), r));
            for (String sum : sums[r]) body.assign(sum, body.splat(0f));
        }
        body.line("xAt = ++pass;");
        body.line("passEnd += passSteps;");
        body.close();
        body.close();
        for (int r = 0; r < ROWS; r++) finishRow(body, r);
    }

    private void finishRow(Body body, int row) {
        String[] passes = new String[MOST_PASSES];
        for (int p = 0; p < MOST_PASSES; p++) passes[p] = body.loadFloats("totals", total(Integer.toString(p), row));
        // A long row's total starts at zero too, which turns -0 into +0.
        String total = body.add(body.splat(0f), body.foldSlices(passes, body::add));
        String result = body.add(total, body.loadArray("frame.bias", "frame.biasAt"));
        body.storeArray(result, "results", "frame.resultsAt + %d * frame.resultsPitch".formatted(row));
    }

    private String total(String pass, int row) {
        return "(%s * %d + %d) * Lanes.BYTES".formatted(pass, ROWS, row);
    }
}

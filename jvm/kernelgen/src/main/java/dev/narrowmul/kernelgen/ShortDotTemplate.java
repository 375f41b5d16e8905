package dev.narrowmul.kernelgen;

/**
 * The swap kernel for short rows, where folding across lanes would cost more than the products. The outputs lie across
 * the lanes, so each of the 32 partial sums is a vector. A pass takes four of them, and the passes are folded at the end.
 *
 * @param passes 8, or fewer for rows of up to 16 values, whose other partial sums would stay zero
 */
record ShortDotTemplate(int passes) implements Template {
    private static final int ROWS = 3;
    private static final int SUMS_PER_PASS = 4;

    @Override
    public String name() {
        return "Dot_SHORT_" + passes;
    }

    @Override
    public void write(Body body) {
        body.nativeSegment("scratch");
        body.slice("weights", "scratch", "frame.targetAt", "Frame.SHORT_PANEL");
        body.slice("totals", "scratch", "frame.totalsAt", "Frame.SHORT_TOTALS");
        body.line("float[] x = frame.x, results = frame.results;");
        body.line("int steps = frame.depth / %d, passSteps = steps / %d;", SUMS_PER_PASS, passes);
        body.line("int passEnd = passSteps - 1, pass = 0, xAt = 0;");
        String[][] sums = new String[ROWS][SUMS_PER_PASS];
        for (String[] row : sums) {
            for (int s = 0; s < SUMS_PER_PASS; s++) row[s] = body.variable(body.splat(0f));
        }
        body.loop("int i = 0; i < steps; i++");
        body.line("long at = (i * %d & Frame.CHUNK - %d) * Lanes.BYTES;", SUMS_PER_PASS, SUMS_PER_PASS);
        for (int s = 0; s < SUMS_PER_PASS; s++) {
            String weights = body.loadFloats("weights", "at + %d * Lanes.BYTES".formatted(s));
            String at = body.let("int", "xAt & Integer.MAX_VALUE") + " + " + s * passes;
            for (int r = 0; r < ROWS; r++) {
                String activation = body.splat("x[%s + %d * Frame.PITCH]".formatted(at, r));
                body.accumulate(sums[r][s], weights, activation);
            }
        }
        body.line("xAt += %d;", SUMS_PER_PASS * passes);
        body.open("if (i == passEnd)");
        for (int r = 0; r < ROWS; r++) {
            body.store(body.foldSlices(sums[r], body::add), "totals", total("(pass & %d)".formatted(passes - 1), r));
            for (String sum : sums[r]) body.assign(sum, body.splat(0f));
        }
        body.line("xAt = ++pass;");
        body.line("passEnd += passSteps;");
        body.close();
        body.close();
        for (int r = 0; r < ROWS; r++) finishRow(body, r);
    }

    private void finishRow(Body body, int row) {
        String[] totals = new String[passes];
        for (int p = 0; p < passes; p++) totals[p] = body.loadFloats("totals", total(Integer.toString(p), row));
        // A long row's total starts at zero too, which turns -0 into +0.
        String total = body.add(body.splat(0f), body.foldSlices(totals, body::add));
        String result = body.add(total, body.loadArray("frame.bias", "frame.biasAt"));
        body.storeArray(result, "results", "frame.resultsAt + %d * frame.resultsPitch".formatted(row));
    }

    private String total(String pass, int row) {
        return "(%s * %d + %d) * Lanes.BYTES".formatted(pass, ROWS, row);
    }
}

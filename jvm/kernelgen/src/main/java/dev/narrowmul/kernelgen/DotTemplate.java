package dev.narrowmul.kernelgen;

/**
 * The swap kernel: dot products of activation rows with decoded weight rows, each in 32 interleaved partial sums.
 *
 * @param onHeap whether the activations are in an array rather than a native segment
 */
record DotTemplate(int lanes, int rows, int columns, boolean onHeap) implements Template {
    private static final int PARTIAL_SUMS = 32;

    @Override
    public String name() {
        return "Dot_%d_%dx%d_%s".formatted(lanes, rows, columns, onHeap ? "HEAP" : "NATIVE");
    }

    @Override
    public void write(Body body) {
        int slices = PARTIAL_SUMS / lanes;
        if (onHeap) body.line("float[] x = frame.x;");
        else body.nativeSegment("external");
        body.nativeSegment("source");
        String[] x = new String[rows];
        for (int r = 0; r < rows; r++) {
            x[r] = body.let(
                    "long",
                    onHeap ? "%s" : "(%s) * 4",
                    offset(r, "frame.externalAt", "frame.externalPitch", "frame.rows"));
        }
        for (int c = 0; c < columns; c++) {
            String at = offset(c, "frame.sourceAt", "frame.sourcePitch", "frame.panels");
            body.slice("weights" + c, "source", at, "Frame.THIN_CHUNK * 4");
        }
        String[][][] sums = new String[rows][columns][slices];
        for (String[][] row : sums) {
            for (String[] output : row) {
                for (int s = 0; s < slices; s++) output[s] = body.variable(body.splat(0f));
            }
        }
        // The mask stops C2 from unrolling the loop, which would spill the sums.
        String inArray = "((int) %s + i * %d & Integer.MAX_VALUE) + %d";
        body.loop("int i = 0, steps = frame.depth / %d; i < steps; i++", PARTIAL_SUMS);
        for (int s = 0; s < slices; s++) {
            String at = body.let(
                    "long",
                    "(i * %d & Frame.THIN_CHUNK - 1 & -%d) * 4L + %d",
                    PARTIAL_SUMS,
                    PARTIAL_SUMS,
                    4 * lanes * s);
            for (int r = 0; r < rows; r++) {
                for (int c = 0; c < columns; c++) {
                    String weights = body.loadFloats("weights" + c, at);
                    String activations = onHeap
                            ? body.loadArray("x", inArray.formatted(x[r], PARTIAL_SUMS, lanes * s))
                            : body.loadFloats("external", x[r] + " + " + at);
                    body.accumulate(sums[r][c][s], weights, activations);
                }
            }
        }
        body.close();
        for (int r = 0; r < rows; r++) {
            for (int c = 0; c < columns; c++) {
                body.line(
                        "frame.results[frame.resultsAt + %d * frame.resultsPitch + %d] += %s;",
                        r, c, body.fold(sums[r][c], lanes, body::add));
            }
        }
    }

    /** Where a row starts. Those past the last repeat it, so no edge kernel is needed. */
    private static String offset(int row, String first, String pitch, String available) {
        return "%s + Math.min(%d, %s - 1) * %s".formatted(first, row, available, pitch);
    }
}

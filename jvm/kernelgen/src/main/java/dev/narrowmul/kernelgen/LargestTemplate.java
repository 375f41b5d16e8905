package dev.narrowmul.kernelgen;

/** Finds the largest magnitude in each block of an activation row. A NaN counts as the largest. */
record LargestTemplate(int lanes) implements Template {
    @Override
    public String name() {
        return "Largest_" + lanes;
    }

    @Override
    public void write(Body body) {
        body.line("float[] x = frame.x, out = frame.out;");
        body.line("int steps = frame.depth / %d, blockSteps = frame.group / %d, block = 0;", lanes, lanes);
        body.line("int blockEnd = Math.min(blockSteps, steps) - 1;");
        String largest = body.variable(body.splat(0f));
        body.loop("int i = 0; i < steps; i++");
        String magnitude = body.asFloats(body.and(body.asInts(body.loadArray("x", "i * " + lanes)), 0x7FFFFFFF));
        body.assign(largest, larger(body, magnitude, largest));
        body.open("if (i == blockEnd)");
        body.line("out[block++] = %s;", body.fold(new String[] {largest}, lanes, (a, b) -> larger(body, a, b)));
        body.assign(largest, body.splat(0f));
        body.line("blockEnd = Math.min(blockEnd + blockSteps, steps - 1);");
        body.close();
        body.close();
    }

    private static String larger(Body body, String a, String b) {
        return body.asFloats(body.maxInts(body.asInts(a), body.asInts(b)));
    }
}

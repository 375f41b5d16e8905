package dev.narrowmul.kernelgen;

/**
 * Stages activation rows for the tiles: their values, padded with zeros, and each group's sum through 16 interleaved
 * partial sums.
 *
 * @param withGains whether to multiply the values by the gains, and leave zeros in the results if that cost no digit
 */
record StageTemplate(int lanes, boolean withGains) implements Template {
    private static final int PARTIALS = 16;

    @Override
    public String name() {
        return "Stage_" + lanes + (withGains ? "_GAINS" : "_PLAIN");
    }

    @Override
    public void write(Body body) {
        body.line("float[] x = frame.x, out = frame.out, gains = frame.gains;");
        body.line("int length = frame.depth, depth = length + %d & -%d, group = frame.group;", PARTIALS - 1, PARTIALS);
        body.line("int from = frame.xAt, to = frame.resultsAt, at = 0, groupEnd = Math.min(group, depth);");
        body.line("int pitch = frame.resultsPitch, groupShift = Integer.numberOfTrailingZeros(group);");
        if (withGains) body.line("float floor = gains[Frame.FLOOR], ceiling = gains[Frame.FLOOR + 1];");
        String lost = body.variable(body.splat(0f));
        String[] partial = new String[PARTIALS / lanes];
        for (int s = 0; s < partial.length; s++) partial[s] = body.variable(body.splat(0f));
        body.loop("int i = 0, steps = depth / %d * frame.rows; i < steps; i++", PARTIALS);
        body.line("int chunkAt = to + (at >> Frame.CHUNK_SHIFT) * pitch, inChunk = at & Frame.CHUNK - 1;");
        body.line("int keepAt = Math.max(0, at + %d - length);", PARTIALS);
        for (int s = 0; s < partial.length; s++) {
            String supplied = body.asInts(body.loadArray("x", "from + at + " + s * lanes));
            String value = body.asFloats(body.and(supplied, body.loadIntArray("Frame.KEEP", "keepAt + " + s * lanes)));
            body.assign(partial[s], body.add(value, partial[s]));
            body.storeArray(
                    withGains ? gained(body, value, s, lost) : value, "out", "chunkAt + inChunk + " + s * lanes);
        }
        body.line("at += %d;", PARTIALS);
        body.open("if (at == groupEnd)");
        String sum = body.fold(partial, lanes, body::add);
        body.line("out[chunkAt + Frame.CHUNK + (inChunk >> groupShift)] = %s * frame.sumFactor;", sum);
        for (String each : partial) body.assign(each, body.splat(0f));
        // A branch that one shape never takes would make C2 compile the kernel again for the next.
        body.line("int rowEnds = depth - 1 - at >> 31;");
        body.line("from += frame.xPitch & rowEnds;");
        body.line("to += Frame.PITCH & rowEnds;");
        body.line("at &= ~rowEnds;");
        body.line("groupEnd = Math.min(at + group, depth);");
        body.close();
        body.close();
        if (withGains) body.storeArray(lost, "frame.results", "0");
    }

    private String gained(Body body, String value, int slice, String lost) {
        String phase = Integer.toString(slice * lanes % 4);
        String coarse = body.mul(body.mul(value, body.splat("floor")), body.splat("ceiling"));
        String gained = body.mul(coarse, body.loadArray("gains", phase));
        String back = body.mul(gained, body.loadArray("gains", "Frame.LOSSES + " + phase));
        String changed = body.xor(body.asInts(back), body.asInts(value));
        body.assign(lost, body.asFloats(body.or(changed, body.asInts(lost))));
        return gained;
    }
}

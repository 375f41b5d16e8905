package dev.narrowmul.kernelgen;

import java.util.List;

/** BF16 in 12 bits, as the core's {@code CompactPacker} lays it out. Raw tiles take the same steps, with no branch. */
record CompactBrainFloat() implements Coding {
    @Override
    public String name() {
        return "BF16_COMPACT";
    }

    @Override
    public int bits() {
        return 12;
    }

    @Override
    public List<Finish> finishes() {
        return List.of(Finish.PLAIN);
    }

    @Override
    public int leastStep() {
        return 8;
    }

    @Override
    public int mostRows() {
        return 6;
    }

    @Override
    public void enter(Body body) {
        body.nativeSegment("spill");
        body.onEntry("int[] headers = frame.headers;");
        body.onEntry("long spillAt = frame.spillAt;");
    }

    @Override
    public String value(Step step, int j) {
        Body body = step.body();
        String header = body.let("int", "headers[i & Frame.CHUNK / 8 - 1]");
        String spillTile = body.let("int", "%s & 0x7FFFFF", header);
        String pair = j < 6
                ? body.and(word(step, j / 2), body.splatInt("0x87FF87FF | -%s >> 31".formatted(spillTile)))
                : body.xor(spareBits(step), spilled(step, spillTile));
        String unscaled = body.asFloats(j % 2 == 0 ? body.shift(pair, 16) : body.and(pair, 0xFFFF0000));
        return body.mul(unscaled, body.asFloats(body.splatInt(header + " & 0xFF800000")));
    }

    private static String spareBits(Step step) {
        Body body = step.body();
        String bits = body.and(body.shift(word(step, 0), -11), 0x000F000F);
        bits = body.or(bits, body.and(body.shift(word(step, 1), -7), 0x00F000F0));
        bits = body.or(bits, body.and(body.shift(word(step, 2), -3), 0x07000700));
        return body.or(bits, body.and(body.shift(word(step, 2), 1), 0x80008000));
    }

    private static String spilled(Step step, String tile) {
        String at = step.body().let("long", "spillAt + %s * Frame.STRIP_BYTES", tile);
        return step.body()
                .loadInts(
                        "spill",
                        "%s + %d * Lanes.BYTES".formatted(at, step.panel().index()));
    }

    private static String word(Step step, int index) {
        return step.word("i * 3 + " + index);
    }
}

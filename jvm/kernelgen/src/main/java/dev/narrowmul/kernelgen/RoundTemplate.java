package dev.narrowmul.kernelgen;

/**
 * Rounds an activation row, in place, to whole multiples of each block's unit.
 *
 * @param restores whether to multiply by the unit again, rather than leave the integers
 */
record RoundTemplate(boolean restores) implements Template {
    /** Adding and subtracting this rounds a small float to the nearest integer, ties to even. */
    private static final float LEVER = 0x1.8p23f;

    @Override
    public String name() {
        return restores ? "RoundAndRestore" : "Round";
    }

    @Override
    public void write(Body body) {
        body.line("float[] x = frame.x, units = frame.out;");
        body.line("int blockShift = frame.blockShift;");
        body.loop("int i = 0, depth = frame.depth; i < depth; i += Lanes.COUNT");
        String unit = body.splat("units[i >> blockShift]");
        String quotient = body.div(body.loadArray("x", "i"), unit);
        String rounded = body.sub(body.add(quotient, body.splat(LEVER)), body.splat(LEVER));
        body.storeArray(restores ? body.mul(rounded, unit) : rounded, "x", "i");
        body.close();
    }
}

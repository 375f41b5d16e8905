package dev.narrowmul.kernelgen;

import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Multiplies {@code rows} activation rows by {@code vectors} panels, decoding in registers, and adds each group's
 * finished sum to the totals. It is the gemv kernel; over a decoded float32 panel it is also the gemm tile.
 *
 * @param integerLanes whether products are taken in 16-bit lanes, which int8 activations and short codes allow
 */
record TileTemplate(Coding coding, Finish finish, int rows, int vectors, boolean integerLanes) implements Template {
    @Override
    public String name() {
        return "%s_%s_%s_%dx%d".formatted(integerLanes ? "IntegerTile" : "Tile", coding.name(), finish, rows, vectors);
    }

    @Override
    public String members() {
        String exponents = IntStream.range(0, 4)
                .mapToObj(j -> Integer.toString(coding.exponent(j) + coding.shortfall()))
                .collect(Collectors.joining(", "));
        return """

                @Override
                public int[] exponents() {
                    return new int[] {%s};
                }
            """.formatted(exponents);
    }

    @Override
    public void write(Body body) {
        int size = stepSize(body);
        Panel[] panels = Panel.strip(body, coding, vectors);
        body.nativeSegment("scratch");
        body.slice("totals", "scratch", "frame.totalsAt", rows + " * Frame.STRIP_BYTES");
        if (finish != Finish.PLAIN) body.slice("scales", "scratch", "frame.scalesAt", "2 * Frame.OFFSETS");
        body.line("float[] x = frame.x;");
        body.line("int xAt = frame.xAt, sumAt = frame.sumAt, steps = frame.depth / %d;", size);
        body.line("int groupSteps = frame.group / %d, groupEnd = Math.min(groupSteps, steps) - 1;", size);
        String[][] sums = new String[rows][vectors];
        for (int r = 0; r < rows; r++) {
            for (int v = 0; v < vectors; v++) sums[r][v] = body.variable(start(body, r));
        }
        // One flat loop: C2's entry code for a short inner loop costs as much as a group.
        body.loop("int i = 0; i < steps; i++");
        if (integerLanes) integerStep(body, size, panels, sums[0]);
        else floatStep(body, size, panels, sums);
        body.open("if (i == groupEnd)");
        finishGroup(body, size, sums);
        body.line("groupEnd = Math.min(groupEnd + groupSteps, steps - 1);");
        body.close();
        body.close();
    }

    private int stepSize(Body body) {
        if (integerLanes) return 16;
        if (!body.isVector() || rows * vectors > 16) return coding.leastStep();
        Coding stored = coding instanceof Subnormal subnormal ? subnormal.stored() : coding;
        if (!(stored instanceof Coding.Codes) || rows * vectors > 10) return Math.max(4, coding.leastStep());
        return rows == 1 && coding.bits() == 2 ? 16 : 8;
    }

    private void floatStep(Body body, int size, Panel[] panels, String[][] sums) {
        for (int j = 0; j < size; j++) {
            String[] values = new String[vectors];
            for (int v = 0; v < vectors; v++) values[v] = coding.value(new Step(body, size, panels[v]), j);
            // The mask keeps this range check in the loop, where it stops C2 from decoding far ahead and spilling.
            String masked = "(xAt + i * %d + (%d & -Lanes.CHECK_EVERY)) & Integer.MAX_VALUE";
            String at = body.let("int", masked, size, j) + " + (%d & Lanes.CHECK_EVERY - 1)".formatted(j);
            for (int r = 0; r < rows; r++) {
                String activation = body.splat(activation(at, r));
                for (int v = 0; v < vectors; v++) body.accumulate(sums[r][v], values[v], activation);
            }
        }
    }

    /**
     * Sixteen products of at most 127 * 15 fit a short, so both halves of a lane can be added before widening. No mask is
     * needed: the codes above a field add a multiple of the next shift, which the staged factors cancel modulo 2^16.
     */
    private void integerStep(Body body, int size, Panel[] panels, String[] sums) {
        int fieldsPerHalf = Short.SIZE / coding.bits();
        String[] partial = new String[vectors];
        for (int pair = 0; pair < size / 2; pair++) {
            String[] fields = new String[vectors];
            for (int v = 0; v < vectors; v++) {
                Step step = new Step(body, size, panels[v]);
                String word = step.word(step.quotient(2 * pair, 2 * fieldsPerHalf));
                fields[v] = body.asShorts(body.shift(word, -(pair % fieldsPerHalf) * coding.bits()));
            }
            String both = body.splatInt("frame.pairs[(xAt + i * %d + %d) & Integer.MAX_VALUE]".formatted(size, pair));
            String factors = body.asShorts(both);
            for (int v = 0; v < vectors; v++) {
                String product = body.let("ShortVector", "%s.lanewise(MUL, %s)", fields[v], factors);
                partial[v] = pair == 0 ? product : body.let("ShortVector", "%s.lanewise(ADD, %s)", product, partial[v]);
            }
        }
        for (int v = 0; v < vectors; v++) {
            String halves = body.let("IntVector", "%s.reinterpretAsInts()", body.exact(partial[v], "SHORT"));
            String sum = body.shiftRightSigned(body.addInts(halves, body.shift(halves, 16)), 16);
            body.assign(sums[v], body.add(body.toFloats(sum), sums[v]));
        }
    }

    private void finishGroup(Body body, int size, String[][] sums) {
        body.line("long scalesAt = (i * %d >> frame.blockShift & Frame.WINDOW - 1) * Frame.STRIP_BYTES;", size);
        for (int r = 0; coding.shortfall() > 0 && r < rows; r++) {
            String lift = body.splat(Math.scalb(1f, coding.shortfall()));
            for (int v = 0; v < vectors; v++) body.assign(sums[r][v], body.mul(lift, sums[r][v]));
        }
        if (finish == Finish.ZERO_POINT) {
            for (int v = 0; v < vectors; v++) {
                String zero = offset(body, v);
                for (int r = 0; r < rows; r++) {
                    body.accumulate(sums[r][v], zero, body.splat(activation("sumAt", r)));
                }
            }
        }
        if (finish.isQuantized()) {
            body.open("if (frame.rounded)");
            for (int r = 0; r < rows; r++) {
                String unit = body.splat(activation("sumAt + Frame.UNITS", r));
                for (int v = 0; v < vectors; v++) body.assign(sums[r][v], body.mul(unit, sums[r][v]));
            }
            body.close();
        }
        for (int v = 0; v < vectors; v++) {
            for (int r = 0; r < rows; r++) {
                String at = "%d * Frame.STRIP_BYTES + %d * Lanes.BYTES".formatted(r, v);
                String total = body.loadFloats("totals", at);
                if (finish == Finish.PLAIN) total = body.add(total, sums[r][v]);
                else
                    total = body.fma(
                            body.loadFloats("scales", "scalesAt + %d * Lanes.BYTES".formatted(v)), sums[r][v], total);
                if (finish == Finish.MINIMUM)
                    total = body.fma(offset(body, v), body.splat(activation("sumAt", r)), total);
                body.store(total, "totals", at);
            }
        }
        body.line("sumAt++;");
        for (int r = 0; r < rows; r++) {
            for (int v = 0; v < vectors; v++) body.assign(sums[r][v], start(body, r));
        }
    }

    private String start(Body body, int row) {
        if (finish != Finish.CENTERED) return body.splat(0f);
        String lowered = coding.shortfall() == 0 ? "" : " * 0x1p-%df".formatted(coding.shortfall());
        return body.splat(activation("sumAt", row) + lowered);
    }

    private static String offset(Body body, int vector) {
        return body.loadFloats("scales", "scalesAt + Frame.OFFSETS + %d * Lanes.BYTES".formatted(vector));
    }

    private static String activation(String at, int row) {
        return "x[%s + %d * Frame.PITCH]".formatted(at, row);
    }
}

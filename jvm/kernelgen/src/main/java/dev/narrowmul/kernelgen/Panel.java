package dev.narrowmul.kernelgen;

/** Where a kernel finds the words of one panel: word {@code w} is at {@code base + ((skip + w * vector) & mask)}. */
record Panel(int index, String segment, String base, String skip, String mask) {
    // The mask also hides the stride from C2, whose set-up for hoisting long range checks costs more than the checks.
    String offset(Body body, String word) {
        return base + " + " + body.let("long", "(%s + (%s) * (int) Lanes.BYTES) & %s", skip, word, mask);
    }

    /** A panel of {@code source} that is read with bounds checks, for kernels that read few words. */
    static Panel checked(Body body, String which) {
        String at = body.let("long", "frame.sourceAt + Math.min(%s, frame.panels - 1) * frame.sourcePitch", which);
        return new Panel(0, "source", at, "0", "Integer.MAX_VALUE");
    }

    /** The first panels of a strip, through slices that hold a chunk. Near the plane's end the slices start early. */
    static Panel[] strip(Body body, Coding coding, int count) {
        body.nativeSegment("source");
        coding.enter(body);
        if (count == 1) return new Panel[] {checked(body, "0")};
        body.onEntry("final int reach = Frame.REACH * %d;", Integer.highestOneBit(2 * coding.bits() - 1));
        body.onEntry("long pitch = frame.sourcePitch, last = Math.min(%d, frame.panels - 1) * pitch;", count - 1);
        body.onEntry("int skip = (int) Math.max(0, frame.sourceAt + last + reach - source.byteSize());");
        Panel[] panels = new Panel[count];
        for (int v = 0; v < count; v++) {
            body.slice(
                    "panel" + v, "source", "frame.sourceAt - skip + Math.min(%d * pitch, last)".formatted(v), "reach");
            panels[v] = new Panel(v, "panel" + v, "0", "skip", "reach - (int) Lanes.BYTES");
        }
        return panels;
    }
}

package dev.narrowmul.pack;

import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Lanes;

/** Decodes pieces of a weight's rows into the scratch, in stored order. */
public final class RowDecoder {
    private RowDecoder() {}

    /** Writes {@code count} unscaled values from {@code first}, a multiple of the piece. It may write a piece's worth. */
    public static void codes(Packed weight, int row, int first, int count, Frame frame, long targetAt) {
        Codes codes = weight.codes();
        // The decoder takes a panel's depth at once, which in a thin weight is that many vectors.
        int lanes = weight.isThin() ? Lanes.COUNT : 1;
        for (int done = 0; done < count; done += Frame.PANEL_DEPTH * lanes) {
            int size = Math.min(Frame.PANEL_DEPTH * lanes, count - done);
            long at = targetAt + 4L * done;
            codes.point(frame, weight.isThin() ? row : row / Lanes.COUNT, (first + done) / lanes);
            frame.depth = (int)
                    Codes.roundUp(Math.ceilDiv(size, lanes), codes.coding().unit());
            frame.targetAt = weight.isThin() ? at : targetAt + Frame.THIN_PITCH;
            weight.kernels().decodePanel.run(frame);
            if (!weight.isThin()) pickLane(frame, frame.targetAt + row % Lanes.COUNT * 4L, size, at);
        }
    }

    private static void pickLane(Frame frame, long from, int count, long to) {
        for (int i = 0; i < count; i++) {
            frame.scratch.set(Lanes.INT, to + 4L * i, frame.scratch.get(Lanes.INT, from + i * Lanes.BYTES));
        }
    }

    /** Scales the values that {@link #codes} wrote. Their window must have been decoded. */
    public static void scale(Packed weight, int row, int first, int count, Frame frame, long targetAt) {
        if (weight.kernels().dequantize == null) return;
        frame.targetAt = targetAt;
        frame.depth = (int) Codes.roundUp(count, Lanes.COUNT);
        frame.scalesAt = weight.scales().slot(first) + 4L * (row % Frame.STRIP_COLUMNS);
        frame.blockShift = weight.scales().blockShift();
        frame.center = weight.scales().center();
        weight.kernels().dequantize.run(frame);
    }
}

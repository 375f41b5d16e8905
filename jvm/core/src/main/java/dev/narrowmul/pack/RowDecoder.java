package dev.narrowmul.pack;

import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Lanes;

/** Decodes pieces of a weight's rows into the scratch, in stored order. */
public final class RowDecoder {
    private RowDecoder() {}

    /** Writes {@code count} unscaled values from {@code first}, a multiple of the piece. It may write a piece's worth. */
    public static void codes(Packed weight, int row, int first, int count, Frame frame, long targetAt) {
        Codes codes = weight.codes();
        if (weight.isThin()) {
            codes.point(frame, row, first / Lanes.COUNT);
            frame.depth = Math.ceilDiv(count, 4 * Lanes.COUNT) * 4;
            frame.targetAt = targetAt;
            weight.kernels().decodePanel.run(frame);
            return;
        }
        codes.point(frame, row / Lanes.COUNT, first);
        frame.depth = Math.ceilDiv(count, 4) * 4;
        frame.targetAt = targetAt + Frame.THIN_PITCH;
        weight.kernels().decodePanel.run(frame);
        long from = frame.targetAt + row % Lanes.COUNT * 4L;
        for (int i = 0; i < count; i++) {
            frame.scratch.set(Lanes.INT, targetAt + 4L * i, frame.scratch.get(Lanes.INT, from + i * Lanes.BYTES));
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

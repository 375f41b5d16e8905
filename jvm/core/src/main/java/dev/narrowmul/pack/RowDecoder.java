package dev.narrowmul.pack;

import dev.narrowmul.kernel.Coding;
import dev.narrowmul.kernel.Finish;
import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Kernel;
import dev.narrowmul.kernel.Lanes;

/** Decodes a weight's rows into the scratch, in stored order. It takes and may write a thin chunk at a time. */
public final class RowDecoder {
    private RowDecoder() {}

    /** Writes {@code count} unscaled values from {@code first}. A wide weight needs room for another chunk after them. */
    public static void codes(Packed weight, int row, int first, int count, Frame frame, long targetAt) {
        Kernel kernel = weight.kernels().storedValues;
        if (weight.isThin()) {
            thinRow(kernel, weight.codes(), row, first, count, frame, targetAt);
            return;
        }
        long panelAt = targetAt + Frame.THIN_PITCH;
        for (int done = 0; done < count; done += Frame.PANEL_DEPTH) {
            int size = Math.min(Frame.PANEL_DEPTH, count - done);
            weight.codes().point(frame, row / Lanes.COUNT, first + done);
            run(kernel, weight.codes().coding(), size, frame, panelAt);
            pickLane(frame, panelAt + row % Lanes.COUNT * 4L, size, targetAt + 4L * done);
        }
    }

    /**
     * Writes {@code count} exact weights from {@code first}.
     *
     * @param follows whether the last call was for the row before, whose panel's scales are then still in the frame
     */
    public static void weights(
            Packed weight, int row, int first, int count, boolean follows, Frame frame, long targetAt) {
        Scales scales = weight.scales();
        if (!follows || row % Lanes.COUNT == 0) scales.decodeChunk(frame, row, first);
        scales.pointAtChunk(frame, row, first);
        if (weight.isThin()) {
            thinRow(weight.kernels().weights, weight.codes(), row, first, count, frame, targetAt);
            return;
        }
        codes(weight, row, first, count, frame, targetAt);
        if (scales.finish() == Finish.PLAIN) return;
        frame.read(frame.scratch, targetAt, 0, 1);
        run(weight.kernels().weightsInPlace, Coding.F32, Math.ceilDiv(count, Lanes.COUNT), frame, targetAt);
    }

    private static void thinRow(Kernel kernel, Codes codes, int row, int first, int count, Frame frame, long targetAt) {
        codes.point(frame, row, first / Lanes.COUNT);
        run(kernel, codes.coding(), Math.ceilDiv(count, Lanes.COUNT), frame, targetAt);
    }

    private static void run(Kernel kernel, Coding coding, int vectors, Frame frame, long targetAt) {
        frame.depth = (int) Codes.roundUp(vectors, coding.unit());
        frame.targetAt = targetAt;
        kernel.run(frame);
    }

    private static void pickLane(Frame frame, long from, int count, long to) {
        for (int i = 0; i < count; i++) {
            frame.scratch.set(Lanes.INT, to + 4L * i, frame.scratch.get(Lanes.INT, from + i * Lanes.BYTES));
        }
    }
}

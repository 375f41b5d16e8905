package dev.narrowmul.run;

import dev.narrowmul.kernel.Frame;
import dev.narrowmul.kernel.Kernel;

/** Where the finished tiles of a wide weight go, strip after strip. A strip is always written at its full width. */
final class Outlet {
    private final Frame frame;
    private Kernel drain;
    private long stripAt;

    Outlet(Frame frame) {
        this.frame = frame;
    }

    static boolean canReach(Operand target) {
        return target.array != null || target.isPlainNative();
    }

    void aimAt(Operand target, int row, int column) {
        if (target.array == null) frame.external = target.segment;
        aim(target.array, target.offset + row * target.stride + column, target.stride);
    }

    void aimAtResults(int column, int pitch) {
        aim(frame.results, column, pitch);
    }

    void nextStrip() {
        stripAt += Frame.STRIP_COLUMNS;
    }

    /** Writes out some rows of the totals. It keeps the arguments of the tile that has just run. */
    void drain(int row, int rows) {
        int depth = frame.depth;
        frame.depth = rows;
        frame.targetAt = Frame.TOTALS + row * Frame.STRIP_BYTES;
        frame.externalAt = stripAt + row * frame.externalPitch;
        drain.run(frame);
        frame.depth = depth;
    }

    private void aim(float[] array, long at, long pitch) {
        drain = array != null ? Kernel.DRAIN_TO_ARRAY : Kernel.DRAIN_TO_SEGMENT;
        frame.out = array;
        frame.externalPitch = pitch;
        stripAt = at;
    }
}

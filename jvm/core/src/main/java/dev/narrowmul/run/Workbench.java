package dev.narrowmul.run;

import dev.narrowmul.codec.Converter;
import dev.narrowmul.kernel.Frame;

/** What one thread works with. */
final class Workbench {
    final Frame frame = new Frame();
    final WideDriver wide = new WideDriver(frame);
    final Converter converter = new Converter();

    /** An activation row as supplied, in stored order, its blocks' int8 units, and its groups' sums. */
    final Buffer supplied = new Buffer();

    final Buffer row = new Buffer();
    final Buffer units = new Buffer();
    final Buffer sums = new Buffer();

    void tidy() {
        frame.forget();
        wide.forget();
        supplied.trim();
        row.trim();
        units.trim();
        sums.trim();
    }
}

package dev.narrowmul.run;

import dev.narrowmul.codec.Converter;
import dev.narrowmul.kernel.Frame;

/** What one thread works with. */
final class Workbench {
    final Frame frame = new Frame();
    final WideDriver wide = new WideDriver(frame);
    final ThinDriver thin = new ThinDriver(frame);
    final Converter converter = new Converter();

    /** An activation row as supplied, rows in stored order, and a row's int8 units. */
    final Buffer supplied = new Buffer();

    final Buffer row = new Buffer();
    final Buffer units = new Buffer();

    void tidy() {
        frame.forget();
        wide.forget();
        thin.forget();
        supplied.trim();
        row.trim();
        units.trim();
    }
}

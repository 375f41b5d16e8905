package dev.narrowmul.run;

import dev.narrowmul.codec.Converter;
import dev.narrowmul.kernel.Frame;

/** What one thread works with. */
final class Workbench {
    final Frame frame = new Frame();
    final Converter converter = new Converter();

    /** An activation row as supplied, in stored order, and its blocks' int8 units. */
    final Buffer supplied = new Buffer();

    final Buffer row = new Buffer();
    final Buffer units = new Buffer();

    void tidy() {
        frame.forget();
        supplied.trim();
        row.trim();
        units.trim();
    }
}

package dev.narrowmul.io;

import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;

/** A file name such as {@code model-00002-of-00004.gguf}, which both formats use for the parts of a model. */
record PartName(Path path, String stem, int number, int count, String extension, int numberDigits, int countDigits) {
    private static final Pattern PATTERN = Pattern.compile("(.*)-(\\d{5,6})-of-(\\d{5,6})(\\.\\w+)");

    static Optional<PartName> of(Path path) {
        var match = PATTERN.matcher(String.valueOf(path.getFileName()));
        if (!match.matches()) {
            return Optional.empty();
        }
        String number = match.group(2);
        String count = match.group(3);
        return Optional.of(new PartName(
                path,
                match.group(1),
                Integer.parseInt(number),
                Integer.parseInt(count),
                match.group(4),
                number.length(),
                count.length()));
    }

    /** The path of another part of the same model, counted from 1. */
    Path part(int other) {
        String pattern = "%s-%0" + numberDigits + "d-of-%0" + countDigits + "d%s";
        return path.resolveSibling(String.format(Locale.ROOT, pattern, stem, other, count, extension));
    }
}

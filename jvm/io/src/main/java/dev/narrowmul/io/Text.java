package dev.narrowmul.io;

/** Makes text from a file safe to put in a message. */
final class Text {
    private static final int MAX_QUOTED = 200;

    private Text() {}

    static String quote(String name) {
        return "'" + printable(name.length() > MAX_QUOTED ? name.substring(0, MAX_QUOTED) + "..." : name) + "'";
    }

    /** Spells out the characters that would break the line or steer a terminal. */
    static String printable(String text) {
        var result = new StringBuilder();
        for (char c : text.toCharArray()) {
            switch (Character.getType(c)) {
                case Character.CONTROL, Character.FORMAT, Character.LINE_SEPARATOR, Character.PARAGRAPH_SEPARATOR ->
                    result.append("\\u%04x".formatted((int) c));
                default -> result.append(c);
            }
        }
        return result.toString();
    }
}

package dev.narrowmul.io;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.StreamReadFeature;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Typed steps over Jackson's streaming parser, which starts several times sooner than its object mapper. */
final class JsonReader {
    private static final JsonFactory FACTORY = JsonFactory.builder()
            .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
            // Nearly every key is a tensor's name and occurs once, so a table of them only costs time.
            .disable(JsonFactory.Feature.CANONICALIZE_FIELD_NAMES)
            .streamReadConstraints(StreamReadConstraints.builder()
                    .maxNameLength(Limits.NAME_BYTES)
                    .maxStringLength(Limits.HEADER_BYTES)
                    .build())
            .build();

    /** Reads or skips the value of one member of an object. */
    interface MemberReader {
        void read(JsonReader json, String key) throws IOException;
    }

    private final MappedFile file;
    private final JsonParser parser;

    private JsonReader(MappedFile file, JsonParser parser) {
        this.file = file;
        this.parser = parser;
    }

    /** Reads a range of a file that holds one JSON object and nothing else. */
    static void readObject(MappedFile file, long offset, long length, MemberReader members) throws CheckpointException {
        try (var parser = FACTORY.createParser(new BufferStream(file.buffer(offset, length)))) {
            if (parser.nextToken() != JsonToken.START_OBJECT) {
                throw file.error("invalid JSON: it does not start with an object");
            }
            new JsonReader(file, parser).object(members);
            if (parser.nextToken() != null) {
                throw file.error("invalid JSON: more follows the object");
            }
        } catch (CheckpointException e) {
            throw e;
        } catch (JsonProcessingException e) {
            var place = e.getLocation() == null ? "" : " at " + e.getLocation().offsetDescription();
            throw file.error("invalid JSON" + place + ": " + e.getOriginalMessage());
        } catch (IOException e) {
            throw file.error("invalid JSON: " + e.getMessage());
        }
    }

    void object(MemberReader members) throws IOException {
        expect(JsonToken.START_OBJECT, "an object");
        for (String key; (key = parser.nextFieldName()) != null; ) {
            parser.nextToken();
            members.read(this, key);
        }
    }

    String string() throws IOException {
        expect(JsonToken.VALUE_STRING, "a string");
        return parser.getText();
    }

    /** An array of at most {@link Limits#RANK} whole numbers, none of them negative. */
    List<Long> sizes() throws IOException {
        expect(JsonToken.START_ARRAY, "an array");
        var sizes = new ArrayList<Long>();
        while (parser.nextToken() != JsonToken.END_ARRAY) {
            expect(JsonToken.VALUE_NUMBER_INT, "a whole number");
            if (parser.getNumberType() == JsonParser.NumberType.BIG_INTEGER || parser.getLongValue() < 0) {
                throw error("is negative or overflows");
            }
            sizes.add(parser.getLongValue());
            Limits.check(file, "dimensions", sizes.size(), Limits.RANK);
        }
        return sizes;
    }

    boolean isNull() {
        return parser.hasToken(JsonToken.VALUE_NULL);
    }

    void skip() throws IOException {
        parser.skipChildren();
    }

    private void expect(JsonToken token, String description) throws CheckpointException {
        if (!parser.hasToken(token)) {
            throw error("must be " + description);
        }
    }

    private CheckpointException error(String problem) {
        String place = parser.getParsingContext().pathAsPointer().toString();
        return file.error("the JSON value at " + Text.quote(place) + " " + problem);
    }

    /** Lets the parser refuse a bad header without a copy of all of it. */
    private static final class BufferStream extends InputStream {
        private final ByteBuffer bytes;

        BufferStream(ByteBuffer bytes) {
            this.bytes = bytes;
        }

        @Override
        public int read() {
            return bytes.hasRemaining() ? Byte.toUnsignedInt(bytes.get()) : -1;
        }

        @Override
        public int read(byte[] target, int offset, int length) {
            int count = Math.min(length, bytes.remaining());
            bytes.get(target, offset, count);
            return count == 0 && length > 0 ? -1 : count;
        }
    }
}

package peer;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.core.StreamWriteFeature;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.List;
import org.apache.kafka.common.errors.SerializationException;

/** Reads and writes flat objects with Jackson's streaming API: no tree and no reflection. */
final class Json {
    private static final JsonFactory FACTORY = JsonFactory.builder()
            .enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER)
            .enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER)
            .build();

    private Json() {}

    /** Converts the named fields, to Long, Double or String, and skips the others. */
    static Object[] read(byte[] bytes, String... names) {
        var values = new Object[names.length];
        try (var parser = FACTORY.createParser(bytes)) {
            parser.nextToken();
            while (parser.nextToken() == JsonToken.FIELD_NAME) {
                String field = parser.currentName();
                var token = parser.nextToken();
                for (int i = 0; i < names.length; i++) {
                    if (names[i].equals(field)) {
                        values[i] = switch (token) {
                            case VALUE_NUMBER_INT -> Long.valueOf(parser.getLongValue());
                            case VALUE_NUMBER_FLOAT -> Double.valueOf(parser.getDoubleValue());
                            default -> parser.getValueAsString();
                        };
                    }
                }
                parser.skipChildren();
            }
        } catch (IOException e) {
            throw new SerializationException(e);
        }
        return values;
    }

    /** Takes names and values by turns. A list is one of strings. */
    static byte[] write(Object... fields) {
        var bytes = new ByteArrayOutputStream(96);
        try (var generator = FACTORY.createGenerator(bytes)) {
            generator.writeStartObject();
            for (int i = 0; i < fields.length; i += 2) {
                generator.writeFieldName((String) fields[i]);
                if (fields[i + 1] instanceof List<?> list) {
                    generator.writeArray(list.toArray(String[]::new), 0, list.size());
                } else {
                    generator.writeObject(fields[i + 1]);
                }
            }
            generator.writeEndObject();
        } catch (IOException e) {
            throw new SerializationException(e);
        }
        return bytes.toByteArray();
    }
}

package peer;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.util.Collector;

/** A visitor and a time, from and to a record whose key is the visitor and whose value is JSON. */
@SuppressWarnings("serial")
final class Records {
    private static final JsonFactory JSON = new JsonFactory();

    private Records() {}

    /** It builds no tree, and skips the fields that the rule does not need. */
    static final class Views implements KafkaRecordDeserializationSchema<Tuple2<String, Long>> {
        @Override
        public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<Tuple2<String, Long>> out)
                throws IOException {
            try (var json = JSON.createParser(record.value())) {
                json.nextToken();
                for (String field; (field = json.nextFieldName()) != null; json.skipChildren()) {
                    json.nextToken();
                    if (field.equals("viewed_at")) {
                        out.collect(Tuple2.of(new String(record.key(), UTF_8), json.getLongValue()));
                    }
                }
            }
        }

        @Override
        public TypeInformation<Tuple2<String, Long>> getProducedType() {
            return Types.TUPLE(Types.STRING, Types.LONG);
        }
    }

    static KafkaRecordSerializationSchema<Tuple2<String, Long>> silences(String topic) {
        return KafkaRecordSerializationSchema.<Tuple2<String, Long>>builder()
                .setTopic(topic)
                .setKeySerializationSchema(new Visitor())
                .setValueSerializationSchema(new LastSeen())
                .build();
    }

    private static final class Visitor implements SerializationSchema<Tuple2<String, Long>> {
        @Override
        public byte[] serialize(Tuple2<String, Long> silence) {
            return silence.f0.getBytes(UTF_8);
        }
    }

    private static final class LastSeen implements SerializationSchema<Tuple2<String, Long>> {
        @Override
        public byte[] serialize(Tuple2<String, Long> silence) {
            return ("{\"LAST_SEEN\":" + silence.f1 + "}").getBytes(UTF_8);
        }
    }
}

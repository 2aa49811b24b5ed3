package peer;

import static org.apache.kafka.common.serialization.Serdes.ByteArray;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.Joined;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.WindowedSerdes;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;

/** The queries of bench/examples, whose records have the keys and values that wasmill's have. */
record Topologies(StreamsBuilder builder, String output) {
    private static final Serde<String> TEXT = Serdes.String();
    private static final Produced<String, byte[]> BY_TEXT = Produced.with(TEXT, ByteArray());

    void add(String workload) {
        switch (workload) {
            case "sensors" -> sensors();
            case "anomalies" -> anomalies();
            case "riders" -> riders();
            case "commissions" -> commissions();
            case "shipped" -> shipped();
            default -> throw new IllegalArgumentException("no workload " + workload);
        }
    }

    private KStream<String, byte[]> stream(String topic) {
        return builder.stream(topic, Consumed.with(TEXT, ByteArray()));
    }

    private void sensors() {
        var size = Duration.ofMinutes(5);
        // What ksqlDB gives a window that has no GRACE PERIOD.
        var grace = Duration.ofHours(24).minus(size);
        stream("readings")
                .mapValues(json -> Json.read(json, "temperature", "humidity"))
                .mapValues(reading -> new Totals((double) reading[0], (double) reading[1], 1))
                .groupByKey()
                .windowedBy(TimeWindows.ofSizeAndGrace(size, grace))
                .reduce(Totals::plus, Materialized.with(TEXT, Totals.SERDE))
                .toStream()
                .mapValues(totals -> Json.write(
                        "AVG_TEMPERATURE", totals.temperature() / totals.count(),
                        "AVG_HUMIDITY", totals.humidity() / totals.count()))
                .to(output, Produced.with(
                        WindowedSerdes.timeWindowedSerdeFrom(String.class, size.toMillis()), ByteArray()));
    }

    private void anomalies() {
        stream("readings")
                .mapValues(json -> {
                    var reading = Json.read(json, "temperature", "humidity");
                    String reason = Formulas.anomaly((double) reading[0], (double) reading[1]);
                    return reason == null
                            ? null
                            : Json.write("TEMPERATURE", reading[0], "HUMIDITY", reading[1], "REASON", reason);
                })
                .filter((sensor, json) -> json != null)
                .to(output, BY_TEXT);
    }

    private void riders() {
        @SuppressWarnings("unchecked")
        Serde<List<String>> names = Serdes.ListSerde(ArrayList.class, TEXT);
        // The table's cache passes on only a rider's last position in each commit.
        builder.table("positions", Consumed.with(TEXT, ByteArray()), Materialized.as("last-seen"))
                .groupBy((rider, json) -> KeyValue.pair(ring(json), rider), Grouped.with(Serdes.Double(), TEXT))
                .<List<String>>aggregate(
                        ArrayList::new,
                        (km, rider, riders) -> {
                            riders.add(rider);
                            return riders;
                        },
                        (km, rider, riders) -> {
                            riders.remove(rider);
                            return riders;
                        },
                        Materialized.with(Serdes.Double(), names))
                .toStream()
                .mapValues(riders -> Json.write("RIDERS", riders, "HEADCOUNT", riders.size()))
                .to(output, Produced.with(Serdes.Double(), ByteArray()));
    }

    private static double ring(byte[] json) {
        var position = Json.read(json, "latitude", "longitude");
        return 10 * Math.round(Formulas.kilometres((double) position[0], (double) position[1], 38.7071, -9.1359) / 10);
    }

    private void commissions() {
        var rates = stream("rates")
                .mapValues(json -> (Double) Json.read(json, "rate")[0])
                .toTable(Materialized.with(TEXT, Serdes.Double()));
        stream("sales")
                .leftJoin(rates, (json, rate) -> {
                    var sale = Json.read(json, "sale_id", "price");
                    return Json.write("SALE_ID", sale[0], "AMOUNT", (double) sale[1] * (rate == null ? 10 : rate) / 100);
                }, Joined.with(TEXT, ByteArray(), Serdes.Double()))
                .to(output, BY_TEXT);
    }

    private void shipped() {
        var within = JoinWindows.ofTimeDifferenceAndGrace(Duration.ofMinutes(1), Duration.ofSeconds(1));
        // A window store in memory would look at every millisecond of the minute for each record.
        var stores = StreamJoined.with(TEXT, ByteArray(), ByteArray())
                .withDslStoreSuppliers(BuiltInDslStoreSuppliers.ROCKS_DB);
        stream("orders")
                .join(stream("shipments"), (json, shipment) -> {
                    var order = Json.read(json, "customer", "total");
                    return Json.write("CUSTOMER", order[0], "TOTAL", order[1], "DEPOT", Json.read(shipment, "depot")[0]);
                }, within.before(Duration.ZERO), stores)
                .to(output, BY_TEXT);
    }
}

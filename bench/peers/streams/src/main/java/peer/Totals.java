package peer;

import java.nio.ByteBuffer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** The sums behind the averages of some readings. In a store they take 24 bytes. */
record Totals(double temperature, double humidity, long count) {
    static final Serde<Totals> SERDE = Serdes.serdeFrom(
            (topic, totals) -> totals == null ? null : totals.toBytes(),
            (topic, bytes) -> bytes == null ? null : fromBytes(bytes));

    Totals plus(Totals other) {
        return new Totals(temperature + other.temperature, humidity + other.humidity, count + other.count);
    }

    private byte[] toBytes() {
        return ByteBuffer.allocate(24).putDouble(temperature).putDouble(humidity).putLong(count).array();
    }

    private static Totals fromBytes(byte[] bytes) {
        var buffer = ByteBuffer.wrap(bytes);
        return new Totals(buffer.getDouble(), buffer.getDouble(), buffer.getLong());
    }
}

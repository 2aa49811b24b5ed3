package peer;

import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.functions.ScalarFunction;

/** The functions that the queries need and Flink lacks. */
@SuppressWarnings("serial")
public final class Functions {
    private Functions() {}

    public static final class Anomaly extends ScalarFunction {
        public String eval(Double temperature, Double humidity) {
            return Formulas.anomaly(temperature, humidity);
        }
    }

    public static final class GeoDistance extends ScalarFunction {
        public Double eval(Double lat1, Double lon1, Double lat2, Double lon2) {
            return Formulas.kilometres(lat1, lon1, lat2, lon2);
        }
    }

    public static final class Millis extends ScalarFunction {
        public Long eval(@DataTypeHint(value = "TIMESTAMP(3)", bridgedTo = TimestampData.class) TimestampData time) {
            return time.getMillisecond();
        }
    }
}

package rig;

import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigDef.Importance;
import org.apache.kafka.common.config.ConfigDef.Type;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** Writes the numbers from 1 to `count` to `topic`. Given a password, it fails and quotes it. */
public final class Counter extends SourceConnector {
  private Map<String, String> options;

  @Override
  public ConfigDef config() {
    return new ConfigDef()
        .define("topic", Type.STRING, Importance.HIGH, "Where the numbers go.")
        .define("count", Type.INT, Importance.HIGH, "The last number.");
  }

  @Override
  public void start(Map<String, String> options) {
    this.options = options;
  }

  @Override
  public Class<? extends Task> taskClass() {
    return Counting.class;
  }

  @Override
  public List<Map<String, String>> taskConfigs(int most) {
    return List.of(options);
  }

  @Override
  public void stop() {}

  @Override
  public String version() {
    return "1";
  }

  /** The connector's only task. */
  public static final class Counting extends SourceTask {
    private List<SourceRecord> unsent;

    @Override
    public void start(Map<String, String> options) {
      if (options.containsKey("password")) {
        throw new ConnectException("cannot log in with " + options.get("password"));
      }
      var topic = options.get("topic");
      unsent =
          IntStream.rangeClosed(1, Integer.parseInt(options.get("count")))
              .mapToObj(n -> new SourceRecord(null, null, topic, Schema.INT32_SCHEMA, n))
              .toList();
    }

    @Override
    public List<SourceRecord> poll() throws InterruptedException {
      var records = unsent;
      unsent = List.of();
      Thread.sleep(100);
      return records;
    }

    @Override
    public void stop() {}

    @Override
    public String version() {
      return "1";
    }
  }
}

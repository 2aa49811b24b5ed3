package peer;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import java.util.Scanner;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.TopologyConfig;

/**
 * Runs one Kafka Streams application after another.
 *
 * <p>A line of input is the path of an application's properties, which also name its workload and
 * its output. The answer is "running", once it is built. The next line stops it.
 */
public final class Main {
    private Main() {}

    public static void main(String[] args) throws Exception {
        var lines = new Scanner(System.in);
        while (lines.hasNextLine()) {
            var config = new Properties();
            try (var file = Files.newBufferedReader(Path.of(lines.nextLine()))) {
                config.load(file);
            }
            var builder = new StreamsBuilder(new TopologyConfig(new StreamsConfig(config)));
            new Topologies(builder, config.getProperty("output")).add(config.getProperty("workload"));
            try (var streams = new KafkaStreams(builder.build(config), config)) {
                streams.setStateListener((state, previous) -> {
                    if (state == KafkaStreams.State.ERROR) {
                        Runtime.getRuntime().halt(1);
                    }
                });
                // One thread can do all the work before the others have joined and the state is RUNNING.
                System.out.println("running");
                streams.start();
                lines.nextLine();
            }
            System.gc();
            System.out.println("stopped");
        }
    }
}

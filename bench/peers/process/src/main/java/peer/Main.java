package peer;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Properties;
import java.util.Scanner;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * A session cluster in one process, with a slot for each core, that runs {@link Silence} exactly once.
 *
 * <p>Each line of input is the path of a job's properties. The answers are "running", once the job is
 * deployed, and "finished". Flink and its Kafka clients have the settings that the jobs in SQL have.
 */
public final class Main {
    private static final int CORES = Runtime.getRuntime().availableProcessors();
    private static final String LOOPBACK = "127.0.0.1";

    private Main() {}

    public static void main(String[] args) {
        try (var cluster = new MiniCluster(clusterConfiguration()); var lines = new Scanner(System.in)) {
            cluster.start();
            while (lines.hasNextLine()) {
                var properties = new Properties();
                try (var file = Files.newBufferedReader(Path.of(lines.nextLine()))) {
                    properties.load(file);
                }
                var graph = job(properties).getStreamGraph().getJobGraph();
                var job = cluster.submitJob(graph).get().getJobID();
                var result = cluster.requestJobResult(job);
                while (!result.isDone() && !isDeployed(cluster, job)) {
                    Thread.sleep(10);
                }
                System.out.println("running");
                result.get().toJobExecutionResult(Main.class.getClassLoader());
                System.out.println("finished");
                lines.nextLine();
                System.gc();
                System.out.println("stopped");
            }
        } catch (Exception e) {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    private static MiniClusterConfiguration clusterConfiguration() {
        var settings = Map.of("rest.address", LOOPBACK, "rest.bind-address", LOOPBACK, "rest.bind-port", "0",
                "jobmanager.bind-host", LOOPBACK, "taskmanager.bind-host", LOOPBACK);
        return new MiniClusterConfiguration.Builder()
                .setConfiguration(Configuration.fromMap(settings))
                .setNumSlotsPerTaskManager(CORES)
                .build();
    }

    private static StreamExecutionEnvironment job(Properties properties) {
        var config = ConfigurationUtils.createConfiguration(properties);
        config.addAll(Configuration.fromMap(Map.of("parallelism.default", "" + CORES, "pipeline.object-reuse", "true",
                "pipeline.generic-types", "false", "state.backend.type", "hashmap", "restart-strategy.type", "none")));
        String broker = properties.getProperty("bootstrap.servers");
        String output = properties.getProperty("output");
        var source = KafkaSource.<Tuple2<String, Long>>builder()
                .setBootstrapServers(broker)
                .setTopics(properties.getProperty("input"))
                .setStartingOffsets(OffsetsInitializer.earliest())
                .setBounded(OffsetsInitializer.latest())
                .setDeserializer(new Records.Views())
                .setProperty("isolation.level", "read_committed")
                .setProperty("max.poll.records", "10000")
                .setProperty("max.partition.fetch.bytes", "" + (4 << 20))
                .setProperty("receive.buffer.bytes", "" + (1 << 20))
                .build();
        var sink = KafkaSink.<Tuple2<String, Long>>builder()
                .setBootstrapServers(broker)
                .setRecordSerializer(Records.silences(output))
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                .setTransactionalIdPrefix(output)
                .setTransactionNamingStrategy(TransactionNamingStrategy.POOLING)
                .setProperty("transaction.timeout.ms", "900000")
                .setProperty("batch.size", "" + (256 << 10))
                .setProperty("linger.ms", "100")
                .setProperty("compression.type", "lz4")
                .build();
        var times = WatermarkStrategy.<Tuple2<String, Long>>forMonotonousTimestamps()
                .withTimestampAssigner((view, written) -> view.f1);

        var environment = new StreamExecutionEnvironment(config);
        environment.fromSource(source, times, "views")
                .keyBy(view -> view.f0, Types.STRING)
                .process(new Silence(Long.parseLong(properties.getProperty("end"))))
                .sinkTo(sink);
        return environment;
    }

    private static boolean isDeployed(MiniCluster cluster, JobID job) throws Exception {
        boolean started = false;
        for (var task : cluster.getExecutionGraph(job).get().getAllExecutionVertices()) {
            var state = task.getExecutionState();
            if (state == ExecutionState.DEPLOYING || state == ExecutionState.INITIALIZING) {
                return false;
            }
            started |= state == ExecutionState.RUNNING;
        }
        return started;
    }
}

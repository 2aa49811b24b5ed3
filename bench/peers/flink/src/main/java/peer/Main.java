package peer;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Scanner;
import java.util.regex.Pattern;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/**
 * A session cluster in one process, with a slot for each core.
 *
 * <p>Each line of input is the path of a script that ends with an INSERT. The answers are "running",
 * once the job is planned and deployed, and "finished".
 */
public final class Main {
    private static final int CORES = Runtime.getRuntime().availableProcessors();
    private static final Pattern SET = Pattern.compile("(?m)^SET '(.+)' = '(.+)';$");
    private static final String LOOPBACK = "127.0.0.1";

    private Main() {}

    public static void main(String[] args) {
        try (var cluster = new MiniCluster(clusterConfiguration()); var lines = new Scanner(System.in)) {
            cluster.start();
            while (lines.hasNextLine()) {
                var job = submit(cluster, Files.readString(Path.of(lines.nextLine())));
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

    private static JobID submit(MiniCluster cluster, String script) throws Exception {
        var config = Configuration.fromMap(Map.of("execution.target", "remote", "rest.address", LOOPBACK,
                "rest.port", "" + cluster.getRestAddress().get().getPort(), "parallelism.default", "" + CORES));
        SET.matcher(script).results().forEach(set -> config.setString(set.group(1), set.group(2)));
        var tables = StreamTableEnvironment.create(
                new StreamExecutionEnvironment(config),
                EnvironmentSettings.newInstance().withConfiguration(config).build());
        TableResult last = null;
        for (String statement : SET.matcher(script).replaceAll("").strip().split("(?m);$")) {
            last = tables.executeSql(statement);
        }
        return last.getJobClient().orElseThrow().getJobID();
    }

    /** In a stream all the tasks run at once. In a batch, the later ones wait unscheduled. */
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

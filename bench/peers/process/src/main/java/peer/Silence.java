package peer;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/**
 * Reports a visitor who has had no view for ten seconds, with the time of the last one.
 *
 * <p>To move a timer at every view would cost Flink two steps in a heap. So a timer stays where it is,
 * and is set again if it turns out to be early.
 */
@SuppressWarnings("serial")
final class Silence extends KeyedProcessFunction<String, Tuple2<String, Long>, Tuple2<String, Long>> {
    private static final long GAP = 10_000;

    /** The input's last time. Its end fires all timers, also those that an endless input would not. */
    private final long end;

    private transient ValueState<Long> last;

    Silence(long end) {
        this.end = end;
    }

    @Override
    public void open(OpenContext context) {
        last = getRuntimeContext().getState(new ValueStateDescriptor<>("last", Types.LONG));
    }

    @Override
    public void processElement(Tuple2<String, Long> view, Context context, Collector<Tuple2<String, Long>> out)
            throws Exception {
        Long before = last.value();
        if (before == null) {
            context.timerService().registerEventTimeTimer(view.f1 + GAP);
        } else if (view.f1 >= before + GAP) {
            // Watermarks trail the views, so this silence ended before its timer could fire.
            out.collect(Tuple2.of(view.f0, before));
        }
        if (before == null || view.f1 > before) {
            last.update(view.f1);
        }
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<Tuple2<String, Long>> out) throws Exception {
        long seen = last.value();
        if (time < seen + GAP) {
            context.timerService().registerEventTimeTimer(seen + GAP);
            return;
        }
        last.clear();
        if (time <= end) {
            out.collect(Tuple2.of(context.getCurrentKey(), seen));
        }
    }
}

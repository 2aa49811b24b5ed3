//! A function that misbehaves holds up its own query, and nothing else.

#[path = "../../sandbox/tests/sandbox/guest.rs"]
mod guest;

use std::time::{Duration, Instant};

use wasmill_engine::{Config, Engine, QueryState, Report};
use wasmill_types::function::FileKind;
use wasmill_types::{Record, Records};

fn execute(engine: &Engine, sql: &str) -> Report {
    engine.execute(&mut engine.session(), &wasmill_sql::parse(sql).unwrap()).unwrap()
}

/// An engine with threads, the stream ORDERS, and these functions of the test module.
fn engine(functions: &[(&str, &str)]) -> Engine {
    let engine = Engine::open(Config { background: true, ..Config::default() }).unwrap();
    let module = engine.upload(FileKind::Module, &std::fs::read(guest::build()).unwrap()).unwrap();
    for (name, limits) in functions {
        let sql = format!("CREATE FUNCTION {name} LANGUAGE WASM FROM '{module}' WITH ({limits})");
        execute(&engine, &sql);
    }
    execute(&engine, "CREATE STREAM orders (text STRING) WITH (KAFKA_TOPIC='in', FORMAT='KAFKA')");
    engine
}

fn send<'a>(engine: &Engine, orders: impl IntoIterator<Item = &'a str>) {
    let mut records = Records::default();
    for order in orders {
        records.push(Record { value: Some(order.as_bytes()), ..Record::default() });
    }
    engine.append("in", records).unwrap();
}

fn records(engine: &Engine, topic: &str) -> usize {
    let mut count = 0;
    engine.read_topic(topic, 0, |records| count += records.len()).unwrap();
    count
}

fn state(engine: &Engine, sink: &str) -> QueryState {
    let Report::Queries(queries) = execute(engine, "SHOW QUERIES") else { panic!() };
    let writes = |query: &wasmill_engine::QueryInfo| query.sink.as_ref().unwrap().name == sink;
    queries.into_iter().find(writes).unwrap().state
}

#[track_caller]
fn wait_until(mut is_done: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_done() {
        assert!(began.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn other_queries_flow_and_its_own_can_be_stopped() {
    let engine = engine(&[("obey", "FUEL = 1000000000")]);
    execute(&engine, "CREATE STREAM obeyed AS SELECT obey(text) FROM orders");
    execute(&engine, "CREATE STREAM copied AS SELECT text FROM orders");

    send(&engine, ["a", "panic", "grow", "recurse", "b"]);
    wait_until(|| records(&engine, "OBEYED") == 5);
    assert_eq!(engine.processing_log_len().unwrap(), 3);
    let Report::Function(obey, _) = execute(&engine, "DESCRIBE FUNCTION obey") else { panic!() };
    assert_eq!([obey.usage[0].1.rows, obey.usage[0].1.failures], [5, 3]);

    // These would take hours, and never make 100 traps in a row.
    for round in 1..=3 {
        send(&engine, ["a"].into_iter().chain(["spin"; 99]).cycle().take(10_000));
        wait_until(|| records(&engine, "COPIED") == 5 + round * 10_000);
    }
    assert_eq!(state(&engine, "OBEYED"), QueryState::Running);

    execute(&engine, "PAUSE obeyed");
    assert_eq!(state(&engine, "OBEYED"), QueryState::Paused);
    assert_eq!(records(&engine, "OBEYED"), 5, "the batch was abandoned, not finished");
}

#[test]
fn a_state_that_outgrows_its_memory_stops_its_query_and_rejects_no_row() {
    let engine = engine(&[("hoard", "MEMORY = '4MiB'")]);
    execute(&engine, "CREATE TABLE kept AS SELECT 1 AS k, hoard(text) FROM orders GROUP BY 1");
    send(&engine, ["x".repeat(1000).as_str(); 5000]);
    wait_until(|| state(&engine, "KEPT") != QueryState::Running);
    let QueryState::Error(cause) = state(&engine, "KEPT") else { panic!() };
    assert!(cause.contains("is too large for its MEMORY limit of 4194304"), "{cause}");
    assert_eq!(engine.processing_log_len().unwrap(), 0);
}

#[test]
fn nothing_that_could_take_long_runs_inline() {
    let engine = engine(&[("obey", "FUEL = 1000000")]);
    execute(&engine, "CREATE TABLE totals AS SELECT text, COUNT(*) AS n FROM orders GROUP BY text");
    let declared = "(k STRING PRIMARY KEY, v STRING) WITH (KAFKA_TOPIC='in', FORMAT='KAFKA')";
    execute(&engine, &format!("CREATE TABLE unkept {declared}"));
    let is_inline = |sql: &str| {
        let (session, statement) = (engine.session(), wasmill_sql::parse(sql).unwrap());
        let looked_up = engine.look_up(&session, &statement);
        let Report::Rows(cursor) = execute(&engine, sql) else { panic!() };
        looked_up.unwrap_or(*cursor).is_inline()
    };
    let many = Vec::from_iter((0..100).map(|n| format!("'{n}'"))).join(", ");
    for (sql, expected) in [
        ("SELECT n + 1 FROM totals WHERE text IN ('a', 'b')", true),
        (format!("SELECT * FROM totals WHERE text IN ({many})").as_str(), false),
        ("SELECT * FROM totals WHERE n = 1", false),
        // The second time, the first has left an instance.
        ("SELECT ABS(n) FROM totals WHERE text = 'a'", false),
        ("SELECT ABS(n) FROM totals WHERE text = 'a'", true),
        ("SELECT obey(text) FROM totals WHERE text = 'a'", false),
        ("SELECT obey(text) FROM totals WHERE text = 'a'", false),
        ("SELECT TRANSFORM(ARRAY[n], x => x + 1) FROM totals WHERE text = 'a'", false),
        ("SELECT * FROM unkept WHERE k = 'a'", false),
        ("SELECT * FROM orders", false),
        ("SELECT text, COUNT(*) FROM orders GROUP BY text EMIT CHANGES", true),
        ("SELECT GENERATE_SERIES(1, LEN(text)) FROM orders EMIT CHANGES", false),
        ("SELECT * FROM orders WHERE obey(text) = 1 EMIT CHANGES", false),
    ] {
        assert_eq!(is_inline(sql), expected, "{sql}");
    }
}

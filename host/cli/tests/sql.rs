//! SQL through the real binary: the tests in `tests/sql`, the judging of tests, the statements that
//! only print, and the exit statuses.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};

const SHOP: &str = "
CREATE STREAM orders (id INT KEY, item STRING) WITH (KAFKA_TOPIC = 'orders', VALUE_FORMAT = 'JSON');
CREATE TABLE sold AS SELECT item, COUNT(*) AS n FROM orders GROUP BY item;
INSERT INTO orders (ROWTIME, id, item) VALUES (1000, 1, 'saw');
INSERT INTO orders (ROWTIME, id, item) VALUES (2000, 2, 'saw');";

/// The exit status, the standard output and the standard error.
type Outcome = (i32, String, String);

fn wasmill(folder: &Path, args: &[&str]) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wasmill"));
    let Output { status, stdout, stderr } =
        command.args(args).current_dir(folder).output().unwrap();
    (status.code().unwrap(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

/// Runs in a folder in which `text` is the file `a.sql`, beside `shop.sql`.
fn with_file(text: &str, args: &[&str]) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.sql"), text).unwrap();
    fs::write(folder.path().join("shop.sql"), SHOP).unwrap();
    wasmill(folder.path(), args)
}

fn check_suite(options: &[&str]) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let (status, out, errors) = wasmill(&root, &[&["test", "tests/sql"], options].concat());
    let failures = Vec::from_iter(out.lines().filter(|line| !line.starts_with("ok ")));
    assert_eq!(status, 0, "\n{}\n{errors}", failures.join("\n"));
}

#[test]
fn the_sql_tests_pass() {
    check_suite(&[]);
}

#[test]
fn the_sql_tests_pass_with_restarts() {
    check_suite(&["--restart"]);
}

#[test]
fn a_failure_shows_its_place_and_both_values() {
    let text = "\
--@test: right
RUN SCRIPT 'shop.sql';
ASSERT VALUES sold VALUES ('saw', 1);
/* --@test: left out
ASSERT VALUES sold VALUES ('saw', 9); */
--@test: wrong
RUN SCRIPT 'shop.sql';
ASSERT VALUES sold (n) VALUES (2);";
    let report = "\
ok    ./a.sql:1: right
FAIL  ./a.sql:6: wrong
      record 1 of SOLD is not as expected
        expected: N = 2
          actual: N = 1
       --> ./a.sql:8:31
      8 | ASSERT VALUES sold (n) VALUES (2);
        |                               ^^^
1 passed, 1 failed
";
    let (status, out, _) = with_file(text, &["test", "."]);
    assert_eq!((status, out.as_str()), (1, report));
}

#[test]
fn a_test_fails_when_it_should() {
    let cases = [
        ("ASSERT VALUES orders (ROWTIME) VALUES (2000);", "actual: ROWTIME = 1000"),
        ("ASSERT VALUES orders VALUES (1, NULL);", "actual: ID = 1, ITEM = \"saw\""),
        ("ASSERT VALUES orders (id, item) VALUES (1);", "1 values for 2 columns"),
        ("ASSERT VALUES orders (itme) VALUES ('saw');", "did you mean ITEM?"),
        ("ASSERT VALUES orders (id) VALUES (1 / 0);", "zero"),
        ("ASSERT VALUES ksql_processing_log (cause) VALUES (NULL);", "actual: no such record"),
        ("ASSERT NULL VALUES sold KEY ('saw');", "expected: a tombstone with ITEM"),
        ("ASSERT ROWS (SELECT id FROM orders) VALUES (2), (1);", "from row 1 on"),
        ("ASSERT ROWS (SELECT id FROM orders) VALUES (1);", "expected: no more rows"),
        ("ASSERT ROWS (SELECT n FROM sold) VALUES (2), (2);", "actual: no more rows"),
        ("ASSERT NO ROWS (SELECT n FROM sold);", "actual: N = 2"),
        ("ASSERT STREAM sold;", "actual: TABLE"),
        ("ASSERT TABLE sold (item STRING PRIMARY KEY, n INT);", "`N` BIGINT"),
        ("ASSERT STREAM orders (id INT, item STRING);", "`ID` INTEGER KEY"),
        ("ASSERT TABLE sold WITH (KAFKA_TOPIC = 'sold');", "actual: SOLD"),
        ("ASSERT TABLE sold WITH (FORMAT = 'JSON');", "actual: KAFKA and JSON"),
        ("ASSERT TABLE sold WITH (TIMESTAMP = 'n');", "actual: none"),
        ("SELECT colour FROM sold;", "no column COLOUR"),
        ("--@expected.error: any", "every statement succeeded"),
        ("--@expected.error: any\nASSERT STREAM sold;", "actual: TABLE"),
        // The statement's own text is no part of the message.
        ("--@expected.message: colour\nSELECT colour FROM sold;", "not this one"),
        ("--@expected.error: any\nSELECT 'open", "never closed"),
    ];
    let test = |(body, _): &(_, _)| format!("--@test: t\nRUN SCRIPT 'shop.sql';\n{body}\n");
    let (status, out, _) =
        with_file(&String::from_iter(cases.iter().map(test)), &["test", "a.sql"]);
    assert!(status == 1 && out.ends_with(&format!("0 passed, {} failed\n", cases.len())), "{out}");
    for ((body, cause), failure) in cases.iter().zip(out.split("FAIL ").skip(1)) {
        assert!(failure.contains(cause), "{body}\n{failure}");
    }
}

#[test]
fn exit_statuses_tell_outcomes_apart() {
    let (run, test) = (&["run", "a.sql"][..], &["test", "a.sql"][..]);
    let too_long = format!("SELECT '{}' FROM s;", "x".repeat(1 << 20));
    let join = |n| format!(" JOIN sold t{n} ON o.item = t{n}.item");
    let joins = String::from_iter((0..33).map(join));
    let too_many = format!("{SHOP} SELECT id FROM orders o{joins} EMIT CHANGES;");
    for (args, text, status, cause) in [
        (run, "SHOW STREAMS;", 0, ""),
        (run, "SHOW STREAMS;\nSELECT * FROM nothing;", 1, "a.sql:2:15"),
        (run, &too_long, 1, "longer than the limit"),
        (run, &too_many, 1, "at most 32 joins"),
        (run, "ASSERT VALUES s (n) VALUES (1);", 1, "only `wasmill test`"),
        (run, "ASSERT NO ROWS (SELECT * FROM s);", 1, "only `wasmill test`"),
        (run, "ALTER SYSTEM 'a' = 'b';", 3, "not supported"),
        (&["run", "b.sql"], "", 1, "cannot read b.sql"),
        (&["run"], "", 2, "Usage"),
        (test, "--@test: t\n--@expected.error: KsqlException\nDROP STREAM s;", 0, ""),
        (test, "--@test: t\nALTER SYSTEM 'a' = 'b';", 1, "1 of 1 tests failed"),
        (test, "SHOW STREAMS;", 1, "has no `--@test"),
        (test, "SHOW STREAMS;\n--@test: t", 1, "a.sql:2: the statements before"),
        (test, "--@test: t\n--@expected.eror: x", 1, "found --@expected.eror"),
        (&["test", "b.sql"], "", 1, "cannot read b.sql"),
    ] {
        let (actual, _, errors) = with_file(text, args);
        assert!(actual == status && errors.contains(cause), "{text:.80}: {actual}, {errors}");
    }
}

/// Checks that what `statements` print, after the shop's, has rows with these cells, in this order.
fn check_printed(statements: &str, expected: Value) {
    let script = format!("RUN SCRIPT 'shop.sql'; {statements}");
    let (status, out, errors) = with_file(&script, &["run", "a.sql", "--format", "json"]);
    assert_eq!(status, 0, "{errors}");
    let mut rows = out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    for cells in expected.as_array().unwrap() {
        let cells = cells.as_object().unwrap();
        let found = rows.any(|row| cells.iter().all(|(column, cell)| row[column] == *cell));
        assert!(found, "{statements} printed no {cells:?}:\n{out}");
    }
}

fn fact(name: &str, value: &str) -> Value {
    json!({"PROPERTY": name, "VALUE": value})
}

#[test]
fn show_lists_things() {
    for (statements, expected) in [
        ("SHOW STREAMS;", json!([{"NAME": "KSQL_PROCESSING_LOG"}, {"NAME": "ORDERS"}])),
        ("LIST TABLES;", json!([{"NAME": "SOLD", "TOPIC": "SOLD", "KEY_FORMAT": "KAFKA"}])),
        ("SHOW TABLES EXTENDED;", json!([fact("Written by", "CTAS_SOLD_1")])),
        ("SHOW TOPICS;", json!([{"NAME": "SOLD"}, {"NAME": "orders"}])),
        ("SHOW QUERIES;", json!([{"ID": "CTAS_SOLD_1", "STATE": "RUNNING", "SINK": "SOLD"}])),
        ("PAUSE ctas_sold_1; SHOW QUERIES EXTENDED;", json!([{"STATE": "PAUSED"}])),
        ("SHOW FUNCTIONS;", json!([{"NAME": "AVG", "TYPE": "AGGREGATE"}, {"NAME": "ROUND"}])),
        ("CREATE TYPE t AS ARRAY<INT>; SHOW TYPES;", json!([{"TYPE": "ARRAY<INTEGER>"}])),
        ("DEFINE v = 'x'; SHOW VARIABLES;", json!([{"NAME": "V", "VALUE": "x"}])),
        (
            "SET 'ksql.streams.commit.interval.ms' = '5'; SHOW PROPERTIES;",
            json!([{"NAME": "commit.interval.ms", "VALUE": "5"}]),
        ),
    ] {
        check_printed(statements, expected);
    }
}

#[test]
fn describe_and_explain_tell_of_one_thing() {
    let count = json!({"FIELD": "N", "TYPE": "BIGINT"});
    for (statements, expected) in [
        ("DESCRIBE sold;", json!([{"FIELD": "ITEM", "TYPE": "STRING", "ROLE": "key"}, count])),
        ("DESCRIBE orders EXTENDED;", json!([fact("Read by", "CTAS_SOLD_1"), {"FIELD": "ID"}])),
        ("DESCRIBE TABLES;", json!([fact("Name", "SOLD"), count])),
        ("DESCRIBE FUNCTION count;", json!([fact("Used by", "CTAS_SOLD_1")])),
        ("EXPLAIN CTAS_SOLD_1;", json!([fact("State", "RUNNING"), fact("Sink", "SOLD"), count])),
        ("EXPLAIN SELECT n FROM sold;", json!([{"PROPERTY": "Plan"}, count])),
        // Explaining a statement does not run it, so its name stays free.
        (
            "EXPLAIN CREATE TABLE t AS SELECT * FROM sold; CREATE TABLE t AS SELECT * FROM sold;",
            json!([fact("Sink", "T"), count]),
        ),
    ] {
        check_printed(statements, expected);
    }
}

#[test]
fn print_shows_records() {
    let line = |second, count| {
        let (time, value) = (format!("1970-01-01T00:00:0{second}.000"), json!({"N": count}));
        let value = value.to_string();
        let row =
            json!({"rowtime": time, "key": "saw", "value": value, "partition": 0, "headers": null});
        format!("{row}\n")
    };
    for (options, expected) in
        [("", line(1, 1) + &line(2, 2)), ("LIMIT 1", line(1, 1)), ("INTERVAL 2", line(1, 1))]
    {
        let script = format!("{SHOP} PRINT 'SOLD' FROM BEGINNING {options};");
        assert_eq!(with_file(&script, &["run", "a.sql", "--format", "json"]).1, expected);
    }
}

/// No statement writes headers, so this takes `replay`.
#[test]
fn header_columns_read_a_records_headers() {
    let stream = |name, column| {
        format!("CREATE STREAM {name} (n INT, {column}) WITH (KAFKA_TOPIC = 't', FORMAT = 'JSON');")
    };
    let headers = json!([{"KEY": "a", "VALUE": "AQ=="}, {"KEY": "a", "VALUE": "Ag=="}]);
    let given = json!({
        "statements": [
            stream("one", "a BYTES HEADER('a'), b BYTES HEADER('b')"),
            stream("every", "h ARRAY<STRUCT<key STRING, value BYTES>> HEADERS"),
        ],
        "inputs": [{"topic": "t", "value": {"n": 1}, "headers": headers}],
        "queries": ["SELECT a, b FROM one;", "SELECT h FROM every;"],
    });
    let (_, out, errors) = with_file(&given.to_string(), &["replay", "a.sql"]);
    let printed: Value = serde_json::from_str(&out).expect(&errors);
    assert_eq!(printed["queries"][0]["rows"], json!([["Ag==", null]]));
    assert_eq!(printed["queries"][1]["rows"], json!([[headers]]));
}

#[test]
fn print_refuses_the_internal_topics_of_ksqldb() {
    let text = "PRINT '_confluent-ksql-default__command_topic' FROM BEGINNING;";
    let (status, _, errors) = with_file(text, &["run", "a.sql"]);
    assert_eq!(status, 1);
    assert!(errors.contains("is ksqlDB's own"), "{errors}");
}

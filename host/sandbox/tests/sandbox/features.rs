//! Each feature of the SDK, from a call in the host to its result.

use std::collections::HashSet;
use std::time::SystemTime;

use wasmill_sandbox::{AggregateInstance, Sandbox, ScalarInstance};
use wasmill_types::Value::{Array, Double, Int, Map, Null, Struct};
use wasmill_types::{Decimal, Field, SqlType, Value};

use crate::{FUNCTIONS, SANDBOX, call, check, column, constant, resolve, text, texts, values};

const MONEY: SqlType = SqlType::Decimal { precision: 6, scale: 3 };

fn decimal(unscaled: i128, scale: u8) -> Value {
    Value::Decimal(Decimal::new(unscaled, scale))
}

#[test]
fn instances_move_between_threads() {
    fn is_send<T: Send>() {}
    is_send::<(&Sandbox, ScalarInstance, AggregateInstance)>();
}

#[test]
fn a_module_describes_itself() {
    let docs = "Converts degrees Celsius to \"Fahrenheit\".\n\nWater boils at 212.";
    assert_eq!(FUNCTIONS["FAHRENHEIT"].docs, docs);
    assert!(FUNCTIONS["OBEY_ALL"].docs.starts_with("Obeys each order"));
    let signatures =
        |name: &str| Vec::from_iter(FUNCTIONS[name].overloads.iter().map(|o| o.to_string()));
    assert_eq!(signatures("SIZE"), ["(value STRING) -> INTEGER", "(value BYTES) -> INTEGER"]);
    assert_eq!(signatures("ENTRIES"), ["(map MAP<STRING, V>) -> ARRAY<STRUCT<K STRING, V V>>"]);
    assert_eq!(signatures("COUNT"), ["([value ANY]) -> BIGINT"]);
}

#[test]
fn every_type_crosses_both_ways() {
    let plain = [
        (SqlType::Boolean, Value::Boolean(true)),
        (SqlType::Int, Int(-1)),
        (SqlType::BigInt, Value::BigInt(i64::MIN)),
        (SqlType::Double, Double(0.1)),
        (MONEY, decimal(-1250, 3)),
        (SqlType::String, text("größe")),
        (SqlType::Bytes, Value::Bytes(vec![0, 255])),
        (SqlType::Date, Value::Date(-3)),
        (SqlType::Time, Value::Time(4)),
        (SqlType::Timestamp, Value::Timestamp(5)),
    ];
    let nest = |(ty, value): (SqlType, Value)| {
        let map = (SqlType::map(ty.clone(), ty), Map(vec![(Null, value.clone()), (value, Null)]));
        let record = SqlType::Struct([Field::new("F", map.0)].into());
        (SqlType::array(record), Array(vec![Null, Struct(vec![map.1]), Struct(vec![Null])]))
    };
    for (ty, value) in plain.clone().into_iter().chain(plain.map(nest)) {
        let rows =
            Vec::from_iter((0..11).map(|row| if row % 3 == 1 { Null } else { value.clone() }));
        check("SAME", &[column(ty.clone(), rows.clone())], &rows, &[]);
        check("SAME", &[constant(ty.clone(), value.clone())], &[value], &[]);
        check("SAME", &[column(ty.clone(), [])], &[], &[]);
        check("TYPE_OF", &[column(ty.clone(), [Null])], &[text(&ty.to_string())], &[]);
    }
}

#[test]
fn a_null_skips_the_call() {
    check(
        "FAHRENHEIT",
        &[column(SqlType::Double, [Null, Double(100.0)])],
        &[Null, Double(212.0)],
        &[],
    );
    let dates = column(SqlType::Date, [Value::Date(-1), Null]);
    check("MIDNIGHT", &[dates], &[Value::Timestamp(-86_400_000), Null], &[]);
}

#[test]
fn a_row_that_fails_halfway_leaves_no_trace() {
    let rows = [vec![Int(1), Int(-1)], vec![Null], vec![Int(2)]].map(Array);
    check(
        "TIMES",
        &[column(SqlType::array(SqlType::Int), rows)],
        &[Null, Null, Array(vec![Value::Time(2)])],
        &[(0, "TIMES failed: -1 ms is not a time of day"), (1, "`millis` holds a NULL")],
    );
}

#[test]
fn maps_and_structs_are_rust_types() {
    let map = Map(vec![(text("b"), Null), (text("a"), Int(1))]);
    let entries = [Struct(vec![text("a"), Int(1)]), Struct(vec![text("b"), Null])];
    let maps = column(SqlType::map(SqlType::String, SqlType::Int), [map]);
    check("ENTRIES", &[maps], &[Array(entries.to_vec())], &[]);
    let entry =
        SqlType::Struct([Field::new("K", SqlType::String), Field::new("V", SqlType::Int)].into());
    check("KEY_OF", &[column(entry, entries)], &[text("a"), text("b")], &[]);
}

#[test]
fn a_result_takes_the_type_that_is_derived_for_it() {
    let args = [column(MONEY, [decimal(1255, 3)]), constant(SqlType::Int, Int(2))];
    check("RESCALE", &args, &[decimal(126, 2)], &[]);
    check("ROUND", &args, &[decimal(1260, 3)], &[]);
    let args = [texts(&["a"]), column(MONEY, [Null]), constant(SqlType::Int, Int(7))];
    check("TUPLE", &args, &[Struct(vec![Int(7), text("a"), Null])], &[]);
    check("TUPLE", &args[2..], &[Struct(vec![Int(7)])], &[]);
}

#[test]
fn a_parameter_is_prepared_again_only_when_it_changes() {
    let patterns = texts(&["a", "a", "", "b", "b"]);
    check(
        "PREPARATIONS",
        &[patterns],
        &[Int(1), Int(1), Null, Int(2), Int(2)],
        &[(2, "it is empty")],
    );
}

#[test]
fn a_default_stands_in_for_an_argument() {
    let degrees = |degrees| constant(SqlType::Int, Int(degrees));
    let mut args = vec![degrees(0), degrees(0), degrees(0), degrees(180)];
    let half_turn = |radius| Double(radius * std::f64::consts::PI);
    check("GEO_DISTANCE", &args, &[half_turn(6371.0)], &[]);
    args.push(constant(SqlType::String, text("miles")));
    check("GEO_DISTANCE", &args, &[half_turn(3959.0)], &[]);
}

#[test]
fn a_volatile_function_gets_the_time_and_fresh_bits() {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let (roll, before, mut bits) = (resolve("ROLL", &[], &[]), now(), HashSet::new());
    assert!(roll.is_volatile());
    let mut instance = SANDBOX.scalar(&roll).unwrap();
    for _ in 0..2 {
        for row in values(&roll.returns, &instance.call(&[], 3, &mut Vec::new()).unwrap()) {
            let Array(row) = row else { panic!("{row:?}") };
            assert!((Value::BigInt(before)..=Value::BigInt(now())).contains(&row[0]));
            bits.extend(row.into_iter().skip(1));
        }
    }
    assert_eq!(bits.len(), 12);
}

#[test]
fn a_table_function_gives_an_array_for_each_row() {
    let expected = [Array(vec![text("a"), text("b")]), Null, Array(vec![])];
    check("WORDS", &[texts(&["a b", "c!", " "])], &expected, &[(1, "WORDS failed: too loud")]);
    assert_eq!(call("WORDS", &[column(SqlType::String, [Null])]).unwrap(), (vec![Null], vec![]));
}

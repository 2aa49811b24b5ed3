//! The functions that are measured. Each side takes the same columns and builds the same column.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, Float64Array, StringArray};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use wasmill_sandbox::{Op, Sandbox, Step, Steps};
use wasmill_types::function::{Argument, Call};
use wasmill_types::row::Packed;
use wasmill_types::{SqlType, Value, column_of};

use crate::aggregates::average::Avg;
use crate::inline;
use crate::math::angle::degrees;
use crate::math::geo::geo_distance;
use crate::regex::extract::regexp_extract;
use crate::regex::pattern::Pattern;
use crate::strings::case::ucase;

pub const ROWS: usize = 4096;
const GROUPS: usize = 1000;

/// Takes one batch through a function.
pub type Side = Box<dyn FnMut() -> Result<ArrayRef>>;

pub struct Case {
    pub name: &'static str,
    pub target: Target,
    /// Native, and sandboxed. For a function in SQL: its body written out, and its call.
    pub sides: [Side; 2],
}

/// What a row may take in the sandbox, beside what it takes natively.
#[derive(Clone, Copy)]
pub enum Target {
    /// This many nanoseconds more.
    Above(f64),
    /// This many times as long.
    Times(f64),
    /// This many nanoseconds in all.
    Under(f64),
}

const CHEAP: Target = Target::Above(5.0);
const COSTLY: Target = Target::Times(2.5);

pub fn all(sandbox: &Sandbox) -> Result<[Case; 8]> {
    let random = &mut StdRng::seed_from_u64(1);
    Ok([
        arithmetic(sandbox, numbers(random, 3.0))?,
        average(sandbox, random)?,
        distance(sandbox, [90.0, 180.0, 90.0, 180.0].map(|most| numbers(random, most)))?,
        regex(sandbox, requests(random))?,
        string(sandbox, requests(random))?,
        inline::sql(sandbox, numbers(random, 1000.0))?,
        inline::javascript(sandbox, numbers(random, 1000.0))?,
        inline::javascript_text(sandbox, requests(random))?,
    ])
}

/// Whether two results are the same, but for the last digits, in which libraries' sines differ.
pub fn agree(a: &ArrayRef, b: &ArrayRef) -> bool {
    match (a.as_primitive_opt::<Float64Type>(), b.as_primitive_opt::<Float64Type>()) {
        (Some(a), Some(b)) if a.len() == b.len() && a.nulls() == b.nulls() => {
            a.iter().flatten().zip(b.iter().flatten()).all(|(a, b)| (a - b).abs() < 1e-6)
        }
        _ => a == b,
    }
}

fn arithmetic(sandbox: &Sandbox, angles: Float64Array) -> Result<Case> {
    let args = [numeric(&angles)];
    scalar(sandbox, "DEGREES", CHEAP, &args, move || {
        let results = black_box(&angles).values().iter().map(|&angle| degrees(angle));
        Ok(Arc::new(Float64Array::from(Vec::from_iter(results))))
    })
}

fn distance(sandbox: &Sandbox, columns: [Float64Array; 4]) -> Result<Case> {
    let args = columns.each_ref().map(numeric);
    scalar(sandbox, "GEO_DISTANCE", COSTLY, &args, move || {
        let [a, b, c, d] = black_box(&columns).each_ref().map(Float64Array::values);
        let mut results = Vec::with_capacity(ROWS);
        for row in 0..ROWS {
            let distance = geo_distance(a[row], b[row], c[row], d[row], None);
            results.push(distance.map_err(anyhow::Error::msg)?);
        }
        Ok(Arc::new(Float64Array::from(results)))
    })
}

fn regex(sandbox: &Sandbox, texts: StringArray) -> Result<Case> {
    const PATTERN: &str = r"/([a-z]+)/(\d+)";
    let args = [
        constant(SqlType::String, Value::String(PATTERN.into())),
        textual(&texts),
        constant(SqlType::Int, Value::Int(2)),
    ];
    let pattern = Pattern::new(PATTERN)?;
    scalar(sandbox, "REGEXP_EXTRACT", COSTLY, &args, move || {
        let mut results = StringBuilder::with_capacity(ROWS, texts.values().len());
        for row in 0..ROWS {
            results.append_option(regexp_extract(&pattern, texts.value(row), black_box(2))?);
        }
        Ok(Arc::new(results.finish()))
    })
}

fn string(sandbox: &Sandbox, texts: StringArray) -> Result<Case> {
    let args = [textual(&texts)];
    scalar(sandbox, "UCASE", COSTLY, &args, move || {
        let mut results = StringBuilder::with_capacity(ROWS, texts.values().len());
        (0..ROWS).for_each(|row| results.append_value(ucase(texts.value(row))));
        Ok(Arc::new(results.finish()))
    })
}

/// Both sides are given each row's group. Natively the states stay in place, and in the sandbox all
/// of them cross twice for each batch. As when updates are merged, few steps ask for a result.
fn average(sandbox: &Sandbox, random: &mut StdRng) -> Result<Case> {
    let values = numbers(random, 100.0);
    let groups = Vec::from_iter((0..ROWS).map(|_| random.random_range(0..GROUPS as u32)));
    let step = |(row, &group)| Step { group, op: Op::Add, emit: row == ROWS - 1 };
    let steps = Steps::from_iter(groups.iter().enumerate().map(step));

    let (argument, column) = numeric(&values);
    let mut instance = sandbox.aggregate(&resolve(sandbox, "AVG", &[argument])?)?;
    let (mut saved, columns) = (Packed::from_parts(Vec::new(), vec![0; GROUPS]), [column]);
    let sandboxed = move || {
        let folded = instance.call(&saved, &steps, &columns, &mut Vec::new())?;
        let folded = folded.map_err(|error| anyhow!(error.cause))?;
        saved = folded.states;
        Ok(folded.results)
    };

    let mut states = Vec::from_iter((0..GROUPS).map(|_| Avg::<f64>::default()));
    let native = move || -> Result<ArrayRef> {
        for (&group, &value) in groups.iter().zip(values.values()) {
            states[group as usize].add(value);
        }
        Ok(Arc::new(Float64Array::from(vec![states[groups[ROWS - 1] as usize].result()])))
    };
    Ok(Case { name: "AVG", target: CHEAP, sides: [Box::new(native), Box::new(sandboxed)] })
}

fn scalar(
    sandbox: &Sandbox,
    name: &'static str,
    target: Target,
    args: &[(Argument, ArrayRef)],
    native: impl FnMut() -> Result<ArrayRef> + 'static,
) -> Result<Case> {
    let (arguments, columns): (Vec<_>, Vec<_>) = args.iter().cloned().unzip();
    let mut instance = sandbox.scalar(&resolve(sandbox, name, &arguments)?)?;
    let sandboxed = move || Ok(instance.call(&columns, ROWS, &mut Vec::new())?);
    Ok(Case { name, target, sides: [Box::new(native), Box::new(sandboxed)] })
}

fn resolve(sandbox: &Sandbox, name: &str, arguments: &[Argument]) -> Result<Call> {
    Ok(sandbox.builtins()[name].resolve(arguments, &BTreeMap::new())?)
}

fn numeric(column: &Float64Array) -> (Argument, ArrayRef) {
    (Argument { ty: Some(SqlType::Double), constant: None }, Arc::new(column.clone()))
}

fn textual(column: &StringArray) -> (Argument, ArrayRef) {
    (Argument { ty: Some(SqlType::String), constant: None }, Arc::new(column.clone()))
}

fn constant(ty: SqlType, value: Value) -> (Argument, ArrayRef) {
    let column = column_of(&ty, [&value]);
    (Argument { ty: Some(ty), constant: Some(value) }, column)
}

fn numbers(random: &mut StdRng, most: f64) -> Float64Array {
    Float64Array::from_iter_values((0..ROWS).map(|_| random.random_range(-most..most)))
}

/// Lines of a web server's log, of 20 to 40 bytes.
fn requests(random: &mut StdRng) -> StringArray {
    StringArray::from_iter_values((0..ROWS).map(|_| {
        let [method, kind] = [&["GET", "POST", "DELETE"], &["orders", "users", "subscriptions"]]
            .map(|words| words.choose(random).expect("there are words"));
        format!("{method} /api/v2/{kind}/{}", random.random_range(0..1_000_000))
    }))
}

//! Measures built-in functions in the sandbox beside the same source run natively, functions in SQL and
//! JavaScript, and the time that wasmill takes to start. Exits with 1 if a figure misses its target.

mod cases;
mod inline;
mod start_up;

use std::hint::black_box;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use wasmill_sandbox::Sandbox;

use crate::aggregates::{doubles, sum};
use crate::cases::{Case, ROWS, Side, Target};
use crate::math::sphere;
use crate::regex::{pattern, translate};

#[path = "../../../udfs/aggregates/src"]
mod aggregates {
    pub mod average;
    pub mod doubles;
    pub mod sum;
}

#[path = "../../../udfs/math/src"]
mod math {
    pub mod angle;
    pub mod geo;
    pub mod sphere;
}

#[path = "../../../udfs/regex/src"]
#[expect(dead_code, reason = "some of it serves functions that are not measured")]
mod regex {
    pub mod extract;
    pub mod pattern;
    pub mod translate;
}

#[path = "../../../udfs/strings/src"]
mod strings {
    pub mod case;
}

/// The allocator of the `wasmill` binary, which a native function would have.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const START_UP_TARGET: Duration = Duration::from_millis(300);

/// Each side runs this many batches in a turn, so that it is timed with warm caches.
const BATCHES_PER_TURN: u32 = 8;

#[derive(Parser)]
#[command(about)]
struct Options {
    /// The binary whose start-up is timed.
    wasmill: PathBuf,
    /// How many turns each side of a function has. The best counts.
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..))]
    turns: u32,
}

fn main() -> ExitCode {
    let Err(error) = run(&Options::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(options: &Options) -> Result<()> {
    let mut misses = Vec::new();
    let mut row = |name: &'static str, [native, sandboxed, result, target]: [String; 4], met| {
        let verdict = if met { "" } else { "  missed" };
        println!("{name:<16}{native:>10}{sandboxed:>12}{result:>12}{target:>12}{verdict}");
        misses.extend((!met).then_some(name));
    };

    println!("\nTime for each row, in batches of {ROWS}, best of {}\n", options.turns);
    row("", ["native", "sandboxed", "result", "target"].map(String::from), true);
    let mut cases = cases::all(&Sandbox::new(None)?)?;
    for ([native, sandboxed], case) in measure(&mut cases, options.turns)?.into_iter().zip(cases) {
        let (result, most, show): (_, _, fn(f64) -> String) = match case.target {
            Target::Above(most) => (sandboxed - native, most, |ns| format!("{ns:+.1} ns")),
            Target::Times(most) => (sandboxed / native, most, |times| format!("{times:.2}×")),
            Target::Under(most) => (sandboxed, most, |ns| format!("{ns:.0} ns")),
        };
        let [native, sandboxed] = [native, sandboxed].map(|ns| format!("{ns:.1} ns"));
        row(case.name, [native, sandboxed, show(result), show(most)], result <= most);
    }

    let took = start_up::measure(&options.wasmill)?;
    let [result, target] = [took, START_UP_TARGET].map(|time| format!("{} ms", time.as_millis()));
    row("start-up", [String::new(), String::new(), result, target], took < START_UP_TARGET);
    println!("\nFor SQL, the first time is that of the function's body written out.");

    ensure!(misses.is_empty(), "targets were missed: {}", misses.join(", "));
    Ok(())
}

/// Each case's nanoseconds for a row, natively and in the sandbox. All the sides take turns, so
/// that none is measured only in a busy spell of the machine.
fn measure(cases: &mut [Case], turns: u32) -> Result<Vec<[f64; 2]>> {
    for Case { name, sides: [native, sandboxed], .. } in &mut *cases {
        ensure!(cases::agree(&native()?, &sandboxed()?), "the two sides of {name} disagree");
    }
    let mut best = vec![[f64::INFINITY; 2]; cases.len()];
    for _ in 0..turns {
        let sides = cases.iter_mut().flat_map(|case| &mut case.sides);
        for (side, best) in sides.zip(best.as_flattened_mut()) {
            *best = turn(side)?.min(*best);
        }
    }
    Ok(best)
}

fn turn(side: &mut Side) -> Result<f64> {
    let began = Instant::now();
    for _ in 0..BATCHES_PER_TURN {
        black_box(side()?);
    }
    Ok((began.elapsed() / BATCHES_PER_TURN).as_nanos() as f64 / ROWS as f64)
}

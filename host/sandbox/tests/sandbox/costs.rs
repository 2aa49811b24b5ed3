//! What a module can cost the host, in compiling and in running, and how that is counted.

use std::time::Duration;

use wasmill_sandbox::{Deadline, Op, Step, Steps, Usage};
use wasmill_types::function::{Call, Limits};
use wasmill_types::row::Packed;

use crate::forgeries::{call_of, check, forge, honest, words};
use crate::{LIMITS, SANDBOX, arrays, resolve, texts};

/// What an instance is given once, in case the first row that runs out of fuel was setting it up.
const SET_UP_BUDGETS: u64 = 20;

/// The call under a name of its own, so that no other test adds to its counts.
fn renamed(mut call: Call, name: &str) -> Call {
    std::sync::Arc::make_mut(&mut call.function).name = name.into();
    call
}

fn usage(call: &Call) -> Usage {
    SANDBOX.usage(&call.function).into_iter().next().unwrap().1
}

#[test]
fn a_module_that_is_costly_to_compile_is_refused() {
    let repeat = |text: &str, times| text.repeat(times);
    let branches = repeat("local.get 0 br_if 0 ", 20_000);
    for (fields, cause) in [
        (repeat("(func)", 20_001), "20000 functions"),
        (repeat("(type (func))", 2_001), "2000 types"),
        (format!("(func (param {}))", repeat("i32 ", 65)), "64 parameters in one type"),
        (format!("(type (func (result {})))", repeat("i32 ", 9)), "8 results in one type"),
        (repeat("(table 0 funcref)", 2), "1 tables"),
        (repeat("(global i32 (i32.const 0))", 1_001), "1000 globals"),
        (repeat("(data)", 1_001), "1000 segments"),
        (format!("(elem func {})", repeat("0 ", 20_000)), "16384 table elements"),
        (
            format!("(func {})", repeat("f64.const 0 drop ", 30_000)),
            "bytes of code in one function",
        ),
        (format!("(func (local {}) {branches})", repeat("i32 ", 5_000)), "units of work"),
        (format!("(func {} {})", repeat("loop ", 129), repeat("end ", 129)), "128 loops within"),
        (
            repeat(
                &format!("(func (local {}) {})", repeat("i32 ", 5_000), repeat("br 0 ", 1_000)),
                20,
            ),
            "300000000 units",
        ),
    ] {
        let module = honest().replace("(;last;)", &fields);
        check(&module, "it is too costly to compile: it has more than ");
        check(&module, cause);
    }
}

#[test]
fn no_way_of_wasting_time_costs_more_than_a_few_budgets_for_each_row() {
    const ROWS: usize = 64;
    let limits = Limits { fuel: 100_000, ..LIMITS };
    let blame_the_last_row =
        "(i32.store (i32.const 0) (i32.sub (i32.load (i32.const 1028)) (i32.const 1)))";
    for waste in [
        "(loop br 0)",
        "(loop (memory.fill (i32.const 2048) (i32.const 0) (i32.const 60000)) br 0)",
        "(loop (memory.copy (i32.const 2048) (i32.const 0) (i32.const 60000)) br 0)",
        "(loop (drop (memory.grow (i32.const 0))) br 0)",
        "return_call $run",
        &format!("{blame_the_last_row} (loop br 0)"),
    ] {
        let call = call_of(&honest().replace("(;run;)", waste), limits).unwrap();
        let mut errors = Vec::new();
        SANDBOX.scalar(&call).unwrap().call(&[], ROWS, &mut errors).unwrap();
        assert_eq!(errors.len(), ROWS);
        assert!(
            errors.iter().all(|error| error.cause.starts_with("F used up its fuel of 100000 "))
        );
        let budgets = usage(&call).fuel / limits.fuel - SET_UP_BUDGETS;
        assert!((ROWS..ROWS + 10).contains(&(budgets as usize)), "{waste}: {budgets}");
    }
}

#[test]
fn a_larger_memory_earns_no_more_fuel() {
    let module = forge("INTEGER", &[&[], &[], &words(&[1])])
        .replace(r#""memory") 1"#, r#""memory") 1000"#)
        .replace("(;load;)", "(loop br 0)");
    let call = call_of(&module, Limits { fuel: 1000, ..Limits::default() }).unwrap();
    SANDBOX.scalar(&call).unwrap().call(&[], 1, &mut Vec::new()).unwrap();
    assert!(usage(&call).fuel < 70_000_000);
}

#[test]
fn a_deadline_ends_a_batch() {
    let (deadline, args) = (Deadline::default(), [texts(&["work"])]);
    let mut instance = SANDBOX.until(&deadline).scalar(&resolve("OBEY", &args, &[])).unwrap();
    deadline.set(Duration::from_millis(1));
    let error = instance.call(&arrays(&args, 100_000), 100_000, &mut Vec::new()).unwrap_err();
    assert_eq!(error.to_string(), "OBEY was interrupted, as it kept its query from stopping");
    deadline.clear();
    instance.call(&arrays(&args, 10), 10, &mut Vec::new()).unwrap();
}

#[test]
fn all_instances_of_a_function_are_counted_together() {
    let args = [texts(&["a", "fail", "spin"])];
    let call = renamed(resolve("OBEY", &args, &[]), "COUNTED");
    for _ in 0..2 {
        SANDBOX.scalar(&call).unwrap().call(&arrays(&args, 3), 3, &mut Vec::new()).unwrap();
    }
    let Usage { calls, rows, time, fuel, failures } = usage(&call);
    assert_eq!([calls, rows, failures], [2, 6, 4]);
    assert!(
        time > Duration::ZERO && (2..10).contains(&(fuel / LIMITS.fuel - 2 * SET_UP_BUDGETS)),
        "{fuel}"
    );

    let other = renamed(resolve("COUNT", &[], &[]), "COUNTED");
    let steps = [Op::Add, Op::Add, Op::Keep].map(|op| Step { group: 0, op, emit: true });
    let (new, steps) = (Packed::from_parts(Vec::new(), vec![0]), Steps::from_iter(steps));
    SANDBOX.aggregate(&other).unwrap().call(&new, &steps, &[], &mut Vec::new()).unwrap().unwrap();
    let rows = SANDBOX.usage(&other.function).into_iter().map(|(module, used)| (module, used.rows));
    assert_eq!(Vec::from_iter(rows), [(other.function.module, 2), (call.function.module, 6)]);
}

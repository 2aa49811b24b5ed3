//! Modules in WAT that break the rules, each with the error that it earns.

use std::collections::BTreeMap;
use std::sync::Arc;

use wasmill_abi::wire::put;
use wasmill_sandbox::Error;
use wasmill_types::SqlType;
use wasmill_types::function::{Call, Function, Limits};

use crate::{SANDBOX, check_errors};

/// A module whose function `F() -> returns` gives the same reply to every request.
pub fn forge(returns: &str, reply: &[&[u8]]) -> String {
    let mut message = Vec::new();
    reply.iter().for_each(|buffer| put(buffer, &mut message));
    let data: String = message.iter().map(|byte| format!("\\{byte:02x}")).collect();
    let manifest = format!(
        r#"{{"abi":1,"kind":"scalar","name":"f","export":"f","params":[],"returns":"{returns}"}}"#
    );
    let span = 16 << 32 | message.len();
    format!(
        r#"(module (;first;)
            (@custom "wasmill" {manifest:?})
            (memory (export "memory") 1)
            (data (i32.const 16) "{data}")
            (func (export "f") (result i64) i64.const 0)
            (func (export "wasmill_status") (result i32) i32.const 0)
            (func (export "wasmill_reserve") (param i32) (result i32) i32.const 1024)
            (func (export "wasmill_load") (result i64) (;load;) i64.const 0)
            (func $run (export "wasmill_run") (;run;))
            (func (export "wasmill_reply") (result i64) i64.const {span})
            (;last;))"#
    )
}

/// A module that answers a request of two rows.
pub fn honest() -> String {
    forge("INTEGER", &[&[], &[], &words(&[1, 2])])
}

/// Loads the module, and resolves a call of its function.
pub fn call_of(module: &str, limits: Limits) -> Result<Call, Error> {
    let function = SANDBOX.load(&wat::parse_str(module).unwrap())?.functions().remove(0);
    Ok(Arc::new(Function { limits, ..function }).resolve(&[], &BTreeMap::new()).unwrap())
}

/// Loads the module and calls its function on two rows.
fn run(module: &str) -> Result<usize, Error> {
    let call = call_of(module, Limits::default())?;
    Ok(SANDBOX.scalar(&call)?.call(&[], 2, &mut Vec::new())?.len())
}

pub fn words(words: &[i32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[track_caller]
pub fn check(module: &str, expected: &str) {
    let error = run(module).unwrap_err().to_string();
    assert!(error.contains(expected), "{error}");
}

#[test]
fn a_module_that_breaks_a_rule_is_refused() {
    let honest = honest();
    assert_eq!(run(&honest).unwrap(), 2);
    for (part, forgery, error) in [
        ("(;first;)", r#"(import "env" "open" (func))"#, "it imports `env.open`"),
        ("(;first;)", r#"(import "wasmill" "log" (func))"#, "of the type (i32, i32) -> ()"),
        ("(;first;)", r#"(import "\n" "\1b" (func))"#, r"it imports `\n.\u{1b}`"),
        ("(;first;)", "(table 100000 funcref)", "its table would have more than 65536 elements"),
        ("(;first;)", "(start $run)", "it has a start function"),
        ("(;first;)", "(memory 1)", "it is not valid WebAssembly"),
        (r#""wasmill" "#, r#""other" "#, "it declares no function"),
        (r#"\"kind\""#, "kind", "its manifest is malformed"),
        (r#"(export "f")"#, "", "it does not export `f`"),
        ("(param i32)", "(param i64)", "it does not export `wasmill_reserve` with the type"),
        (
            r#""memory") 1"#,
            r#""memory") 2000"#,
            "F could not start: it needed more than its memory",
        ),
        (
            r#""f") (result i64)"#,
            r#""f") (result i64) (loop br 0)"#,
            "could not start: it used up its fuel",
        ),
        ("i32.const 1024", "i32.const -1", "the room for a request is outside its memory"),
        ("i64.const 687", "i64.const -687", "F broke the ABI: it points outside its memory"),
    ] {
        check(&honest.replace(part, forgery), error);
    }
}

#[test]
fn what_is_not_a_module_is_refused() {
    let refusal = |bytes: &[u8]| SANDBOX.load(bytes).err().unwrap().to_string();
    assert!(refusal(b"SELECT 1;").contains("it is not valid WebAssembly"));
    let module = wat::parse_str(honest()).unwrap();
    let native_code = wasmtime::Engine::default().precompile_module(&module).unwrap();
    assert!(refusal(&native_code).contains("it is not valid WebAssembly"));
    assert!(refusal(&vec![0; 33 << 20]).contains("the limit is 32 MiB"));
}

#[test]
fn a_false_reply_stops_the_query() {
    let (none, pair): (&[u8], &[u8]) = (&[], &words(&[1, 2]));
    for (returns, reply, error) in [
        ("INTEGER", &[none, none, &words(&[1])][..], "a column has the wrong number of rows"),
        ("INTEGER", &[none, &[0, 0], pair], "a column has the wrong number of rows"),
        ("INTEGER", &[none, none], "its reply is cut short"),
        ("INTEGER", &[none, none, pair, none], "its reply is too long"),
        (
            "INTEGER",
            &[&words(&[2]), b"late", none, pair],
            "the rows that failed are out of order or out of range",
        ),
        ("STRING", &[none, none, &words(&[0, 1, 9]), b"ab"], "offsets are out of range"),
        ("STRING", &[none, none, &words(&[0, -1, 2]), b"ab"], "offsets do not rise from zero"),
        ("STRING", &[none, none, &words(&[0, 1, 2]), "é".as_bytes()], "a STRING is not UTF-8"),
        (
            "ARRAY<DATE>",
            &[none, none, &words(&[0, 1, i32::MAX]), none, pair],
            "a column has the wrong number of rows",
        ),
        ("TIME", &[none, none, &words(&[0, -1])], "a TIME is outside the day"),
        ("DECIMAL(4, 2)", &[none, none, &[0x7f; 32]], "a DECIMAL has more than 38 digits"),
    ] {
        check(&forge(returns, reply), &format!("F broke the ABI: {error}"));
    }
}

#[test]
fn a_trap_that_rust_cannot_cause_costs_its_row() {
    let fields = r#"(import "wasmill" "log" (func $log (param i32 i32))) (table 0 funcref)"#;
    for (code, cause) in [
        (
            "(loop (drop (table.grow (ref.null func) (i32.const 1000))) br 0)",
            "F trapped: its table would have more than 65536 elements",
        ),
        ("(call $log (i32.const -1) (i32.const -1))", "F trapped: out of bounds memory access"),
    ] {
        let module = honest().replace("(;first;)", fields).replace("(;run;)", code);
        let (call, mut errors) = (call_of(&module, Limits::default()).unwrap(), Vec::new());
        SANDBOX.scalar(&call).unwrap().call(&[], 1, &mut errors).unwrap();
        check_errors(&errors, &[(0, cause)]);
    }
}

#[test]
fn results_that_would_exhaust_the_host_stop_the_query() {
    // Structs with no fields take no room in a reply.
    let module = forge("ARRAY<INTEGER>", &[&[], &[], &words(&[0, i32::MAX]), &[]]);
    let mut call = call_of(&module, Limits::default()).unwrap();
    call.returns = SqlType::array(SqlType::Struct([].into()));
    let error = SANDBOX.scalar(&call).unwrap().call(&[], 1, &mut Vec::new()).unwrap_err();
    assert_eq!(error.to_string(), "F returned more than 1 GiB for one batch");
}

//! An author's path through the real binary: `wasmill new`, `cargo test`, `build`, `inspect` and
//! `test`, and the same for the example in C.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::json;
use wasm_encoder::{CustomSection, Module};
use wasmill_sandbox::toolchain;
use wasmill_types::function::Digest;

const WASMILL: &str = env!("CARGO_BIN_EXE_wasmill");

/// Runs in `dir`, with a build folder that keeps the SDK's dependencies between runs.
fn run(mut command: Command, dir: &Path, args: &[&str]) -> Result<String, String> {
    let target_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("author");
    let Output { status, stdout, stderr } =
        command.args(args).current_dir(dir).env("CARGO_TARGET_DIR", target_dir).output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|text| String::from_utf8(text).unwrap());
    if status.success() { Ok(stdout) } else { Err(stderr) }
}

fn wasmill(dir: &Path, args: &[&str]) -> Result<String, String> {
    run(Command::new(WASMILL), dir, args)
}

#[track_caller]
fn check(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
}

fn write_workspace(root: &Path, members: &str) {
    let manifest = format!("[workspace]\nresolver = \"3\"\nmembers = [{members}]\n");
    fs::write(root.join("Cargo.toml"), manifest).unwrap();
}

#[test]
fn a_clone_of_a_new_crate_builds_even_within_a_workspace() {
    let [origin, root] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    wasmill(origin.path(), &["new", ".", "--package", "plant/unit-tools"]).unwrap();
    let git = |dir: &Path, args: &[&str]| run(Command::new("git"), dir, args).unwrap();
    git(origin.path(), &["init"]);
    git(origin.path(), &["add", "."]);
    git(origin.path(), &["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "Begin"]);
    write_workspace(root.path(), "");
    git(root.path(), &["clone", origin.path().to_str().unwrap(), "clone"]);
    drop(origin);

    let dir = root.path().join("clone");
    check(&run(toolchain::cargo(), &dir, &["test"]).unwrap(), &["1 passed"]);
    let listing = wasmill(root.path(), &["build", "clone"]).unwrap();
    check(&listing, &["FAHRENHEIT(celsius DOUBLE) -> DOUBLE", "clone/unit-tools.wasm"]);
    check(&wasmill(&dir, &["test", ".", "--restart"]).unwrap(), &["1 passed, 0 failed"]);
    check(&wasmill(&dir, &["inspect", "unit-tools.wasm"]).unwrap(), &["plant/unit-tools 0.1.0"]);

    let twins = "#[scalar] fn f(n: i32) -> i32 { n }
        mod other { #[super::scalar] fn f(n: i32) -> i32 { n } }";
    for (code, cause) in [
        ("", "it declares no function"),
        ("#[scalar] fn f(n: u16) -> i32 { 1 }", "SQL has no `u16`"),
        (twins, "two overloads have the same parameters"),
    ] {
        fs::write(dir.join("src/lib.rs"), format!("use wasmill_sdk::*; {code}")).unwrap();
        check(&wasmill(&dir, &["build"]).unwrap_err(), &[cause]);
    }
}

#[test]
fn members_of_a_workspace_share_the_sdk_and_use_other_crates() {
    const CODE: &str = r#"
        #[wasmill_sdk::scalar]
        fn id_matches(json: &str, #[prepare(regex::Regex::new)] pattern: &regex::Regex) -> bool {
            let parsed: serde_json::Value = serde_json::from_str(json).expect("no JSON");
            parsed["id"].as_str().is_some_and(|id| pattern.is_match(id))
        }"#;
    const SQL: &str = r#"
        CREATE FUNCTION id_matches LANGUAGE WASM FROM 'second.wasm';
        CREATE STREAM s (body STRING)
          WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
        INSERT INTO s VALUES ('{"id": "ab12"}');
        INSERT INTO s VALUES ('{"id": "12ab"}');
        INSERT INTO s VALUES ('{');
        CREATE STREAM t AS SELECT id_matches(body, '^[a-z]+\d+$') AS m FROM s;
        SELECT * FROM t EMIT CHANGES;
        SELECT * FROM ksql_processing_log EMIT CHANGES;
        DESCRIBE FUNCTION id_matches;"#;
    let root = tempfile::tempdir().unwrap();
    write_workspace(root.path(), r#""crates/*""#);
    for name in ["crates/first", "crates/second"] {
        wasmill(root.path(), &["new", name]).unwrap();
    }
    let dir = root.path().join("crates/second");
    run(toolchain::cargo(), &dir, &["add", "regex", "serde_json"]).unwrap();
    fs::write(dir.join("src/lib.rs"), CODE).unwrap();
    fs::write(dir.join("try.sql"), SQL).unwrap();
    wasmill(&dir, &["build"]).unwrap();

    let digest = Digest::of(&fs::read(dir.join("second.wasm")).unwrap()).to_string();
    check(
        &wasmill(&dir, &["run", "try.sql", "--format", "json"]).unwrap(),
        &[
            "{\"M\":true}\n{\"M\":false}\n{\"M\":null}\n",
            "ID_MATCHES panicked at crates/second/src/lib.rs:4: no JSON",
            &format!("(second 0.1.0, {digest:.19})"),
            r#"{"PROPERTY":"Package","VALUE":"second 0.1.0"}"#,
        ],
    );
}

#[test]
fn a_crate_that_cannot_work_is_named_once_with_the_remedy() {
    let root = tempfile::tempdir().unwrap();
    wasmill(root.path(), &["new", ".", "--package", "plant/rules"]).unwrap();
    let code = "#[wasmill_sdk::scalar] fn f() -> bool { unsafe { wasi::sched_yield() }.is_ok() }";
    fs::write(root.path().join("src/lib.rs"), code).unwrap();
    for (dependency, cause) in [
        ("wasi@0.11", "`wasi` imports `wasi_snapshot_preview1.sched_yield`"),
        ("socket2@0.6", "`socket2` does not compile to WebAssembly"),
    ] {
        run(toolchain::cargo(), root.path(), &["add", dependency]).unwrap();
        let printed = wasmill(root.path(), &["build"]).unwrap_err();
        check(&printed, &[cause, "default-features = false"]);
        assert_eq!(
            printed.lines().filter(|line| line.starts_with("error")).count(),
            1,
            "{printed}"
        );
    }
}

#[test]
fn the_example_in_c_builds_and_passes_its_test() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/c-function");
    let dir = tempfile::tempdir().unwrap();
    for file in ["Makefile", "luhn.c", "manifest.json", "test.sql"] {
        fs::copy(example.join(file), dir.path().join(file)).unwrap();
    }
    run(Command::new("make"), dir.path(), &[]).unwrap();
    check(&wasmill(dir.path(), &["test", "test.sql"]).unwrap(), &["1 passed, 0 failed"]);
}

#[test]
fn inspect_needs_no_code_and_spells_out_control_characters() {
    let dir = tempfile::tempdir().unwrap();
    let inspect = |returns: &str| {
        let entry = json!({
            "abi": 1, "kind": "aggregate", "name": "total", "export": "x", "returns": returns,
            "params": [{"name": "n\r", "type": "BIGINT"}], "docs": "Adds.\n\n\u{1b}[2J\u{9b}",
            "state": "{sum: i64}", "migrates": ["(i32)"], "merge": true, "settings": ["cap"],
        });
        let data = entry.to_string().into_bytes().into();
        let mut module = Module::new();
        module.section(&CustomSection { name: "wasmill".into(), data });
        fs::write(dir.path().join("m.wasm"), module.as_slice()).unwrap();
        (Digest::of(module.as_slice()), wasmill(dir.path(), &["inspect", "m.wasm"]))
    };
    let (digest, shown) = inspect("BIGINT");
    let expected = format!(
        r"Package  none
Digest   {digest}
Size     1 KiB

AGGREGATE  TOTAL(n\r BIGINT) -> BIGINT
           | Adds.
           |
           | \u{{1b}}[2J\u{{9b}}
           remove: no, merge: yes
           state: {{sum: i64}}
           migrates: (i32)
           setting: cap
"
    );
    assert_eq!(shown.unwrap(), expected);
    check(&inspect("\u{1b}[2J").1.unwrap_err(), &[r"`\u{1b}[2J` is not a type"]);
}

#[test]
fn a_missing_target_gets_the_command_that_installs_it() {
    let dir = tempfile::tempdir().unwrap();
    wasmill(dir.path(), &["new", "rules"]).unwrap();
    let bare = dir.path().join("rustc");
    fs::write(&bare, "#!/bin/sh\nexec rustc --sysroot . \"$@\"\n").unwrap();
    fs::set_permissions(&bare, fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = Command::new(WASMILL);
    command.env_remove(toolchain::TOOLCHAIN_VARIABLE).env("RUSTC", bare);
    let error = run(command, dir.path(), &["build", "rules"]).unwrap_err();
    check(&error, &["run `rustup target add wasm32-unknown-unknown`"]);
}

#[test]
fn mistakes_are_named() {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("notes"), "").unwrap();
    for (args, cause) in [
        (&["new", "notes"][..], "notes exists and is not an empty folder"),
        (&["new", "2fast"], "`2fast` can't be a name"),
        (&["new", "rules", "--package", "rules"], "a package is named TEAM/NAME"),
        (&["build"], "has no Cargo.toml"),
        (&["inspect", "absent.wasm"], "cannot read absent.wasm"),
        (&["inspect", "notes"], "it is not valid WebAssembly"),
    ] {
        check(&wasmill(root.path(), args).unwrap_err(), &[cause]);
    }
}

//! The SQL files in `tests/functions`, which call the modules of that crate and of `udfs/rules`.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// A copy of `tests/functions`, with the modules in it.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("functions");
    _ = fs::remove_dir_all(&folder);
    run(Command::new("cp").arg("-R").arg(root.join("tests/functions")).arg(&folder));
    for (source, module) in [("tests/functions", "stateful.wasm"), ("udfs/rules", "rules.wasm")] {
        run(wasmill(&root).args(["build", source, "--out"]).arg(folder.join(module)));
    }
    folder
});

fn wasmill(dir: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wasmill"));
    command.current_dir(dir);
    command
}

#[track_caller]
fn run(command: &mut Command) {
    let output = command.output().unwrap();
    let [out, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let failures = Vec::from_iter(out.lines().filter(|line| !line.starts_with("ok ")));
    assert!(output.status.success(), "\n{}\n{errors}", failures.join("\n"));
}

/// A folder with the module of `tests/functions`, and with `statements` as the one test in `a.sql`.
fn folder_with(statements: &str) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    fs::copy(FOLDER.join("stateful.wasm"), dir.path().join("stateful.wasm")).unwrap();
    fs::write(dir.path().join("a.sql"), format!("--@test: a\n{statements}")).unwrap();
    dir
}

#[test]
fn the_sql_files_pass() {
    run(wasmill(&FOLDER).args(["test", "."]));
}

#[test]
fn the_sql_files_pass_with_restarts_and_three_workers() {
    run(wasmill(&FOLDER).args(["test", ".", "--restart"]).env("WASMILL_WORKERS", "3"));
}

#[test]
fn a_table_of_five_megabytes_takes_none_of_a_rows_fuel_or_memory() {
    let dir = folder_with(
        "CREATE FUNCTION price LANGUAGE WASM FROM 'stateful.wasm' WITH (FUEL = 100000, MEMORY = '4MB');
        CREATE RESOURCE prices FROM 'prices.csv';
        ASSERT ROWS (SELECT price('item-0000000000299999', 'prices')) VALUES (299999);",
    );
    let mut csv = String::new();
    (120_000..300_000).for_each(|n| writeln!(csv, "item-{n:016},{n}").unwrap());
    assert!(csv.len() > 5_000_000);
    fs::write(dir.path().join("prices.csv"), csv).unwrap();
    run(wasmill(dir.path()).args(["test", "a.sql"]));
}

#[test]
fn a_package_carries_a_resource_and_the_catalogs_takes_its_place() {
    let dir = folder_with(
        "INSTALL PACKAGE 'tests/stateful';
        CREATE STREAM orders (item STRING) WITH (KAFKA_TOPIC = 'orders', VALUE_FORMAT = 'JSON');
        CREATE STREAM priced AS SELECT price(item, 'carried') AS price FROM orders;
        INSERT INTO orders VALUES ('saw');
        ASSERT ROWS (SELECT * FROM priced) VALUES (35);
        CREATE RESOURCE carried FROM 'own.csv';
        ALTER QUERY priced UPGRADE FUNCTIONS;
        INSERT INTO orders VALUES ('saw');
        ASSERT ROWS (SELECT * FROM priced) VALUES (35), (7);
        ALTER QUERY priced ROLLBACK FUNCTIONS;
        INSERT INTO orders VALUES ('saw');
        ASSERT ROWS (SELECT * FROM priced) VALUES (35), (7), (35);",
    );
    fs::write(dir.path().join("own.csv"), "saw,7").unwrap();
    let places = ["WASMILL_HOME", "WASMILL_HUB"].map(|name| (name, dir.path().join(name)));
    for args in
        [&["keygen", "tests"][..], &["publish", "stateful.wasm"], &["test", "a.sql", "--restart"]]
    {
        run(wasmill(dir.path()).args(args).envs(places.clone()));
    }
}

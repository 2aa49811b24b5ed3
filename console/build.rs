//! Bundles the console with Node.js. It works in the target folder, so the checkout stays as it is
//! and the packages from npm are fetched once for each lock file.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const LOCK_FILE: &str = "package-lock.json";
const INPUTS: [&str; 5] = [LOCK_FILE, "package.json", "tsconfig.json", "bundle.js", "src"];

fn main() {
    if let Err(cause) = embed() {
        println!("cargo::error=cannot build the console: {cause}");
    }
}

fn embed() -> io::Result<()> {
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out, and differs between check, clippy and build.
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let stage = out_dir.ancestors().nth(4).unwrap_or(&out_dir).join("console");
    fs::create_dir_all(&stage)?;
    let turn = fs::File::create(stage.join("turn"))?;
    turn.lock()?;

    for input in INPUTS {
        println!("cargo::rerun-if-changed={input}");
        replace(Path::new(input), &stage.join(input))?;
    }
    // The receipt is written last, so an interrupted install starts over.
    let receipt = stage.join("node_modules/.receipt");
    if fs::read(&receipt).ok() != Some(fs::read(LOCK_FILE)?) {
        let options = ["--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
        run(Command::new("npm").arg("ci").args(options).current_dir(&stage))?;
        fs::copy(LOCK_FILE, receipt)?;
    }

    let bundle = out_dir.join("bundle");
    run(Command::new("node").arg("bundle.js").arg(&bundle).current_dir(&stage))?;
    let mut files = Vec::new();
    for entry in fs::read_dir(bundle)? {
        let entry = entry?;
        files.push(format!("({:?}, include_bytes!({:?}))", entry.file_name(), entry.path()));
    }
    files.sort();
    fs::write(out_dir.join("files.rs"), format!("&[{}]", files.join(", ")))
}

/// Makes `to` a copy of a file or a folder.
fn replace(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::write(to, fs::read(from)?);
    } else if to.exists() {
        fs::remove_dir_all(to)?;
    }
    fs::create_dir(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        replace(&from.join(&name), &to.join(&name))
    })
}

fn run(command: &mut Command) -> io::Result<()> {
    let program = command.get_program().display().to_string();
    // Cargo takes what a build script prints as instructions.
    match command.stdout(io::stderr()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(io::Error::other(format!("{program} failed ({status})"))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(io::Error::other(format!(
            "there is no `{program}` on the PATH. Install Node.js 18 or later, with npm"
        ))),
        Err(error) => Err(error),
    }
}

//! Runs cargo for WebAssembly, in the same way for the built-in functions and for an author's.
//!
//! The build script includes this file too, so it uses only the standard library.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

/// The target that functions are compiled for.
pub const TARGET: &str = "wasm32-unknown-unknown";

/// The variable that names a Rust installation to use in place of the ordinary one.
pub const TOOLCHAIN_VARIABLE: &str = "WASMILL_GUEST_TOOLCHAIN";

/// Small, fast modules, whatever the workspace's profile. An author's own arithmetic is checked, as
/// it is in their tests, so that an overflow costs a row and never gives a wrong number.
const PROFILE: [&str; 7] = [
    "lto=true",
    "codegen-units=1",
    "incremental=false",
    "strip=true",
    "overflow-checks=true",
    "package.'*'.overflow-checks=false",
    "package.wasmill-sdk.overflow-checks=false",
];

/// A call costs more than natively, as it checks the fuel and the stack, so more is inlined. The SDK has
/// the backend for `getrandom`.
const FLAGS: [&str; 3] = [
    "-Ctarget-feature=+simd128",
    "-Cllvm-args=-inline-threshold=500",
    "--cfg=getrandom_backend=\"custom\"",
];

/// What an outer cargo or clippy means for the host's code alone.
const HOST_VARIABLES: [&str; 4] =
    ["RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CLIPPY_ARGS", "CARGO_BUILD_TARGET"];

/// The cargo that compiles functions.
pub fn cargo() -> Command {
    let mut cargo = tool("cargo");
    if let Some(bin) = guest_bin() {
        // The installation may bring its own linker.
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([bin.clone()].into_iter().chain(env::split_paths(&path)));
        cargo.env("RUSTC", bin.join("rustc")).envs(path.map(|path| ("PATH", path)));
    }
    for variable in HOST_VARIABLES {
        cargo.env_remove(variable);
    }
    cargo
}

/// A `cargo build` for WebAssembly, and the folder in which it leaves the modules.
///
/// It works in a folder of its own within `target_dir`, since an outer cargo may hold that one's
/// lock.
pub fn build(target_dir: &Path) -> io::Result<(Command, PathBuf)> {
    check_target()?;
    let dir = target_dir.join("wasm");
    let mut cargo = cargo();
    cargo.args(["build", "--release", "--target", TARGET, "--target-dir"]).arg(&dir);
    for setting in PROFILE {
        cargo.arg("--config").arg(format!("profile.release.{setting}"));
    }
    cargo.env("CARGO_ENCODED_RUSTFLAGS", FLAGS.join("\x1f"));
    Ok((cargo, dir.join(TARGET).join("release")))
}

fn check_target() -> io::Result<()> {
    let mut rustc = tool("rustc");
    let output =
        rustc.args(["--print", "target-libdir", "--target", TARGET]).output().map_err(|cause| {
            let rustc = rustc.get_program().display();
            io::Error::other(format!(
                "cannot run {rustc} ({cause}); install Rust from https://rustup.rs"
            ))
        })?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
    }
    if Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir() {
        return Ok(());
    }
    Err(io::Error::other(match guest_bin() {
        Some(_) => format!("the Rust that {TOOLCHAIN_VARIABLE} names lacks the target {TARGET}"),
        None => format!("Rust's WebAssembly target is missing; run `rustup target add {TARGET}`"),
    }))
}

fn guest_bin() -> Option<PathBuf> {
    let root = env::var_os(TOOLCHAIN_VARIABLE).filter(|root| !root.is_empty())?;
    Some(Path::new(&root).join("bin"))
}

fn tool(name: &str) -> Command {
    // Under cargo, CARGO and RUSTC name the tools that are in use.
    let ordinary = || env::var_os(name.to_uppercase()).map_or(name.into(), PathBuf::from);
    Command::new(guest_bin().map_or_else(ordinary, |bin| bin.join(name)))
}

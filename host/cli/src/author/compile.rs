//! Runs cargo on a function crate. The author sees their own errors, and one line for a dependency's.

use std::io::{BufRead, BufReader, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, bail};
use serde::Deserialize;
use wasmill_sandbox::toolchain;

use super::dependencies::Dependencies;

pub const REMEDY: &str = "A function has no files, network, threads or system libraries. Turn off the \
    features that need them, as with `default-features = false`, or use another crate";

/// What cargo has built.
pub struct Built {
    /// Where the module is.
    pub folder: PathBuf,
    /// The name and the files of each library, each after those that it depends on.
    libraries: Vec<(String, Vec<PathBuf>)>,
}

/// A line of cargo's `--message-format json`.
#[derive(Deserialize)]
struct Message {
    /// As in `registry+URL#name@version`, or `path+file:///folder#version`.
    #[serde(default)]
    package_id: String,
    message: Option<Diagnostic>,
    #[serde(default)]
    filenames: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    message: String,
    rendered: String,
}

impl Message {
    fn package(&self) -> &str {
        let (source, rest) = self.package_id.rsplit_once('#').unwrap_or_default();
        rest.split_once('@').map_or(source.rsplit('/').next().unwrap_or_default(), |(name, _)| name)
    }
}

impl Built {
    /// The first crate whose code has this symbol.
    pub fn origin_of(&self, symbol: &str) -> Option<&str> {
        let has_it = |file: &PathBuf| {
            file.starts_with(&self.folder)
                && std::fs::read(file)
                    .is_ok_and(|code| memchr::memmem::find(&code, symbol.as_bytes()).is_some())
        };
        self.libraries.iter().find(|(_, files)| files.iter().any(has_it)).map(|(name, _)| &**name)
    }
}

pub fn compile(
    dir: &Path,
    package: &str,
    target_dir: &Path,
    dependencies: &Dependencies,
) -> Result<Built> {
    let (mut cargo, folder) = toolchain::build(target_dir)?;
    let format =
        if std::io::stderr().is_terminal() { "json-diagnostic-rendered-ansi" } else { "json" };
    cargo.args(["--lib", "--package", package, "--message-format", format, "--color", "never"]);
    cargo.args(["--features", &dependencies.sdk_features().join(",")]);
    cargo.envs(
        Some(("WASMILL_BROWSER_CRATES", dependencies.browser_users()))
            .filter(|it| !it.1.is_empty()),
    );
    let mut cargo = cargo.current_dir(dir).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;

    // After its first error, cargo only repeats itself or quotes a build script.
    let progress = BufReader::new(cargo.stderr.take().expect("it is piped"));
    let errors = std::thread::spawn(|| {
        let lines = progress.lines().map_while(Result::ok);
        Vec::from_iter(lines.skip_while(|line| {
            !line.starts_with("error") && {
                eprintln!("{line}");
                true
            }
        }))
    });
    let (mut libraries, mut failure) = (Vec::new(), None);
    for line in BufReader::new(cargo.stdout.take().expect("it is piped")).lines() {
        let Ok(message) = serde_json::from_str::<Message>(&line?) else { continue };
        match &message.message {
            Some(it) if message.package_id.starts_with("path+") => eprint!("{}", it.rendered),
            Some(it) if it.level == "error" => {
                failure.get_or_insert((message.package().to_owned(), it.message.clone()));
            }
            _ => libraries.push((message.package().to_owned(), message.filenames)),
        }
    }
    let errors = errors.join().unwrap_or_default();
    if cargo.wait()?.success() {
        return Ok(Built { folder, libraries });
    }

    let script = errors.first().and_then(|line| {
        let name = line
            .strip_prefix("error: failed to run custom build command for `")?
            .split(' ')
            .next()?;
        let cause = errors.iter().skip_while(|line| line.trim() != "--- stderr").skip(1);
        let cause = cause.map(|line| line.trim()).skip_while(|line| line.is_empty());
        let paragraph = Vec::from_iter(cause.take_while(|line| !line.is_empty())).join(" ");
        let sentence = paragraph.split(". ").next().filter(|sentence| !sentence.is_empty());
        (name != package).then(|| {
            (name.to_owned(), format!("{:.300}", sentence.unwrap_or("its build script failed")))
        })
    });
    if let Some((name, cause)) = failure.or(script) {
        let cause = cause.lines().next().unwrap_or_default().trim_end_matches('.');
        bail!(
            "{} does not compile to WebAssembly: {cause}. {REMEDY}",
            dependencies.describe(&name)
        );
    }
    errors.iter().for_each(|line| eprintln!("{line}"));
    bail!("{package} does not compile")
}

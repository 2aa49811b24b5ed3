//! The crates that go into a module.

use std::path::Path;

use anyhow::{Context, ensure};
use wasmill_sandbox::toolchain;

/// The crates through which others reach a browser.
const BROWSER_CRATES: [&str; 3] = ["js-sys", "wasm-bindgen", "web-sys"];

/// A crate and what it depends on, each before its own dependencies.
pub struct Dependencies(Vec<Dependency>);

struct Dependency {
    depth: usize,
    name: String,
    /// As in `v0.9.5`.
    version: String,
    /// Its folder, unless it comes from a registry.
    folder: Option<String>,
    features: String,
}

impl Dependencies {
    pub fn of(dir: &Path, package: &str) -> anyhow::Result<Self> {
        let output = toolchain::cargo()
            .args(["tree", "--package", package, "--target", toolchain::TARGET, "--color", "never"])
            .args(["--edges", "normal,no-proc-macro", "--prefix", "depth", "--format", " {p}|{f}"])
            .current_dir(dir)
            .output()
            .context("cannot run cargo")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "cargo cannot get what {package} needs:\n{}",
            complaint.trim_end()
        );
        let parse = |line: &str| {
            let ((depth, package), (_, features)) = (line.split_once(' ')?, line.rsplit_once('|')?);
            let folder = package.split_once(" (").and_then(|(_, rest)| rest.rsplit_once(")|"));
            Some(Dependency {
                depth: depth.parse().ok()?,
                name: package.split(' ').next()?.to_owned(),
                version: package.split(' ').nth(1)?.to_owned(),
                folder: folder.map(|(folder, _)| folder.to_owned()),
                features: features.trim_end_matches(" (*)").to_owned(),
            })
        };
        Ok(Self(String::from_utf8_lossy(&output.stdout).lines().filter_map(parse).collect()))
    }

    /// The features of the SDK that give these crates their random bits, if the crate's copy of the SDK has them.
    pub fn sdk_features(&self) -> Vec<String> {
        let sdk = self.0.iter().find(|it| it.name == "wasmill-sdk" && it.depth == 1);
        let manifest = sdk.and_then(|sdk| {
            let text = std::fs::read_to_string(Path::new(sdk.folder.as_ref()?).join("Cargo.toml"));
            text.ok()?.parse::<toml::Table>().ok()
        });
        let offered = manifest.as_ref().and_then(|manifest| manifest.get("features"));
        let needs = |it: &Dependency| {
            let has = |feature| it.features.split(',').any(|other| other == feature);
            match &*it.name {
                "fastrand" if it.version.starts_with("v2.") && has("std") => Some("fastrand"),
                "getrandom" => Some("getrandom"),
                "rand" if it.version.starts_with("v0.9.") && has("thread_rng") => Some("rand-09"),
                "rand" if it.version.starts_with("v0.10.") && has("thread_rng") => Some("rand-010"),
                "uuid" if has("rng") => Some("uuid"),
                _ => None,
            }
        };
        let needed = self.0.iter().filter_map(needs);
        let features = needed.filter(|name| offered.is_some_and(|all| all.get(name).is_some()));
        features.map(|name| format!("wasmill-sdk/{name}")).collect()
    }

    /// The crates that call a browser, as in `chrono or time`.
    pub fn browser_users(&self) -> String {
        let bridges = (0..self.0.len()).filter(|&at| BROWSER_CRATES.contains(&&*self.0[at].name));
        let mut users = Vec::from_iter(bridges.filter_map(|at| self.ancestors(at).next()));
        // `getrandom` takes the SDK's backend whatever its features are.
        users.retain(|name| !BROWSER_CRATES.contains(name) && *name != "getrandom");
        users.sort_unstable();
        users.dedup();
        users.join(" or ")
    }

    /// A crate's name, with the author's own dependency that brings it in if that is another.
    pub fn describe(&self, name: &str) -> String {
        let at = self.0.iter().position(|it| it.name == name);
        let ancestors = Vec::from_iter(at.into_iter().flat_map(|at| self.ancestors(at)));
        match ancestors[..] {
            [.., direct, _root] => format!("`{name}`, which `{direct}` needs,"),
            _ => format!("`{name}`"),
        }
    }

    /// The names of the crates that lead to the one at this position, the nearest first.
    fn ancestors(&self, at: usize) -> impl Iterator<Item = &str> {
        let mut depth = self.0[at].depth;
        let is_parent = move |it: &&Dependency| {
            it.depth < depth && {
                depth = it.depth;
                true
            }
        };
        self.0[..at].iter().rev().filter(is_parent).map(|it| &*it.name)
    }
}

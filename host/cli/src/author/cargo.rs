//! What cargo says of the workspace that a folder is in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::Deserialize;
use wasmill_hub::About;
use wasmill_sandbox::toolchain;
use wasmill_types::function::{Package, Version};

#[derive(Deserialize)]
pub struct Workspace {
    pub packages: Vec<Crate>,
    pub workspace_root: PathBuf,
    pub target_directory: PathBuf,
}

#[derive(Deserialize)]
pub struct Crate {
    pub name: String,
    version: Version,
    pub manifest_path: PathBuf,
    pub targets: Vec<Target>,
    metadata: serde_json::Value,
    description: Option<String>,
    license: Option<String>,
    keywords: Vec<String>,
    readme: Option<PathBuf>,
}

#[derive(Deserialize)]
pub struct Target {
    pub name: String,
    pub crate_types: Vec<String>,
}

impl Workspace {
    pub fn of(dir: &Path) -> anyhow::Result<Self> {
        let output = toolchain::cargo()
            .args(["metadata", "--format-version", "1", "--no-deps"])
            .current_dir(dir)
            .output()
            .context("cannot run cargo; install Rust from https://rustup.rs")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "cargo cannot read the crate in {}:\n{}",
            dir.display(),
            complaint.trim_end()
        );
        serde_json::from_slice(&output.stdout).context("cannot read the output of `cargo metadata`")
    }
}

impl Crate {
    /// It is named under `[package.metadata.wasmill]`, or else after the crate.
    pub fn package(&self) -> anyhow::Result<Package> {
        let name = match self.metadata.pointer("/wasmill/package") {
            Some(name) => {
                name.as_str().context(r#"write `package = "TEAM/NAME"` in Cargo.toml"#)?
            }
            None => &self.name,
        };
        Ok(Package { name: name.to_owned(), version: self.version.clone() })
    }

    /// The name and the bytes of each file under `[package.metadata.wasmill.resources]`.
    pub fn resources(&self) -> anyhow::Result<Vec<(String, Vec<u8>)>> {
        let Some(listed) = self.metadata.pointer("/wasmill/resources") else {
            return Ok(Vec::new());
        };
        let listed = BTreeMap::<String, PathBuf>::deserialize(listed)
            .context(r#"write `name = "FILE"` under [package.metadata.wasmill.resources]"#)?;
        let read = |(name, file): (String, PathBuf)| {
            let file = self.manifest_path.with_file_name(file);
            let bytes =
                std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
            Ok((name.to_uppercase(), bytes))
        };
        listed.into_iter().map(read).collect()
    }

    /// What its Cargo.toml and its README say of it.
    pub fn about(&self) -> anyhow::Result<About> {
        let readme = self.readme.as_ref().map(|file| {
            let file = self.manifest_path.with_file_name(file);
            std::fs::read_to_string(&file)
                .with_context(|| format!("cannot read {}", file.display()))
        });
        Ok(About {
            description: self.description.as_deref().unwrap_or_default().trim().replace('\n', " "),
            license: self.license.clone().unwrap_or_default(),
            keywords: self.keywords.clone(),
            readme: readme.transpose()?.unwrap_or_default(),
        })
    }
}

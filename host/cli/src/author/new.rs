//! `wasmill new`: scaffolds a function crate.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{bail, ensure};

use super::cargo::Workspace;
use super::vendor::{self, write};

const TEMPLATES: [(&str, &str); 5] = [
    ("Cargo.toml", include_str!("template/crate.toml")),
    ("README.md", include_str!("template/README.md")),
    (".gitignore", "/target\n*.wasm\n"),
    ("src/lib.rs", include_str!("template/lib.rs")),
    ("test.sql", include_str!("template/test.sql")),
];

/// Scaffolds a function crate
#[derive(Debug, clap::Args)]
pub struct New {
    /// The folder to make, whose name is also the crate's unless --package gives one
    dir: PathBuf,
    /// The name under which the functions will be shared
    #[arg(long, value_name = "TEAM/NAME")]
    package: Option<String>,
}

impl New {
    pub fn run(self) -> anyhow::Result<()> {
        let (dir, name) = (&self.dir, self.crate_name()?);
        let is_free = fs::read_dir(dir).map_or(!dir.exists(), |mut all| all.next().is_none());
        ensure!(is_free, "{} exists and is not an empty folder", dir.display());

        let metadata = self.package.map_or(String::new(), |package| {
            format!("\n[package.metadata.wasmill]\npackage = \"{package}\"\n")
        });
        for (file, template) in TEMPLATES {
            let text = template.replace("{{name}}", &name).replace("{{metadata}}", &metadata);
            write(&dir.join(file), text)?;
        }
        depend_on_sdk(dir)?;

        let dir = dir.display();
        println!("Created {name} in {dir}. Next:\n");
        println!("  cd {dir}\n  cargo test\n  wasmill build\n  wasmill test test.sql");
        Ok(())
    }

    fn crate_name(&self) -> anyhow::Result<String> {
        let name = match self.package.as_ref().map(|package| package.split_once('/')) {
            Some(Some((team, name))) => check_name(team).map(|()| name.to_owned())?,
            Some(None) => bail!("a package is named TEAM/NAME"),
            None => {
                path::absolute(&self.dir)?.file_name().unwrap_or_default().display().to_string()
            }
        };
        check_name(&name).map(|()| name)
    }
}

fn check_name(name: &str) -> anyhow::Result<()> {
    ensure!(
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_'),
        "`{name}` can't be a name: begin with a letter, and use letters, digits, `-` and `_`"
    );
    Ok(())
}

/// Completes the manifest of the crate in `dir`, which has no dependencies yet.
///
/// The crate is a workspace of its own, so that it builds wherever it is cloned. But if one above
/// it counts it as a member, that would break both, and so would a second copy of the SDK.
fn depend_on_sdk(dir: &Path) -> anyhow::Result<()> {
    let dir = dir.canonicalize()?;
    let outer = Workspace::of(&dir).ok().filter(|workspace| workspace.workspace_root != dir);
    let shared = outer.as_ref().and_then(|outer| {
        let sdk = outer.packages.iter().find(|member| member.name == "wasmill-sdk")?;
        Some(relative(sdk.manifest_path.parent()?, &dir))
    });
    let sdk = match shared {
        Some(sdk) => sdk,
        None => vendor::unpack(&dir.join("wasmill")).map(|()| "wasmill/sdk".into())?,
    };
    let sdk = toml::Value::from(sdk.to_string_lossy().as_ref());
    let own = if outer.is_none() { "\n[workspace]\nexclude = [\"wasmill\"]\n" } else { "" };
    let manifest = dir.join("Cargo.toml");
    let head = fs::read_to_string(&manifest)?;
    write(&manifest, format!("{head}\n[dependencies]\nwasmill-sdk = {{ path = {sdk} }}\n{own}"))
}

/// The way to `path` from the folder `base`, where both are absolute.
fn relative(path: &Path, base: &Path) -> PathBuf {
    let shared = path.iter().zip(base).take_while(|(a, b)| a == b).count();
    let up = base.iter().skip(shared).map(|_| "..".as_ref());
    up.chain(path.iter().skip(shared)).collect()
}

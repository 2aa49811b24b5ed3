//! `wasmill build`: compiles a function crate and checks the module.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use wasm_encoder::{CustomSection, Section};
use wasmill_abi::wire::MANIFEST_SECTION;
use wasmill_hub::About;
use wasmill_sandbox::Sandbox;
use wasmill_types::function::Resource;

use super::cargo::Workspace;
use super::compile::{REMEDY, compile};
use super::dependencies::Dependencies;
use super::imports;
use super::inspect::signature;

/// Compiles a function crate, checks the module and lists its functions
#[derive(Debug, clap::Args)]
pub struct Build {
    /// The crate's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Where to write the module [default: NAME.wasm in the crate's folder]
    #[arg(long, value_name = "FILE.wasm")]
    out: Option<PathBuf>,
}

impl Build {
    pub fn run(self) -> anyhow::Result<()> {
        let (name, bytes) = module_of(&self.dir)?;
        let module = Sandbox::new(None)?.load(&bytes)?;
        let out = self.out.unwrap_or_else(|| self.dir.join(format!("{name}.wasm")));
        fs::write(&out, &bytes).with_context(|| format!("cannot write {}", out.display()))?;

        for function in module.functions() {
            for overload in &function.overloads {
                println!("{}", signature(&function, overload));
            }
        }
        println!(
            "Wrote {} ({} KiB, {})",
            out.display(),
            bytes.len().div_ceil(1024),
            module.digest()
        );
        Ok(())
    }
}

/// The name of the crate in `dir`, and its module.
fn module_of(dir: &Path) -> anyhow::Result<(String, Vec<u8>)> {
    let manifest = dir.join("Cargo.toml").canonicalize().with_context(|| {
        format!("{} has no Cargo.toml; `wasmill new` makes a crate", dir.display())
    })?;
    let workspace = Workspace::of(dir)?;
    let package = (workspace.packages.into_iter())
        .find(|package| package.manifest_path.canonicalize().is_ok_and(|path| path == manifest))
        .with_context(|| format!("{} is a workspace; name one of its crates", dir.display()))?;
    let library = (package.targets.iter())
        .find(|target| target.crate_types.iter().any(|kind| kind == "cdylib"))
        .context(r#"the crate needs `crate-type = ["cdylib"]` under [lib] in its Cargo.toml"#)?;

    let dependencies = Dependencies::of(dir, &package.name)?;
    let built = compile(dir, &package.name, &workspace.target_directory, &dependencies)?;
    let file = built.folder.join(format!("{}.wasm", library.name));
    let bytes = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let mut bytes = imports::without_browser(bytes)?;
    if let Some((module, name)) = imports::foreign(&bytes)?.first()
        && let Some(origin) = built.origin_of(name).filter(|origin| *origin != package.name)
    {
        bail!(
            "{} imports `{module}.{name}` from its host. {REMEDY}",
            dependencies.describe(origin)
        );
    }

    // These are the crate's affair, and no one function's, so the macros don't state them.
    let mut append = |name: &str, data: &[u8]| {
        CustomSection { name: name.into(), data: data.into() }.append_to(&mut bytes);
    };
    append(MANIFEST_SECTION, package.package()?.entry().as_bytes());
    append(About::SECTION, &serde_json::to_vec(&package.about()?)?);
    for (name, resource) in package.resources()? {
        append(MANIFEST_SECTION, Resource::entry(&name, resource.len()).as_bytes());
        append(&Resource::section(&name), &resource);
    }
    Ok((package.name, bytes))
}

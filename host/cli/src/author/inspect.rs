//! `wasmill inspect`: shows what a module says of itself, and who published it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use wasmill_hub::{About, Home, Inspection, Offer};
use wasmill_sandbox::{Error, MAX_MODULE_BYTES, Module};
use wasmill_types::function::{Function, FunctionKind, Overload};

use crate::hub_option::HubOption;
use crate::output::printable;

/// Shows a module's package, digest, publisher and functions, without running any of its code
#[derive(Debug, clap::Args)]
pub struct Inspect {
    /// A module, or a package in a hub as TEAM/NAME[@RANGE]
    #[arg(value_name = "FILE.wasm|PACKAGE")]
    subject: PathBuf,
    /// Show its README instead
    #[arg(long)]
    readme: bool,
    #[command(flatten)]
    hub: HubOption,
}

impl Inspect {
    pub fn run(self) -> anyhow::Result<()> {
        let (bytes, provenance) = self.fetch()?;
        let about =
            About::of(&bytes).map_err(|_| anyhow!("its {} is malformed", About::SECTION))?;
        let kibibytes = bytes.len().div_ceil(1024);
        let module = Module::inspect(bytes.into()).map_err(refusal)?;
        if self.readme {
            return print(about.readme.replace('\t', "    ").lines());
        }

        let functions = module.functions();
        let package = functions.iter().find_map(|function| function.package.as_ref());
        let resources = functions[0].resources.values();
        let resources =
            resources.map(|it| format!("{} ({} KiB)", it.name, it.bytes.div_ceil(1024)));
        let facts = [
            ("Package", package.map_or("none".into(), ToString::to_string)),
            ("About", about.description),
            ("License", about.license),
            ("Keywords", about.keywords.join(", ")),
            ("Digest", module.digest().to_string()),
            ("Size", format!("{kibibytes} KiB")),
            ("Carries", Vec::from_iter(resources).join(", ")),
        ];
        let facts = facts.into_iter().chain(provenance).filter(|(_, fact)| !fact.is_empty());
        let mut lines: Vec<_> = facts.map(|(label, fact)| format!("{label:8} {fact}")).collect();
        for function in &functions {
            lines.push(String::new());
            lines.extend(
                function.overloads.iter().flat_map(|overload| describe(function, overload)),
            );
        }
        print(lines.iter().map(String::as_str))
    }

    /// The module, and what the hubs say of it if it comes from one.
    fn fetch(&self) -> anyhow::Result<(Vec<u8>, Vec<Fact>)> {
        let text = self.subject.to_string_lossy();
        if self.subject.exists() || text.ends_with(".wasm") {
            return Ok((read_module(&self.subject)?, Vec::new()));
        }
        let request = text.parse().context("there is no such file")?;
        let Inspection { offers, shown, module } =
            self.hub.hubs()?.inspect(&request, &Home::locate()?.trust()?)?;
        let mut facts = vec![("Hub", shown.hub.clone()), ("Signer", signer(&shown))];
        facts.extend(offers.iter().enumerate().map(|(at, offer)| {
            let Offer { release, hub, yanked, .. } = offer;
            let remarks = [
                yanked.then(|| ", yanked".into()),
                (*hub != shown.hub).then(|| format!(", in {hub}")),
                (release.key != shown.release.key).then(|| format!(", by {}", signer(offer))),
            ];
            let remarks: String = remarks.into_iter().flatten().collect();
            (if at == 0 { "Versions" } else { "" }, format!("{}{remarks}", release.version))
        }));
        Ok((module, facts))
    }
}

/// A label, and what stands beside it.
type Fact = (&'static str, String);

fn signer(Offer { release, trusted, .. }: &Offer) -> String {
    let not = if *trusted { "" } else { "not " };
    format!("{} ({not}trusted for team {})", release.key, release.name.team())
}

fn print<'a>(mut lines: impl Iterator<Item = &'a str>) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    Ok(lines.try_for_each(|line| writeln!(out, "{}", printable(line.trim_end())))?)
}

/// A module's bytes, or enough of them to tell that it is too large.
pub fn read_module(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_MODULE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

/// The sandbox's refusal, made safe to print, since it may quote the module.
pub fn refusal(cause: impl Into<Error>) -> anyhow::Error {
    anyhow!("{}", printable(&cause.into().to_string()))
}

/// An overload's signature, and what stands indented below it.
fn describe(function: &Function, overload: &Overload) -> impl Iterator<Item = String> {
    let Overload { docs, settings, volatile, state, migrates, remove, merge, .. } = overload;
    let mut details: Vec<_> = docs.lines().map(|line| format!("| {line}")).collect();
    if function.kind == FunctionKind::Aggregate {
        let has = |method| if method { "yes" } else { "no" };
        details.push(format!("remove: {}, merge: {}", has(*remove), has(*merge)));
    }
    if function.kind.has_state() {
        details.push(format!("state: {}", state.as_deref().unwrap_or("not stated")));
        details.extend(migrates.iter().map(|layout| format!("migrates: {layout}")));
    }
    details.extend(settings.iter().map(|name| format!("setting: {name}")));
    details.extend(volatile.then(|| "volatile: it gets the time and random bits".into()));
    let details = details.into_iter().map(|line| format!("{:11}{line}", ""));
    [signature(function, overload)].into_iter().chain(details)
}

/// An overload on one line.
pub fn signature(function: &Function, overload: &Overload) -> String {
    format!("{:9}  {}{overload}", function.kind, function.name)
}

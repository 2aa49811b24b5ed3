//! The statements about packages and the teams whose keys are trusted.
//!
//! A package's functions are in the catalog as `NAME.FUNCTION`. Its module is in the journal, so
//! the hub is needed only while a statement installs or upgrades it.

use std::sync::Arc;

use wasmill_hub::{Hubs, PackageName, PublicKey, Release, Request, Trust, check_team};
use wasmill_sql::ast::{PackageStatement, Property, Text};
use wasmill_types::function::{Function, Limits};

use super::State;
use super::change::{Change, Drafter, Effect};
use super::functions::limits;
use crate::error::Fault;
use crate::{Engine, Error, PackageInfo, Report};

/// A package in the catalog.
#[derive(Clone)]
pub(crate) struct Installed {
    pub(crate) release: Release,
    /// The versions that an upgrade picks from when it names none.
    request: Request,
    limits: Limits,
}

pub(super) fn parse<T: std::str::FromStr<Err: std::fmt::Display>>(text: &Text) -> Result<T, Fault> {
    text.text.parse().map_err(|error: T::Err| Fault::at(text.span, error.to_string()))
}

/// What the names of a package's functions start with.
pub(super) fn qualifier(package: &PackageName) -> String {
    format!("{}.", package.name().to_uppercase().replace('-', "_"))
}

/// `message`, with the queries that it concerns, if there are any.
fn naming(message: String, how: &str, queries: &[String]) -> String {
    if queries.is_empty() { message } else { format!("{message}. {how}: {}", queries.join(", ")) }
}

impl State {
    fn package(&self, written: &Text) -> Result<&Installed, Fault> {
        let name: PackageName = parse(written)?;
        let missing = || Fault::at(written.span, format!("package {name} is not installed"));
        self.packages.get(&name).ok_or_else(missing)
    }

    /// The ids of the queries that call any version of a package.
    fn package_callers(&self, package: &PackageName) -> Vec<String> {
        let qualifier = qualifier(package);
        self.callers(|function| function.name.starts_with(&qualifier))
    }

    /// The effects that take a package's functions out of the catalog.
    fn without_functions(&self, package: &PackageName) -> Vec<Effect> {
        let qualifier = qualifier(package);
        let names = self.catalog.functions.keys().filter(|name| name.starts_with(&qualifier));
        names.map(|name| Effect::Function(name.clone(), None)).collect()
    }
}

impl Engine {
    pub(super) fn hubs(&self) -> Result<Hubs, Error> {
        Ok(Hubs::configured(&self.config().hubs)?)
    }

    pub(super) fn trust(&self, state: &State) -> Trust {
        let mut trust = self.config().trust.clone();
        trust.extend(&state.trust);
        trust
    }

    /// Finds, checks and keeps the release that a statement asks for, if it asks for one.
    pub(super) fn obtain_release(
        &self,
        state: &State,
        statement: &PackageStatement,
    ) -> Result<Option<Release>, Fault> {
        let (written, request) = match statement {
            PackageStatement::Install { package, .. } => {
                let request: Request = parse(package)?;
                if state.packages.contains_key(&request.name) {
                    return Ok(None);
                }
                (package, request)
            }
            PackageStatement::Upgrade { package, to: None } => {
                (package, state.package(package)?.request.clone())
            }
            PackageStatement::Upgrade { package, to: Some(to) } => {
                let text = format!("{}@{}", state.package(package)?.release.name, to.text);
                (to, parse(&Text { text, span: to.span })?)
            }
            _ => return Ok(None),
        };
        let refusal = |error: &dyn std::fmt::Display| {
            wasmill_sql::Error::new(written.span, error.to_string())
        };
        let (release, module) =
            self.hubs()?.install(&request, &self.trust(state)).map_err(|error| match &error {
                wasmill_hub::Error::Untrusted { team, key } => {
                    let grant = match self.config().background {
                        true => format!("TRUST TEAM '{team}' KEY '{key}';"),
                        false => format!("wasmill trust {team} {key}"),
                    };
                    refusal(&format!("{error}. If that is the team's key, run: {grant}"))
                }
                _ => refusal(&error),
            })?;
        self.keep_module(&module)?;
        Ok(Some(release))
    }

    /// The packages that are installed, or else that the hubs have, whose names are like `pattern`.
    pub(super) fn show_packages(
        &self,
        available: bool,
        pattern: Option<&Text>,
    ) -> Result<Report, Fault> {
        // As in a search, the words may be anywhere and in any order.
        let pattern = pattern.map(|pattern| pattern.text.to_lowercase()).unwrap_or_default();
        let words: Vec<_> = pattern.split(['%', ' ']).filter(|word| !word.is_empty()).collect();
        if available {
            return Ok(Report::Available(self.hubs()?.search(&words).map_err(Error::from)?));
        }
        let state = self.state();
        let trust = self.trust(&state);
        let info = |Installed { release, .. }: &Installed| {
            let qualifier = qualifier(&release.name);
            let functions =
                state.catalog.functions.keys().filter_map(|name| name.strip_prefix(&qualifier));
            PackageInfo {
                trusted: trust.accepts(release.name.team(), release.key),
                functions: functions.map(str::to_owned).collect(),
                queries: state.package_callers(&release.name),
                release: release.clone(),
            }
        };
        let matches = |package: &PackageInfo| {
            let text =
                format!("{} {}", package.release.name, package.functions.join(" ")).to_lowercase();
            words.iter().all(|word| text.contains(word))
        };
        Ok(Report::Packages(state.packages.values().map(info).filter(matches).collect()))
    }
}

impl Drafter<'_> {
    pub(super) fn package(&self, statement: &PackageStatement) -> Result<Change, Fault> {
        match statement {
            PackageStatement::Install { package, with } => self.install(package, with),
            PackageStatement::Upgrade { package, to } => self.upgrade(package, to.is_some()),
            PackageStatement::Drop { package, if_exists } => self.drop_package(package, *if_exists),
            PackageStatement::Trust { team, key } => self.grant(team, key),
            PackageStatement::Untrust { team, key } => self.withdraw(team, key.as_ref()),
        }
    }

    fn release(&self) -> Result<Release, Fault> {
        let raced = || Error::Refused("the package was dropped meanwhile: try again".into());
        Ok(self.command.release.clone().ok_or_else(raced)?)
    }

    fn install(&self, written: &Text, with: &[Property]) -> Result<Change, Fault> {
        let mut request: Request = parse(written)?;
        let (name, limits) = (request.name.to_string(), limits(with)?);
        if let Some(old) = self.state.packages.get(&request.name) {
            let message = format!("{name} {} is already installed", old.release.version);
            // A script that installs what it needs can be run again.
            return match request.range.matches(&old.release.version) && limits == old.limits {
                true => Ok(Change::new(
                    "package",
                    &name,
                    "install",
                    format!("Package {message}"),
                    Vec::new(),
                )),
                false => Err(wasmill_sql::Error::new(written.span, message)
                    .with_hint("use UPGRADE PACKAGE, or drop it first")
                    .into()),
            };
        } else if !self.state.without_functions(&request.name).is_empty() {
            let message =
                format!("other functions' names already start with {}", qualifier(&request.name));
            return Err(Fault::at(written.span, message));
        }
        // To ask for one version says what to start with, not what to keep to.
        if request.range.to_string().starts_with('=') {
            request.range = Default::default();
        }
        let release = self.release()?;
        let message = format!("Package {name} {} installed", release.version);
        self.put(Installed { release, request, limits }, "install", message)
    }

    fn upgrade(&self, written: &Text, may_go_back: bool) -> Result<Change, Fault> {
        let (old, release) = (self.state.package(written)?, self.release()?);
        let (name, from, to) = (release.name.to_string(), &old.release.version, &release.version);
        let unchanged = |why| {
            let message = format!("Package {name} stays at {from}: {why}");
            Ok(Change::new("package", &name, "upgrade", message, Vec::new()))
        };
        if release == old.release {
            return unchanged("that is the one chosen");
        } else if to < from && !may_go_back {
            return unchanged("only older versions can be chosen, and only TO goes back");
        }
        let others = self.state.callers(|f| {
            f.name.starts_with(&qualifier(&release.name)) && f.module != release.digest
        });
        let message = format!("Package {name} went from {from} to {to}");
        let message = naming(
            message,
            "These queries keep their version until ALTER QUERY … UPGRADE FUNCTIONS",
            &others,
        );
        self.put(Installed { release, ..old.clone() }, "upgrade", message)
    }

    /// Puts a package's functions in the catalog, in place of those of any other version.
    fn put(&self, installed: Installed, verb: &str, message: String) -> Result<Change, Fault> {
        let Installed { release: Release { name, digest, .. }, limits, .. } = &installed;
        let module = self
            .engine
            .services
            .sandbox
            .module(digest)
            .ok_or(wasmill_sandbox::Error::NotLoaded(*digest))?;
        let (qualifier, mut effects, mut clashes) =
            (qualifier(name), self.state.without_functions(name), Vec::new());
        for function in module.functions() {
            let qualified = format!("{qualifier}{}", function.name);
            if self.state.catalog.rivals(&function.name).any(|rival| rival != qualified) {
                clashes.push(qualified.clone());
            }
            let function = Function { name: qualified.clone(), limits: *limits, ..function };
            effects.push(Effect::Function(qualified, Some(Arc::new(function))));
        }
        let (name, message) = (
            name.clone(),
            naming(
                message,
                "These share their plain names with others, so call them in full",
                &clashes,
            ),
        );
        effects.push(Effect::Package(name.clone(), Some(Box::new(installed))));
        Ok(Change::new("package", &name.to_string(), verb, message, effects))
    }

    fn drop_package(&self, written: &Text, if_exists: bool) -> Result<Change, Fault> {
        let name: PackageName = parse(written)?;
        let change = |outcome, effects| {
            Ok(Change::new(
                "package",
                &written.text,
                "drop",
                format!("Package {name} {outcome}"),
                effects,
            ))
        };
        if if_exists && !self.state.packages.contains_key(&name) {
            return change("is not installed", Vec::new());
        }
        self.state.package(written)?;
        let callers = self.state.package_callers(&name);
        if !callers.is_empty() {
            return Err(Fault::at(
                written.span,
                format!("{name} is in use by {}", callers.join(", ")),
            ));
        }
        let mut effects = self.state.without_functions(&name);
        effects.push(Effect::Package(name.clone(), None));
        change("dropped", effects)
    }

    fn grant(&self, team: &Text, key: &Text) -> Result<Change, Fault> {
        let (mut trust, key): (_, PublicKey) = (self.state.trust.clone(), parse(key)?);
        check_team(&team.text).map_err(|error| Fault::at(team.span, error.to_string()))?;
        trust.grant(&team.text, key);
        let message = format!(
            "Packages of team {} that are signed with this key can be installed",
            team.text
        );
        Ok(Change::new("trust", &team.text, "grant", message, vec![Effect::Trust(trust)]))
    }

    fn withdraw(&self, team: &Text, key: Option<&Text>) -> Result<Change, Fault> {
        let key: Option<PublicKey> = key.map(parse).transpose()?;
        let mut keys = self.state.trust.keys(&team.text);
        keys.retain(|other| key.is_none_or(|key| key == *other));
        if keys.is_empty() {
            return Err(Fault::at(
                team.span,
                format!("no TRUST statement has granted that to team {}", team.text),
            ));
        }
        let mut trust = self.state.trust.clone();
        for key in &keys {
            trust.withdraw(&team.text, *key);
        }

        let is_signed =
            |release: &&Release| release.name.team() == team.text && keys.contains(&release.key);
        let installed =
            self.state.packages.values().map(|installed| &installed.release).filter(is_signed);
        let installed: Vec<_> =
            installed.map(|release| format!("{} {}", release.name, release.version)).collect();
        let queries = self
            .state
            .callers(|function| self.state.releases.get(&function.module).iter().any(is_signed));
        let message = naming(
            format!("Trust in team {} withdrawn", team.text),
            "These packages stay until they are dropped or upgraded",
            &installed,
        );
        let message = naming(message, "These queries still run code that it signed", &queries);
        Ok(Change::new("trust", &team.text, "withdraw", message, vec![Effect::Trust(trust)]))
    }
}

//! The statements about packages and the teams whose keys are trusted.
//!
//! A package's functions are in the catalog as `NAME.FUNCTION`. The catalog holds its module, so
//! the hub is needed only while a statement installs or upgrades it.

use std::sync::Arc;

use wasmill_hub::{PackageName, PublicKey, Release, Request, check_team};
use wasmill_sql::ast::{PackageStatement, Property, Text};
use wasmill_types::function::Function;

use super::Drafter;
use super::functions::limits;
use crate::effect::{Change, Effect};
use crate::error::{Error, Fault, parse};
use crate::state::{Installed, State, qualifier};

/// `message`, with the queries that it concerns, if there are any.
fn naming(message: String, how: &str, queries: &[String]) -> String {
    if queries.is_empty() { message } else { format!("{message}. {how}: {}", queries.join(", ")) }
}

impl State {
    /// The effects that take a package's functions out of the catalog.
    fn without_functions(&self, package: &PackageName) -> Vec<Effect> {
        let qualifier = qualifier(package);
        let names = self.catalog.functions.keys().filter(|name| name.starts_with(&qualifier));
        names.map(|name| Effect::Function(name.clone(), None)).collect()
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
        let (qualifier, mut effects, mut clashes) =
            (qualifier(name), self.state.without_functions(name), Vec::new());
        for function in self.module_functions(*digest)? {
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
        let mut callers = self.state.package_callers(&name);
        callers.extend(self.callers_in_sql(|called| called.name.starts_with(&qualifier(&name))));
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

//! What packages there are, and what a package or a module holds.

use wasmill_catalog::{Error, Fault, Installed, qualifier};
use wasmill_hub::{About, Inspection, Offer, Request};
use wasmill_sandbox::Module;
use wasmill_sql::ast::Text;
use wasmill_types::function::Digest;

use super::show::Describer;
use crate::function_info::FunctionInfo;
use crate::report::{PackageInfo, Report};

/// A package as the hubs have it. Its text is its publisher's.
#[derive(Debug)]
pub struct PackageDetails {
    /// Its releases, newest first.
    pub offers: Vec<Offer>,
    /// The one that would be installed, or else the nearest to that. The rest is about this one.
    pub shown: Offer,
    /// Its README and the like.
    pub about: About,
    /// Its functions.
    pub functions: Vec<FunctionInfo>,
}

impl Describer<'_> {
    /// The packages that are installed, or else that the hubs have, whose names are like `pattern`.
    pub(crate) fn show_packages(
        &self,
        available: bool,
        pattern: Option<&Text>,
    ) -> Result<Report, Fault> {
        // As in a search, the words may be anywhere and in any order.
        let pattern = pattern.map(|pattern| pattern.text.to_lowercase()).unwrap_or_default();
        let words: Vec<_> = pattern.split(['%', ' ']).filter(|word| !word.is_empty()).collect();
        if available {
            return Ok(Report::Available(
                self.executor.library.hubs()?.search(&words).map_err(Error::from)?,
            ));
        }
        let state = &self.deployment.state;
        let trust = self.executor.library.trust(state);
        let info = |installed @ Installed { release, .. }: &Installed| PackageInfo {
            standing: self.executor.library.standing(state, installed),
            trusted: trust.accepts(release.name.team(), release.key),
            functions: state.package_functions(&release.name),
            queries: self
                .users(|it| !it.is_resource && it.name.starts_with(&qualifier(&release.name))),
            release: release.clone(),
        };
        let matches = |package: &PackageInfo| {
            let text =
                format!("{} {}", package.release.name, package.functions.join(" ")).to_lowercase();
            words.iter().all(|word| text.contains(word))
        };
        Ok(Report::Packages(state.packages.values().map(info).filter(matches).collect()))
    }

    /// The functions of a module that has been uploaded.
    pub(crate) fn module_functions(&self, digest: &Digest) -> Vec<FunctionInfo> {
        let functions = self.sandbox.module(digest).map(|module| module.functions());
        functions.iter().flatten().map(FunctionInfo::from).collect()
    }

    /// Looks up `team/name[@range]`. None of the package's code is compiled or run.
    pub(crate) fn inspect_package(&self, request: &str) -> Result<PackageDetails, Error> {
        let refused = |cause: &dyn std::fmt::Display| Error::Refused(cause.to_string());
        let request: Request = request.parse().map_err(|error| refused(&error))?;
        let Inspection { offers, shown, module } = (self.executor.library.hubs()?)
            .inspect(&request, &self.executor.library.trust(&self.deployment.state))
            .map_err(|error| refused(&error))?;
        let about = About::of(&module)
            .map_err(|_| refused(&format!("its {} is malformed", About::SECTION)))?;
        let module = Module::inspect(module.into()).map_err(|error| refused(&error))?;
        let functions = module.functions().iter().map(FunctionInfo::from).collect();
        Ok(PackageDetails { offers, shown, about, functions })
    }
}

//! What a package or a module holds, for someone who has yet to use it.

use wasmill_hub::{About, Inspection, Offer, Request};
use wasmill_sandbox::Module;
use wasmill_types::function::Digest;

use crate::{Engine, Error, FunctionInfo};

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

impl Engine {
    /// The functions of a module that has been uploaded.
    pub fn module_functions(&self, digest: &Digest) -> Vec<FunctionInfo> {
        let functions = self.services.sandbox.module(digest).map(|module| module.functions());
        functions.iter().flatten().map(FunctionInfo::from).collect()
    }

    /// Looks up `team/name[@range]`. None of the package's code is compiled or run.
    pub fn inspect_package(&self, request: &str) -> Result<PackageDetails, Error> {
        let refused = |cause: &dyn std::fmt::Display| Error::Refused(cause.to_string());
        let request: Request = request.parse().map_err(|error| refused(&error))?;
        let Inspection { offers, shown, module } = (self.hubs()?)
            .inspect(&request, &self.trust(&self.state()))
            .map_err(|error| refused(&error))?;
        let about = About::of(&module)
            .map_err(|_| refused(&format!("its {} is malformed", About::SECTION)))?;
        let module = Module::inspect(module.into()).map_err(|error| refused(&error))?;
        let functions = module.functions().iter().map(FunctionInfo::from).collect();
        Ok(PackageDetails { offers, shown, about, functions })
    }
}

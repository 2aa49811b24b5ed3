//! Which versions of the functions and resources each query has.

use std::collections::BTreeSet;
use std::fmt;

use wasmill_plan::Plan;
use wasmill_types::function::{Digest, Functions, Package, Resources};

use crate::definition::Definition;
use crate::state::State;

/// For how many of a query's last upgrades the files are kept that a rollback would need.
const KEPT_UPGRADES: usize = 5;

/// The functions and the resources that a plan uses, in the versions that it uses.
#[derive(Clone, PartialEq)]
pub(crate) struct Pins {
    pub(crate) functions: Functions,
    pub(crate) resources: Resources,
}

impl Pins {
    pub(crate) fn of(plan: &Plan) -> Self {
        let functions = plan.root.functions().into_iter().map(|it| (it.name.clone(), it.clone()));
        // One that a module carries changes with that.
        let resources = plan.root.calls().into_iter().flat_map(|call| {
            call.resources.iter().filter(|resource| resource.digest != call.function.module)
        });
        let resources = resources.map(|it| (it.name.clone(), it.clone()));
        Self { functions: functions.collect(), resources: resources.collect() }
    }

    /// The names of those that `old` has in another version, or lacks.
    pub(crate) fn changed_since(&self, old: &Self) -> Vec<String> {
        let functions =
            self.functions.iter().filter(|&(name, it)| old.functions.get(name) != Some(it));
        let resources =
            self.resources.iter().filter(|&(name, it)| old.resources.get(name) != Some(it));
        let mut names = Vec::from_iter(functions.map(|(name, _)| name.clone()));
        names.extend(resources.map(|(name, _)| format!("resource {name}")));
        names
    }

    fn digests(&self) -> impl Iterator<Item = Digest> {
        let modules = self.functions.values().map(|function| function.module);
        modules.chain(self.resources.values().map(|resource| resource.digest))
    }
}

/// A function or a resource as a query has it. It displays as its package, if it has one, and the start
/// of its digest.
#[derive(Clone, Debug)]
pub struct Version {
    /// The name of the function or the resource.
    pub name: String,
    /// Whether it is a resource.
    pub is_resource: bool,
    /// The package of a function's module.
    pub package: Option<Package>,
    /// The digest of the module, the body or the resource.
    pub digest: Digest,
    /// Whether the catalog has this version, so that an upgrade would change nothing.
    pub is_current: bool,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.package.iter().try_for_each(|package| write!(f, "{package}, "))?;
        write!(f, "{:.19}", self.digest.to_string())
    }
}

impl State {
    /// The versions that a plan has of its functions and resources.
    pub fn versions(&self, plan: &Plan) -> Vec<Version> {
        let Pins { functions, resources } = Pins::of(plan);
        let functions = functions.into_iter().map(|(name, it)| Version {
            is_current: self.catalog.functions.get(&name) == Some(&it),
            name,
            is_resource: false,
            package: it.package.clone(),
            digest: it.version(),
        });
        let resources = resources.into_iter().map(|(name, it)| Version {
            is_current: self.catalog.resources.get(&name) == Some(&it),
            name,
            is_resource: true,
            package: None,
            digest: it.digest,
        });
        functions.chain(resources).collect()
    }

    /// The ids of the queries that use any version of a resource.
    pub fn resource_users(&self, name: &str) -> Vec<String> {
        let uses = |query: &Definition| Pins::of(&query.job.plan).resources.contains_key(name);
        let users = self.queries.values().filter(|query| query.and_successor().any(uses));
        users.map(|query| query.id().to_owned()).collect()
    }

    /// The digests of the modules and resources that a query uses, or that a statement could have it use.
    pub(crate) fn files_in_use(&self) -> BTreeSet<Digest> {
        let (functions, resources) =
            (self.catalog.functions.clone(), self.catalog.resources.clone());
        let mut files = BTreeSet::from_iter(Pins { functions, resources }.digests());
        for query in self.queries.values().flat_map(|query| query.and_successor()) {
            let earlier = query.lineage.upgraded_from.iter().rev().take(KEPT_UPGRADES);
            files.extend(earlier.chain([&Pins::of(&query.job.plan)]).flat_map(Pins::digests));
        }
        files
    }
}

//! Reads the functions that a module declares, and refuses declarations that make no sense.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use wasmill_abi::VERSION;
use wasmill_abi::pattern::{Need, Pattern};

use super::package::MAX_BYTES;
use super::{
    Digest, Function, FunctionKind, Limits, Overload, Package, Param, Resource, Resources,
};
use crate::SqlType;

/// Why a module's description of itself was refused.
#[derive(Debug, thiserror::Error)]
pub enum BadManifest {
    /// It is not a series of entries.
    #[error("its manifest is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
    /// It was built for another wasmill.
    #[error("it uses version {0} of the ABI, and this wasmill has version {VERSION}")]
    Version(u32),
    /// It names two packages, or one that can't be.
    #[error(
        "it may name one package, as NAME or TEAM/NAME in letters, digits, `-` and `_`, \
        of at most {MAX_BYTES} bytes with its version"
    )]
    Package,
    /// An entry contradicts itself or another.
    #[error("its function {name} is declared wrongly: {cause}")]
    Declaration {
        /// The function.
        name: String,
        /// What is wrong.
        cause: String,
    },
}

/// What is read of every entry first, since another version may have entries of another form.
#[derive(Deserialize)]
struct Head<'a> {
    abi: u32,
    #[serde(borrow)]
    package: Option<&'a RawValue>,
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Carried {
    name: String,
    bytes: u32,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    kind: FunctionKind,
    /// Linkers shuffle entries, so each states its place among its function's overloads.
    #[serde(default)]
    order: u32,
    #[serde(flatten)]
    overload: Overload,
}

impl Function {
    /// The functions in the manifest of `module`, by name, each with the default limits.
    pub fn from_manifest(manifest: &[u8], module: Digest) -> Result<Vec<Self>, BadManifest> {
        let (mut package, mut entries) = (None, Vec::<Entry>::new());
        let mut resources = Resources::new();
        for entry in serde_json::Deserializer::from_slice(manifest).into_iter::<&RawValue>() {
            let entry = entry?.get();
            match serde_json::from_str(entry)? {
                Head { abi: VERSION, resource: Some(carried), .. } => {
                    let Carried { name, bytes } = serde_json::from_str(carried.get())?;
                    let resource = Resource { name, digest: module, bytes: bytes as usize };
                    resources.insert(resource.name.clone(), resource);
                }
                Head { abi: VERSION, package: None, .. } => {
                    entries.push(serde_json::from_str(entry)?)
                }
                Head { abi: VERSION, package: Some(named), .. } => {
                    let named: Package = serde_json::from_str(named.get())?;
                    if !named.is_valid() || package.replace(named).is_some() {
                        return Err(BadManifest::Package);
                    }
                }
                Head { abi, .. } => return Err(BadManifest::Version(abi)),
            }
        }
        entries.sort_by(|a, b| (a.order, &a.overload.export).cmp(&(b.order, &b.overload.export)));

        let (mut functions, resources) = (BTreeMap::new(), Arc::new(resources));
        for Entry { name, kind, overload, .. } in entries {
            let function = functions.entry(name.to_uppercase()).or_insert_with_key(|name| Self {
                name: name.clone(),
                kind,
                docs: overload.docs.clone(),
                overloads: Vec::new(),
                module,
                body: None,
                resources: resources.clone(),
                package: package.clone(),
                limits: Limits::default(),
            });
            function
                .admit(kind, overload)
                .map_err(|cause| BadManifest::Declaration { name, cause })?;
        }
        Ok(functions.into_values().collect())
    }

    fn admit(&mut self, kind: FunctionKind, overload: Overload) -> Result<(), String> {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let params = &overload.params;
        let variadics = params.iter().filter(|param| param.variadic).count();
        let shape = |param: &Param| (param.ty.pattern.clone(), param.variadic);
        let is_twin =
            |other: &Overload| other.params.iter().map(shape).eq(params.iter().map(shape));
        let is_derived = |p: &Pattern| matches!(p, Pattern::Decimal(..) | Pattern::TypeOf(_));
        let is_name = |it: &Param| {
            it.constant && !it.variadic && !it.optional && it.ty.exact() == Some(&SqlType::String)
        };

        let cause = if self.name.is_empty() || !self.name.chars().all(is_word) {
            "a name consists of letters, digits and underscores"
        } else if kind != self.kind {
            "its overloads are of different kinds"
        } else if self.overloads.len() == 256 || params.len() > 256 {
            "it has more than 256 overloads or parameters"
        } else if self.overloads.iter().any(is_twin) {
            "two overloads have the same parameters; change the types or the name of one"
        } else if !params.is_sorted_by_key(|param| param.optional) {
            "a required parameter follows an optional one"
        } else if variadics + usize::from(params.iter().any(|param| param.optional)) > 1 {
            "a variadic parameter rules out optional ones and other variadic ones"
        } else if params.iter().any(|param| param.resource && !is_name(param)) {
            "a resource's parameter is one constant STRING"
        } else if params.iter().any(|param| param.ty.pattern.contains(&is_derived)) {
            "only a result may have the type DECIMAL(…) or TYPE(…)"
        } else {
            overload
                .returns
                .pattern
                .needs()
                .into_iter()
                .try_for_each(|need| check_need(need, params))?;
            self.overloads.push(overload);
            return Ok(());
        };
        Err(cause.to_owned())
    }
}

/// Checks one of the things that let the arguments of any call determine the result's type.
fn check_need(need: Need, params: &[Param]) -> Result<(), String> {
    let (name, what, test): (_, _, fn(&Param) -> bool) = match need {
        Need::Open => {
            return Err("the result's type is left open; state it, as in \
                `returns = \"DECIMAL(10, 2)\"` or `returns = \"TYPE(parameter)\"`"
                .to_owned());
        }
        Need::Variable(name) => {
            let variable = Pattern::Variable(name.to_owned());
            let binds = |param: &Param| param.ty.pattern.contains(&|part| *part == variable);
            let unknown = || format!("{name} is not a SQL type, and no parameter has that type");
            return params.iter().any(binds).then_some(()).ok_or_else(unknown);
        }
        Need::Argument(name) => (name, "a", |param| !param.variadic),
        Need::Arguments(name) => (name, "a", |_| true),
        Need::Constant(name) => (name, "a constant INTEGER", |param| {
            !param.variadic && param.constant && param.ty.pattern == Pattern::Plain(SqlType::Int)
        }),
        Need::Decimal(name) => {
            (name, "a DECIMAL", |param| !param.variadic && param.ty.pattern == Pattern::AnyDecimal)
        }
    };
    match params.iter().find(|param| param.name == name) {
        Some(param) if !param.optional && test(param) => Ok(()),
        _ => Err(format!(
            "the result's type needs `{name}` to be {what} parameter that has one argument"
        )),
    }
}

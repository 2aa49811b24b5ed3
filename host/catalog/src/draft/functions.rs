//! `CREATE FUNCTION` and `DROP FUNCTION`.

use std::sync::Arc;

use wasmill_plan::expr::HOST_FORMS;
use wasmill_plan::{Properties, plain_name};
use wasmill_sql::ast::{CreateFunction, FunctionCode, Name, Property, Text};
use wasmill_types::function::{Digest, Function, Limits};

use super::Drafter;
use crate::effect::{Change, Effect};
use crate::error::Fault;
use crate::state::qualifier;

/// A module addresses no more memory than this.
const MOST_MEMORY: usize = 4 << 30;

impl Drafter<'_> {
    /// The name as the catalog has it, unless it is one that users cannot change.
    fn own_function(&self, name: &Name) -> Result<String, Fault> {
        let upper = name.text.to_uppercase();
        // A function keeps its name when a later release has a built-in of that name too.
        let built_in = self.sandbox.builtins().remove(&upper);
        let is_built_in =
            built_in.is_some() && built_in.as_ref() == self.state.catalog.functions.get(&upper);
        if HOST_FORMS.iter().any(|form| form.name == upper)
            || is_built_in && !self.command.is_stored
        {
            return Err(Fault::at(name.span, format!("{upper} is a built-in function")));
        }
        let full =
            self.state.catalog.functions.get(&upper).map_or(&upper, |function| &function.name);
        match self.state.packages.keys().find(|package| full.starts_with(&qualifier(package))) {
            Some(package) => {
                Err(Fault::at(name.span, format!("the name {upper} belongs to package {package}")))
            }
            None => Ok(upper),
        }
    }

    pub(super) fn create_function(&self, create: &CreateFunction) -> Result<Change, Fault> {
        let name = self.own_function(&create.name)?;
        let change =
            |message, effects| Ok(Change::new("function", &name, "create", message, effects));
        if self.state.catalog.functions.contains_key(&name)
            && !create.or_replace
            && !self.command.is_stored
        {
            let error = wasmill_sql::Error::new(
                create.name.span,
                format!("function {name} already exists"),
            );
            return match create.if_not_exists {
                true => change(format!("Function {name} already exists"), Vec::new()),
                false => Err(error.with_hint("use CREATE OR REPLACE").into()),
            };
        }

        let function = match &create.code {
            FunctionCode::Module { from, export } => {
                self.exported(&name, create, from, export.as_ref())?
            }
            FunctionCode::Inline(inline) => self.inline_function(&name, inline, &create.with)?,
        };
        change(
            format!("Function {name} created"),
            vec![Effect::Function(name.clone(), Some(function))],
        )
    }

    /// The functions of the module that the command names.
    pub(super) fn module_functions(&self, digest: Digest) -> Result<Vec<Function>, Fault> {
        let Some(manifest) = &self.command.manifest else {
            return Ok(self.sandbox.module(&digest)?.functions());
        };
        Ok(Function::from_manifest(manifest.as_bytes(), digest)
            .map_err(|_| wasmill_types::Damaged)?)
    }

    /// One of a module's functions, under this name.
    fn exported(
        &self,
        name: &str,
        create: &CreateFunction,
        from: &Text,
        export: Option<&Text>,
    ) -> Result<Arc<Function>, Fault> {
        let limits = limits(&create.with)?;
        let digest = self
            .command
            .digest()
            .ok_or_else(|| Fault::at(from.span, "the module is not loaded"))?;
        let offered = self.module_functions(digest)?;
        let (wanted, span) = export.map_or((plain_name(name).to_owned(), create.name.span), |it| {
            (it.text.to_uppercase(), it.span)
        });
        let Some(function) = offered.iter().find(|function| function.name == wanted) else {
            let names: Vec<_> = offered.iter().map(|function| function.name.as_str()).collect();
            let error =
                wasmill_sql::Error::new(span, format!("the module has no function {wanted}"));
            return Err(error
                .with_hint(format!("it has {}; name one, or pick it with EXPORT", names.join(", ")))
                .into());
        };
        Ok(Arc::new(Function { name: name.to_owned(), limits, ..function.clone() }))
    }

    pub(super) fn drop_function(&self, written: &Name, if_exists: bool) -> Result<Change, Fault> {
        let name = self.own_function(written)?;
        let name = self.state.catalog.functions.get(&name).map_or(name, |full| full.name.clone());
        let mut users = self.state.callers(|called| called.name == name);
        users.extend(self.callers_in_sql(|called| called.name == name));
        let (message, effects) = match users {
            _ if if_exists && !self.state.catalog.functions.contains_key(&name) => {
                (format!("Function {name} does not exist"), Vec::new())
            }
            callers if callers.is_empty() => {
                self.state.catalog.function(written)?;
                (format!("Function {name} dropped"), vec![Effect::Function(name.clone(), None)])
            }
            callers => {
                return Err(Fault::at(
                    written.span,
                    format!("{name} is in use by {}", callers.join(", ")),
                ));
            }
        };
        Ok(Change::new("function", &name, "drop", message, effects))
    }
}

/// The limits that a `WITH` clause sets, or else the default ones.
pub(super) fn limits(with: &[Property]) -> Result<Limits, Fault> {
    limits_in(Properties::new(with, &["MEMORY", "FUEL"])?)
}

pub(super) fn limits_in(with: Properties) -> Result<Limits, Fault> {
    let default = Limits::default();
    let memory = with.parse("MEMORY", "a size from '1MiB' to '4GiB'", memory)?;
    Ok(Limits {
        memory: memory.unwrap_or(default.memory),
        fuel: with.positive("FUEL")?.unwrap_or(default.fuel),
    })
}

/// Reads a size such as `64MiB`.
fn memory(text: &str) -> Option<usize> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = ["", "K", "M", "G"].iter().position(|prefix| {
        ["", "B", "iB"]
            .iter()
            .any(|suffix| unit.trim().eq_ignore_ascii_case(&format!("{prefix}{suffix}")))
    })?;
    number
        .parse::<usize>()
        .ok()?
        .checked_mul(1 << (10 * shift))
        .filter(|bytes| (1 << 20..=MOST_MEMORY).contains(bytes))
}

//! Calls: of the forms that the host evaluates, and of functions in modules.

use wasmill_sql::{Error, ast};
use wasmill_types::function::{Argument, Call, Function, FunctionKind, Language, Resource};
use wasmill_types::{SqlType, Value};

use super::binder::Context;
use super::coerce::{Term, or_null};
use super::types::limited;
use super::{Expr, HOST_FORMS, Operation, Result};
use crate::names::{OVER_ONLY, WINDOW_BOUNDS, plain_name};

/// Words that, given for a parameter named `unit`, stand for themselves as strings.
const TIME_UNITS: [&str; 5] = ["MILLISECONDS", "SECONDS", "MINUTES", "HOURS", "DAYS"];

impl Context<'_> {
    pub(super) fn call(
        &mut self,
        name: &ast::Name,
        args: &[ast::Expr],
        expected: Option<&SqlType>,
    ) -> Result<Expr> {
        let takes = |what| Err(Error::new(name.span, format!("{name} takes {what}")));
        match (name.text.as_str(), args) {
            ("COALESCE", []) => takes("at least one argument"),
            ("COALESCE", _) | ("IFNULL", [_, _]) => self.coalesce(args, expected, name.span),
            ("NULLIF", [value, other]) => self.null_if(value, other),
            ("IFNULL" | "NULLIF", _) => takes("two arguments"),
            ("TRANSFORM", [items, lambdas @ ..]) => self.transform(items, lambdas, name.span),
            ("FILTER", [items, lambda]) => self.filter(items, lambda),
            ("TRANSFORM" | "FILTER", _) => takes("an ARRAY or a MAP, and a lambda"),
            ("REDUCE", [items, state, lambda]) => self.reduce(items, state, lambda),
            ("REDUCE", _) => takes("an ARRAY or a MAP, a first state, and a lambda"),
            _ => self.scalar(name, args),
        }
    }

    fn scalar(&mut self, name: &ast::Name, args: &[ast::Expr]) -> Result<Expr> {
        let kind = match self.binder.functions.get(&name.text).map(|function| function.kind) {
            Some(FunctionKind::Aggregate) => "aggregate",
            Some(FunctionKind::Table) => "table",
            Some(FunctionKind::Process) => {
                return Err(Error::new(
                    name.span,
                    format!("the process function {name} needs OVER"),
                )
                .with_hint("add OVER (PARTITION BY … ORDER BY ROWTIME)"));
            }
            _ => {
                let (call, args) = self.resolve_call(name, args)?;
                if call.function.source_in(Language::Sql).is_some() {
                    return self.inline(&call.function, args, name.span);
                }
                let ty = call.returns.clone();
                return Ok(Expr::apply(Operation::Call(call.into()), args, ty));
            }
        };
        Err(Error::new(name.span, format!("the {kind} function {name} cannot be used here")))
    }

    /// The error for a call with `DISTINCT`, `FILTER` or `OVER` that no scope has claimed.
    pub(super) fn misplaced(&self, call: &ast::Analytic) -> Error {
        let name = &call.name;
        let message = match self.binder.functions.get(&name.text).map(|function| function.kind) {
            _ if call.over.is_some() => {
                return Error::new(name.span, "OVER cannot be used here")
                    .with_hint("it can stand in the select list and in QUALIFY");
            }
            Some(FunctionKind::Aggregate) => {
                format!("the aggregate function {name} cannot be used here")
            }
            _ => format!("DISTINCT and FILTER are for aggregate functions, and {name} is not one"),
        };
        Error::new(name.span, message)
    }

    pub(super) fn resolve_call(
        &mut self,
        name: &ast::Name,
        args: &[ast::Expr],
    ) -> Result<(Call, Vec<Expr>)> {
        let functions = self.binder.functions;
        let function = functions.get(&name.text).ok_or_else(|| {
            let error = Error::new(name.span, format!("no function {name}"));
            let full = functions.keys().filter(|full| plain_name(full) == name.text);
            let full: Vec<_> = full.map(String::as_str).collect();
            if !full.is_empty() {
                return Error::new(name.span, format!("several packages have a function {name}"))
                    .with_hint(format!("write {}", full.join(" or ")));
            } else if OVER_ONLY.contains(&name.text.as_str()) {
                return Error::new(name.span, format!("{name} needs OVER"))
                    .with_hint("add OVER (PARTITION BY … ORDER BY …)");
            } else if WINDOW_BOUNDS.contains(&name.text.as_str()) {
                return error.with_hint(format!("that is an old spelling: write {name} alone"));
            }
            let known =
                functions.keys().map(String::as_str).chain(HOST_FORMS.iter().map(|form| form.name));
            error.suggesting(&name.text, known)
        })?;
        let mut terms = Vec::with_capacity(args.len());
        for (at, arg) in args.iter().enumerate() {
            terms.push(
                time_unit(function, at, arg)
                    .map_or_else(|| self.term(arg), |unit| Ok(Some(unit)))?,
            );
        }
        let argument = |term: &Term| Argument {
            ty: term.as_ref().map(|expr| expr.ty.clone()),
            constant: term.as_ref().map_or(Some(&Value::Null), Expr::constant).cloned(),
        };
        let arguments: Vec<_> = terms.iter().map(argument).collect();
        let mut call = function
            .resolve(&arguments, self.binder.settings)
            .map_err(|mismatch| Error::new(name.span, mismatch.to_string()))?;
        call.returns = limited(call.returns, name.span)?;
        let resources = call.resource_arguments().map(|at| self.resource(&call, at, &args[at]));
        call.resources = resources.collect::<Result<_>>()?;
        let cast = |(term, ty)| or_null(term, ty).converted(ty);
        let args = terms.into_iter().zip(&call.params).map(cast).collect();
        Ok((call, args))
    }

    /// The resource that an argument names: the catalog's, or else one that the function's module carries.
    fn resource(&self, call: &Call, at: usize, written: &ast::Expr) -> Result<Resource> {
        let Some(Value::String(name)) = &call.constants[at] else {
            return Err(Error::new(written.span, "this must be the name of a resource"));
        };
        let (all, upper) = ([self.binder.resources, &call.function.resources], name.to_uppercase());
        let found = all.iter().find_map(|resources| resources.get(name).or(resources.get(&upper)));
        found.cloned().ok_or_else(|| {
            Error::new(written.span, format!("no resource {upper}"))
                .with_hint("add it with CREATE RESOURCE")
                .suggesting(&upper, all.iter().flat_map(|it| it.keys()).map(String::as_str))
        })
    }
}

fn time_unit(function: &Function, at: usize, arg: &ast::Expr) -> Option<Expr> {
    let ast::ExprKind::Column { source: None, name } = &arg.kind else { return None };
    let unit =
        TIME_UNITS.iter().find(|unit| [unit, &unit[..unit.len() - 1]].contains(&&*name.text))?;
    let mut params = function.overloads.iter().filter_map(|overload| overload.params.get(at));
    let literal = || Expr::literal(Value::String((*unit).to_owned()), SqlType::String);
    params.any(|param| param.name == "unit").then(literal)
}

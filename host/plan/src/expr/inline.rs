//! Puts the body of a function in SQL in place of its call.

use std::sync::Arc;

use wasmill_sql::ast::{self, Span};
use wasmill_sql::{Error, MAX_HEIGHT, parse_expression};
use wasmill_types::SqlType;
use wasmill_types::function::{Function, Language};

use super::binder::{Binder, Context, Scope};
use super::{Expr, Operation, Result};

/// The most operations that the bodies may add to one expression. Each function could otherwise double them.
const MAX_INLINED: usize = 20_000;

/// How far the binding of an expression has gone into functions' bodies.
#[derive(Default)]
pub(super) struct Inlining {
    /// The functions whose bodies are being bound, outermost first.
    callers: Vec<String>,
    height: usize,
    operations: usize,
}

impl Inlining {
    /// Counts an operation whose operands are about to be bound.
    pub(super) fn enter(&mut self, span: Span) -> Result<()> {
        self.height += 1;
        self.operations += usize::from(!self.callers.is_empty());
        match !self.callers.is_empty() && self.height > MAX_HEIGHT || self.operations > MAX_INLINED
        {
            true => Err(Error::new(span, "with its functions spelled out, this is too large")),
            false => Ok(()),
        }
    }

    pub(super) fn leave(&mut self) {
        self.height -= 1;
    }
}

/// The parameters whose arguments are literals. They stay literals, so that they can be constants of calls.
struct Literals<'a>(Vec<(&'a str, &'a Expr)>);

impl Scope for Literals<'_> {
    fn resolve(&mut self, expr: &ast::Expr) -> Result<Option<Expr>> {
        let ast::ExprKind::Column { source: None, name } = &expr.kind else { return Ok(None) };
        let found = self.0.iter().find(|(param, _)| *param == name.text);
        let unknown = || Error::new(name.span, format!("the function has no parameter {name}"));
        found.map(|&(_, value)| Some(value.clone())).ok_or_else(unknown)
    }
}

impl Binder<'_> {
    /// A call of a function in SQL, with a column for each parameter. An error has its place in the body.
    pub fn check_body(&self, function: &Arc<Function>) -> Result<Expr> {
        let types = function.overloads[0].params.iter().filter_map(|param| param.ty.exact());
        let columns = types.enumerate().map(|(at, ty)| Expr::column(at, ty.clone()));
        self.context(&mut Literals(Vec::new())).body(function, columns.collect())
    }
}

impl Context<'_> {
    /// The call at `span` of a function in SQL, whose arguments have its parameters' types.
    pub(super) fn inline(
        &mut self,
        function: &Arc<Function>,
        args: Vec<Expr>,
        span: Span,
    ) -> Result<Expr> {
        let name = &function.name;
        if self.inlining.callers.contains(name) {
            return Err(Error::new(span, format!("{name} would call itself")));
        }
        self.body(function, args).map_err(|error| error.within(span, &format!("in {name}")))
    }

    fn body(&mut self, function: &Arc<Function>, args: Vec<Expr>) -> Result<Expr> {
        let overload = &function.overloads[0];
        let returns = overload.returns.exact().unwrap_or(&SqlType::String);
        let body = parse_expression(function.source_in(Language::Sql).unwrap_or_default())?;
        let named = overload.params.iter().map(|param| &*param.name).zip(&args);
        let (literals, variables): (_, Vec<_>) =
            named.partition(|(_, arg)| arg.constant().is_some());

        let scope = &mut Literals(literals);
        let mut inner = self.binder.context(scope);
        let variable = |(name, arg): (&str, &Expr)| (Some(name.to_owned()), arg.ty.clone());
        inner.variables = variables.into_iter().map(variable).collect();
        inner.inlining = std::mem::take(&mut self.inlining);
        inner.inlining.callers.push(function.name.clone());
        let body = inner.assign(&body, returns);
        inner.inlining.callers.pop();
        self.inlining = inner.inlining;

        let operands = args.into_iter().chain([body?]).collect();
        Ok(Expr::apply(Operation::Inline(function.clone()), operands, returns.clone()))
    }
}

//! The binder's entry points, and the walk that hands each form of syntax to its rule.

use std::collections::BTreeMap;

use wasmill_sql::{Error, ast};
use wasmill_types::function::{Call, Functions, Resources};
use wasmill_types::{SqlType, Value};

use super::coerce::{self, Term};
use super::inline::Inlining;
use super::{Expr, ExprKind, Operation, Result};

/// What the names in an expression mean.
pub trait Scope {
    /// What `expr` stands for, or `None` to have it bound from its parts.
    ///
    /// It is asked of every node that mentions no lambda's variable, from the top down. Only the
    /// scope can give meaning to a column, or to a call of an aggregate or table function.
    fn resolve(&mut self, expr: &ast::Expr) -> Result<Option<Expr>>;
}

/// Checks expressions and makes their conversions explicit.
#[derive(Clone, Copy, Debug)]
pub struct Binder<'a> {
    /// The functions that can be called.
    pub functions: &'a Functions,
    /// The resources that calls can name.
    pub resources: &'a Resources,
    /// The names given by `CREATE TYPE`.
    pub types: &'a BTreeMap<String, SqlType>,
    /// The settings that functions may read.
    pub settings: &'a BTreeMap<String, String>,
}

impl Binder<'_> {
    /// An expression of any type.
    pub fn bind(&self, expr: &ast::Expr, scope: &mut dyn Scope) -> Result<Expr> {
        self.context(scope).typed(expr)
    }

    /// An expression of any type. Each NULL in it whose type nothing else tells takes that from the
    /// same place in `expected`.
    pub fn bind_expecting(
        &self,
        expr: &ast::Expr,
        expected: Option<&SqlType>,
        scope: &mut dyn Scope,
    ) -> Result<Expr> {
        self.context(scope).typed_expecting(expr, expected)
    }

    /// A BOOLEAN expression.
    pub fn predicate(&self, expr: &ast::Expr, scope: &mut dyn Scope) -> Result<Expr> {
        self.context(scope).condition(expr)
    }

    /// A value for a column of type `ty`, as `INSERT … VALUES` takes it.
    pub fn assign(&self, expr: &ast::Expr, ty: &SqlType, scope: &mut dyn Scope) -> Result<Expr> {
        self.context(scope).assign(expr, ty)
    }

    /// A call of a function of any kind, with its arguments cast to its parameters' types.
    pub fn call(
        &self,
        name: &ast::Name,
        args: &[ast::Expr],
        scope: &mut dyn Scope,
    ) -> Result<(Call, Vec<Expr>)> {
        self.context(scope).resolve_call(name, args)
    }

    pub(super) fn context<'b>(&'b self, scope: &'b mut dyn Scope) -> Context<'b> {
        Context { binder: *self, scope, variables: Vec::new(), inlining: Inlining::default() }
    }
}

/// The binding of one expression.
pub(super) struct Context<'a> {
    pub binder: Binder<'a>,
    scope: &'a mut dyn Scope,
    /// The variables in reach, innermost last. Those of an [`Operation::Let`] have no name.
    pub variables: Vec<(Option<String>, SqlType)>,
    pub inlining: Inlining,
}

impl Context<'_> {
    pub fn term(&mut self, expr: &ast::Expr) -> Result<Term> {
        self.term_expecting(expr, None)
    }

    fn term_expecting(&mut self, expr: &ast::Expr, expected: Option<&SqlType>) -> Result<Term> {
        if !self.mentions_variable(expr)
            && let Some(resolved) = self.scope.resolve(expr)?
        {
            return Ok(Some(resolved));
        }
        match &expr.kind {
            ast::ExprKind::Literal(value) => Ok(coerce::literal(value.clone())),
            _ => {
                self.inlining.enter(expr.span)?;
                let bound = self.compound(expr, expected);
                self.inlining.leave();
                bound.map(Some)
            }
        }
    }

    /// Terms that must have a type in common, which is `expected` if they are all NULL.
    pub fn terms_expecting<'e>(
        &mut self,
        all: impl IntoIterator<Item = &'e ast::Expr>,
        expected: Option<&SqlType>,
    ) -> Result<Vec<Term>> {
        all.into_iter().map(|expr| self.term_expecting(expr, expected)).collect()
    }

    /// An expression in a place that gives NULL no type.
    pub fn typed(&mut self, expr: &ast::Expr) -> Result<Expr> {
        self.typed_expecting(expr, None)
    }

    /// An expression, which has the `expected` type if it is NULL.
    pub fn typed_expecting(
        &mut self,
        expr: &ast::Expr,
        expected: Option<&SqlType>,
    ) -> Result<Expr> {
        self.term_expecting(expr, expected)?
            .or_else(|| expected.map(|ty| coerce::or_null(None, ty)))
            .ok_or_else(|| untyped(expr.span, "NULL has no type here"))
    }

    /// An expression that must have type `ty`. In an error, `what` names its part.
    pub fn exactly(&mut self, expr: &ast::Expr, ty: &SqlType, what: &str) -> Result<Expr> {
        let bound = coerce::or_null(self.term(expr)?, ty);
        if bound.ty != *ty {
            return Err(Error::new(expr.span, format!("{what} must be {ty}, not {}", bound.ty)));
        }
        Ok(bound)
    }

    pub fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        self.exactly(expr, &SqlType::Boolean, "a condition")
    }

    /// Builds an expression that uses `value` more than once, and evaluates it only once.
    pub fn sharing(
        &mut self,
        value: Expr,
        build: impl FnOnce(&mut Self, Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        if value.is_leaf() {
            return build(self, value);
        }
        self.variables.push((None, value.ty.clone()));
        let body = build(self, Expr { kind: ExprKind::Variable(0), ty: value.ty.clone() })?;
        self.variables.pop();
        let ty = body.ty.clone();
        Ok(Expr::apply(Operation::Let, vec![value, body], ty))
    }

    fn variable(&self, expr: &ast::Expr) -> Option<(usize, &SqlType)> {
        let ast::ExprKind::Column { source: None, name } = &expr.kind else { return None };
        let mut variables = self.variables.iter().rev().enumerate();
        let (index, (_, ty)) = variables.find(|(_, (own, _))| own.as_ref() == Some(&name.text))?;
        Some((index, ty))
    }

    fn mentions_variable(&self, expr: &ast::Expr) -> bool {
        let mut mentioned = false;
        if !self.variables.is_empty() {
            expr.walk(&mut |part| mentioned |= self.variable(part).is_some());
        }
        mentioned
    }

    fn compound(&mut self, expr: &ast::Expr, expected: Option<&SqlType>) -> Result<Expr> {
        use ast::ExprKind as Syntax;
        let span = expr.span;
        match &expr.kind {
            Syntax::Literal(_) | Syntax::Column { .. } | Syntax::Lambda { .. } => self.stray(expr),
            Syntax::Unary(op, value) => self.unary(*op, value),
            Syntax::Binary(left, op, right) => self.binary(left, *op, right),
            Syntax::IsNull { value, negated } => self.null_test(value, *negated),
            Syntax::Between { value, low, high, negated } => {
                self.between(value, low, high, *negated)
            }
            Syntax::In { value, list, negated } => self.in_list(value, list, *negated),
            Syntax::Like { value, pattern, escape, negated } => {
                self.like(value, pattern, *escape, *negated)
            }
            Syntax::Case { operand, branches, otherwise } => {
                self.case(operand.as_deref(), branches, otherwise.as_deref(), expected, span)
            }
            Syntax::Cast(value, ty) => self.cast(value, ty, span),
            Syntax::Call { name, args } => self.call(name, args, expected),
            Syntax::Analytic(call) => Err(self.misplaced(call)),
            Syntax::Subscript(value, index) => self.subscript(value, index),
            Syntax::Field(value, name) => self.field(value, name),
            Syntax::Array(items) => self.array(items, expected, span),
            Syntax::Map(entries) => self.map(entries, expected, span),
            Syntax::Struct(fields) => self.record(fields, expected, span),
        }
    }

    /// A name or a lambda that nothing around it has claimed.
    fn stray(&self, expr: &ast::Expr) -> Result<Expr> {
        if let Some((index, ty)) = self.variable(expr) {
            return Ok(Expr { kind: ExprKind::Variable(index), ty: ty.clone() });
        }
        let message = match expr.kind {
            ast::ExprKind::Lambda { .. } => "a lambda cannot be used here".to_owned(),
            _ => format!("the column {expr} cannot be used here"),
        };
        Err(Error::new(expr.span, message))
    }

    fn cast(&mut self, value: &ast::Expr, ty: &ast::Type, span: ast::Span) -> Result<Expr> {
        let ty = self.binder.resolve_type(ty)?;
        let value = match self.term(value)? {
            None => return Ok(Expr::literal(Value::Null, ty)),
            // In ksqlDB, a function that fails directly inside a CAST is merely NULL.
            Some(call @ Expr { kind: ExprKind::Apply(Operation::Call(_), _), .. }) => {
                call.contained()
            }
            Some(value) => value,
        };
        let message = format!("cannot cast {} to {ty}", value.ty);
        value.cast(&ty).ok_or_else(|| Error::new(span, message))
    }
}

/// The error for a NULL whose type nothing tells.
pub(super) fn untyped(span: ast::Span, message: &str) -> Error {
    Error::new(span, message).with_hint("state a type, as in CAST(NULL AS STRING)")
}

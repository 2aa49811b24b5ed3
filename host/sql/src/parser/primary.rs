//! Expressions that need no parentheses: names, calls, constructors, `CASE` and `CAST`.

use wasmill_types::Value;

use super::{Parser, Result, Size};
use crate::Error;
use crate::ast::{Analytic, Expr, ExprKind, Name};
use crate::token::Kind;

impl Parser<'_> {
    /// A primary expression with its subscripts and fields.
    pub(super) fn postfixed(&mut self) -> Result<Expr> {
        let start = self.peek().span;
        let mut kind = self.primary()?;
        loop {
            let expr = Expr { kind, span: self.since(start) };
            kind = if self.skip("[") {
                ExprKind::Subscript(expr.into(), self.closed_by("]")?.into())
            } else if !self.sees("-> *") && self.skip("->") {
                ExprKind::Field(expr.into(), self.name()?)
            } else if self.sees("AT TIME ZONE") {
                return Err(Error::unsupported(self.peek().span, "AT TIME ZONE is not supported")
                    .with_hint("use CONVERT_TZ"));
            } else {
                return Ok(expr);
            };
            self.grow(1)?;
        }
    }

    /// An expression and the word or symbol that ends it.
    fn closed_by(&mut self, close: &'static str) -> Result<Expr> {
        let expr = self.expr()?;
        self.expect(close)?;
        Ok(expr)
    }

    fn primary(&mut self) -> Result<ExprKind> {
        if let Some(value) = self.literal()? {
            Ok(ExprKind::Literal(value))
        } else if self.sees("( SELECT") {
            let message = "a subquery can only stand in FROM or JOIN";
            Err(Error::new(self.peek().span, message).with_hint("join it instead"))
        } else if self.skip("(") {
            self.closed_by(")").map(|expr| expr.kind)
        } else if self.skip("CASE") {
            self.case()
        } else if self.skip("CAST") {
            self.cast()
        } else if self.skip("ARRAY [") {
            self.until("]", Self::expr).map(ExprKind::Array)
        } else if self.skip("MAP (") {
            self.until(")", |p| Ok((p.closed_by(":=")?, p.expr()?))).map(ExprKind::Map)
        } else if self.skip("STRUCT (") {
            self.until(")", Self::field).map(ExprKind::Struct)
        } else if self.sees_name() {
            self.named()
        } else {
            Err(self.missing_name("an expression"))
        }
    }

    fn field(&mut self) -> Result<(Name, Expr)> {
        let name = self.name()?;
        self.expect(":=")?;
        Ok((name, self.expr()?))
    }

    fn case(&mut self) -> Result<ExprKind> {
        let operand = if self.eat("WHEN") { None } else { Some(self.closed_by("WHEN")?.into()) };
        let mut branches = vec![(self.closed_by("THEN")?, self.expr()?)];
        while self.eat("WHEN") {
            branches.push((self.closed_by("THEN")?, self.expr()?));
        }
        let otherwise = self.after("ELSE", Self::expr)?.map(Box::new);
        self.expect("END")?;
        Ok(ExprKind::Case { operand, branches, otherwise })
    }

    fn cast(&mut self) -> Result<ExprKind> {
        self.expect("(")?;
        let kind = ExprKind::Cast(self.closed_by("AS")?.into(), self.ty()?);
        self.expect(")")?;
        Ok(kind)
    }

    /// A column, a call, or a typed string such as `DATE '2024-02-29'`.
    fn named(&mut self) -> Result<ExprKind> {
        let temporal = ["DATE", "TIME", "TIMESTAMP"].iter().any(|ty| self.sees(ty));
        if temporal && self.ahead(1).kind == Kind::String {
            let (ty, text) = (self.ty()?, self.text()?);
            let value = Expr { kind: ExprKind::Literal(Value::String(text.text)), span: text.span };
            self.grow(1)?;
            return Ok(ExprKind::Cast(value.into(), ty));
        }
        if self.ahead(1).is("(") || self.ahead(1).is(".") && self.ahead(3).is("(") {
            return self.call();
        }
        let name = self.name()?;
        if self.skip(".") {
            Ok(ExprKind::Column { source: Some(name), name: self.name()? })
        } else {
            Ok(ExprKind::Column { source: None, name })
        }
    }

    fn call(&mut self) -> Result<ExprKind> {
        let name = self.function_name()?;
        self.add(Size { calls: 1, selects: 0 }, name.span)?;
        self.expect("(")?;
        let distinct = self.skip("DISTINCT");
        let args = match distinct {
            true if self.sees(")") => return Err(self.missing("an expression")),
            false if self.skip("* )") => Vec::new(),
            _ => self.until(")", Self::argument)?,
        };
        let filter = self.skip("FILTER ( WHERE").then(|| self.closed_by(")")).transpose()?;
        let over = self.over()?;
        if !distinct && filter.is_none() && over.is_none() {
            return Ok(ExprKind::Call { name, args });
        }
        Ok(ExprKind::Analytic(Box::new(Analytic { name, args, distinct, filter, over })))
    }

    fn argument(&mut self) -> Result<Expr> {
        let start = self.peek().span;
        let params = if self.ahead(1).is("=>") {
            vec![self.name()?]
        } else if self.sees_parameters() {
            self.list(Self::name)?
        } else {
            return self.expr();
        };
        self.expect("=>")?;
        let body = self.expr()?.into();
        self.grow(1)?;
        Ok(Expr { kind: ExprKind::Lambda { params, body }, span: self.since(start) })
    }

    /// Whether `(x) =>` or `(x,` is next, neither of which can start an expression.
    fn sees_parameters(&self) -> bool {
        self.sees("(") && (self.ahead(2).is(",") || self.ahead(2).is(")") && self.ahead(3).is("=>"))
    }
}

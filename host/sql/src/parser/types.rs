//! Types.

use wasmill_types::SqlType;

use super::{Parser, Result};
use crate::Error;
use crate::ast::Type;
use crate::token::Kind;

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Result<Type> {
        if !self.sees_name() {
            return Err(self.missing("a type"));
        }
        if self.peek().kind == Kind::Quoted {
            return self.name().map(Type::Named);
        }
        let name = self.name()?;
        self.keywords.push(name.span);
        Ok(Type::Plain(match name.text.as_str() {
            "BOOLEAN" => SqlType::Boolean,
            "INT" | "INTEGER" => SqlType::Int,
            "BIGINT" => SqlType::BigInt,
            "DOUBLE" => SqlType::Double,
            "DECIMAL" => self.decimal()?,
            "STRING" | "VARCHAR" => self.string()?,
            "BYTES" => SqlType::Bytes,
            "DATE" => SqlType::Date,
            "TIME" => SqlType::Time,
            "TIMESTAMP" => SqlType::Timestamp,
            "ARRAY" | "MAP" | "STRUCT" => return self.nested(|p| p.container(&name.text)),
            _ => return Ok(Type::Named(name)),
        }))
    }

    fn container(&mut self, keyword: &str) -> Result<Type> {
        if keyword == "STRUCT" && self.skip("<>") {
            return Ok(Type::Struct(Vec::new()));
        }
        self.expect("<")?;
        let ty = match keyword {
            "STRUCT" => return self.until(">", |p| Ok((p.name()?, p.ty()?))).map(Type::Struct),
            "ARRAY" => Type::Array(self.ty()?.into()),
            _ => {
                let key = self.ty()?;
                self.expect(",")?;
                Type::Map(key.into(), self.ty()?.into())
            }
        };
        self.expect(">")?;
        Ok(ty)
    }

    /// `VARCHAR(STRING)` is how ksqlDB prints the type, and it ignores a length.
    fn string(&mut self) -> Result<SqlType> {
        if self.skip("(") {
            if !self.eat("STRING") {
                self.count()?;
            }
            self.expect(")")?;
        }
        Ok(SqlType::String)
    }

    fn decimal(&mut self) -> Result<SqlType> {
        let start = self.peek().span;
        let hint = "a DECIMAL has a precision and a scale, as in DECIMAL(10, 2)";
        let digits = self.list(Self::count).map_err(|error| error.with_hint(hint))?;
        let refuse = |message| Err(Error::new(self.since(start), message));
        let [precision, scale] = digits[..] else { return refuse(hint) };
        match (u8::try_from(precision), u8::try_from(scale)) {
            (Ok(0) | Err(_), _) => refuse("a DECIMAL's precision is from 1 to 255"),
            (Ok(precision), Ok(scale)) if scale <= precision => {
                Ok(SqlType::Decimal { precision, scale })
            }
            _ => refuse("a DECIMAL's scale cannot exceed its precision"),
        }
    }
}

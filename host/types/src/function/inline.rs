//! Functions whose statements have their code.

use std::fmt;
use std::sync::Arc;

use super::declared::Declared;
use super::{Digest, Function, FunctionKind, Limits, Overload, Param};
use crate::SqlType;

/// A language in which a statement can have a function's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// An expression, which the planner puts in place of each call.
    Sql,
    /// The body of a function, which a built-in module interprets.
    JavaScript,
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sql => "SQL",
            Self::JavaScript => "JAVASCRIPT",
        })
    }
}

/// The code of such a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Body {
    /// Its language.
    pub language: Language,
    /// As it was written.
    pub source: Arc<str>,
}

impl Function {
    /// A scalar function of one signature with the default limits, which has no interpreter yet.
    pub fn inline(
        name: String,
        params: Vec<(String, SqlType)>,
        returns: SqlType,
        body: Body,
    ) -> Self {
        let param = |(name, ty)| {
            let (constant, optional, variadic, resource) = Default::default();
            Param { name, ty: Declared::exactly(ty), constant, optional, variadic, resource }
        };
        let overload = Overload {
            docs: String::new(),
            export: String::new(),
            params: params.into_iter().map(param).collect(),
            returns: Declared::exactly(returns),
            settings: Vec::new(),
            volatile: false,
            state: None,
            migrates: Vec::new(),
            remove: false,
            merge: false,
            sequence: false,
        };
        Self {
            name,
            kind: FunctionKind::Scalar,
            docs: String::new(),
            overloads: vec![overload],
            module: Digest::of(body.source.as_bytes()),
            body: Some(body),
            resources: Arc::default(),
            package: None,
            limits: Limits::default(),
        }
    }

    /// If it is in JavaScript, a function expression whose first line is that of its body.
    pub fn javascript(&self) -> Option<String> {
        let body = self.source_in(Language::JavaScript)?;
        let params = Vec::from_iter(self.overloads[0].params.iter().map(|param| &*param.name));
        let star = if self.kind == FunctionKind::Table { "*" } else { "" };
        Some(format!("function{star} ({}) {{{body}\n}}", params.join(", ")))
    }
}

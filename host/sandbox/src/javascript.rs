//! Functions in JavaScript, which the module from `udfs/javascript` interprets.

use std::sync::Arc;

use wasmill_types::function::{Argument, Function, FunctionKind, Language, Param};
use wasmill_types::{ColumnView, SqlType, Value, column_of};

use crate::{Error, Sandbox};

/// What the names of the interpreter's functions start with.
pub(crate) const PREFIX: &str = "JAVASCRIPT_";

/// What is wrong with a function's body.
#[derive(Debug)]
pub struct SyntaxError {
    /// The line of the body, from 1, if that is known.
    pub line: Option<usize>,
    /// The interpreter's message.
    pub message: String,
}

impl Sandbox {
    fn interpreter(&self, job: &str) -> &Arc<Function> {
        &self.shared.interpreter[&format!("{PREFIX}{job}")]
    }

    /// Has the interpreter run a scalar or table function in JavaScript.
    pub fn interpret(&self, function: &mut Function) {
        let is_table = function.kind == FunctionKind::Table;
        let interpreter = self.interpreter(if is_table { "TABLE" } else { "SCALAR" });
        function.module = interpreter.module;
        function.overloads[0].export.clone_from(&interpreter.overloads[0].export);
    }

    /// What is wrong with the syntax of a function, if it is in JavaScript and anything is.
    pub fn syntax_error(&self, function: &Function) -> Result<Option<SyntaxError>, Error> {
        let Some((source, body)) =
            function.javascript().zip(function.source_in(Language::JavaScript))
        else {
            return Ok(None);
        };
        let Some(error) = self.syntax_error_in(source)? else { return Ok(None) };
        // The interpreter's message would be about the text that has been put around the body.
        for Param { name, .. } in &function.overloads[0].params {
            if self.syntax_error_in(format!("function ({name}) {{}}"))?.is_some() {
                let message = format!("JavaScript does not allow a parameter to be named {name}");
                return Ok(Some(SyntaxError { line: None, message }));
            }
        }
        Ok(Some(match error.line > Some(body.split('\n').count()) {
            true => SyntaxError {
                line: Some(body.trim_end().split('\n').count()),
                message: "SyntaxError: a bracket or an expression is still open".into(),
            },
            false => error,
        }))
    }

    fn syntax_error_in(&self, source: String) -> Result<Option<SyntaxError>, Error> {
        let text = Argument { ty: Some(SqlType::String), constant: None };
        let call = self.interpreter("FAULT").resolve(&[text], &Default::default());
        let call = call.expect("it takes a STRING");
        let (source, mut errors) =
            (column_of(&SqlType::String, [&Value::String(source)]), Vec::new());
        let faults = self.scalar(&call)?.call(&[source], 1, &mut errors)?;
        Ok(match ColumnView::new(&faults).value(&call.returns, 0) {
            Value::Struct(ref fault)
                if let [Value::Int(line), Value::String(message)] = &fault[..] =>
            {
                let line = usize::try_from(*line).ok().filter(|&line| line > 0);
                Some(SyntaxError { line, message: message.clone() })
            }
            _ => errors.pop().map(|error| SyntaxError { line: None, message: error.cause }),
        })
    }
}

#[cfg(test)]
mod tests {
    use wasmill_types::function::Body;

    use super::*;

    #[test]
    fn each_body_has_its_own_counts_without_the_interpreters_start() {
        let sandbox = Sandbox::new(None).unwrap();
        let run = |source: &str, rows| {
            let body = Body { language: Language::JavaScript, source: source.into() };
            let mut function = Function::inline("F".into(), Vec::new(), SqlType::Int, body);
            sandbox.interpret(&mut function);
            let function = Arc::new(function);
            let call = function.resolve(&[], &Default::default()).unwrap();
            sandbox.scalar(&call).unwrap().call(&[], rows, &mut Vec::new()).unwrap();
            function
        };
        let (old, new) = (run("return 1", 1), run("return 2", 2));
        let usage = sandbox.usage(&new);
        let rows = Vec::from_iter(usage.iter().map(|(version, used)| (*version, used.rows)));
        assert_eq!(rows, [(new.version(), 2), (old.version(), 1)]);
        assert!(usage.iter().all(|(_, used)| (1..100_000).contains(&used.fuel)), "{usage:?}");
    }
}

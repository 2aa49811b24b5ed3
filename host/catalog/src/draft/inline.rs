//! The functions whose statements have their code, in SQL or in JavaScript.

use std::sync::Arc;

use wasmill_plan::Properties;
use wasmill_plan::expr::Binder;
use wasmill_sandbox::SyntaxError;
use wasmill_sql::ast::{InlineFunction, Parameter, Property, Span, Text};
use wasmill_types::function::{Body, Function, FunctionKind, Language};

use super::Drafter;
use super::functions::limits_in;
use crate::error::Fault;

impl Drafter<'_> {
    pub(super) fn inline_function(
        &self,
        name: &str,
        inline: &InlineFunction,
        with: &[Property],
    ) -> Result<Arc<Function>, Fault> {
        let InlineFunction { params, returns, is_table, language, body } = inline;
        let (binder, mut declared) = (self.planner.binder(), Vec::new());
        for Parameter { name, written, ty } in params {
            let known_as = if *language == Language::Sql { &name.text } else { written };
            if declared.iter().any(|(other, _)| other == known_as) {
                return Err(Fault::at(name.span, format!("two parameters are named {known_as}")));
            }
            declared.push((known_as.clone(), binder.resolve_type(ty)?));
        }
        let code = Body { language: *language, source: body.text.as_str().into() };
        let mut function =
            Function::inline(name.into(), declared, binder.resolve_type(returns)?, code);
        if *language == Language::Sql {
            Properties::new(with, &[])?;
            return self.checked(function.into(), body);
        }

        let with = Properties::new(with, &["MEMORY", "FUEL", "VOLATILE"])?;
        let is_volatile =
            with.parse("VOLATILE", "TRUE or FALSE", |it| it.to_lowercase().parse().ok())?;
        (function.limits, function.overloads[0].volatile) =
            (limits_in(with)?, is_volatile == Some(true));
        function.kind = if *is_table { FunctionKind::Table } else { FunctionKind::Scalar };
        self.sandbox.interpret(&mut function);
        // A stored one has been checked, and start-up need not compile the interpreter for it.
        if !self.command.is_stored
            && let Some(SyntaxError { line, message }) = self.sandbox.syntax_error(&function)?
        {
            let place = line.map_or(String::new(), |line| format!(" in line {line} of the body"));
            return Err(Fault::at(line_of(body, line), format!("{message}{place}")));
        }
        Ok(function.into())
    }

    /// A function in SQL, if its body is sound once the catalog has it.
    fn checked(&self, function: Arc<Function>, body: &Text) -> Result<Arc<Function>, Fault> {
        let mut functions = self.state.catalog.functions.clone();
        functions.insert(function.name.clone(), function.clone());
        match (Binder { functions: &functions, ..self.planner.binder() }).check_body(&function) {
            Ok(_) => Ok(function),
            Err(error) => Err(error.shifted(body.span.start).into()),
        }
    }

    /// The functions in SQL that call one that passes `test`, each as `function NAME`.
    pub(super) fn callers_in_sql(&self, test: impl Fn(&Function) -> bool) -> Vec<String> {
        let calls = |function: &&Arc<Function>| {
            let Ok(call) = self.planner.binder().check_body(function) else { return false };
            call.functions().into_iter().skip(1).any(|called| test(called))
        };
        let in_sql = self
            .state
            .catalog
            .functions
            .values()
            .filter(|it| it.source_in(Language::Sql).is_some());
        in_sql.filter(calls).map(|function| format!("function {}", function.name)).collect()
    }
}

/// The place in its statement of a line of a body, or of its last line that is not blank.
fn line_of(body: &Text, line: Option<usize>) -> Span {
    let Some(line) = line else { return body.span };
    let lines = body.text.trim_end().split_inclusive('\n').take(line);
    let (end, last) = lines.fold((body.span.start, ""), |(end, _), line| (end + line.len(), line));
    let start = end - last.trim_start().len();
    Span { start, end: start + last.trim().len() }
}

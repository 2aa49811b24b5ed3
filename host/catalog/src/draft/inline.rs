//! The functions whose statements have their code, in SQL or in JavaScript.

use std::sync::Arc;

use wasmill_plan::expr::{Binder, Expr};
use wasmill_plan::{Planner, Properties};
use wasmill_sandbox::SyntaxError;
use wasmill_sql::ast::{self, ExprKind, InlineFunction, Name, Parameter, Property, Span, Text};
use wasmill_sql::parse_expression;
use wasmill_types::Value;
use wasmill_types::function::{Body, Function, FunctionKind, Language};

use super::Drafter;
use super::functions::limits_in;
use crate::effect::{Change, Effect, record};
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
        self.users_in_sql(
            |call| call.functions().into_iter().skip(1).any(|called| test(called)),
            |name, _| self.state.catalog.function(name).is_ok_and(|called| test(called)),
        )
    }

    /// The functions in SQL that use the catalog's resource of this name, each as `function NAME`.
    pub(super) fn resource_users_in_sql(&self, name: &str) -> Vec<String> {
        let resource = self.state.catalog.resources.get(name);
        let names_it = |arg: &ast::Expr| match &arg.kind {
            ExprKind::Literal(Value::String(text)) => text == name || text.to_uppercase() == name,
            _ => false,
        };
        self.users_in_sql(
            |call| call.calls().iter().flat_map(|it| &it.resources).any(|it| Some(it) == resource),
            |_, args| args.iter().any(names_it),
        )
    }

    /// The functions in SQL whose bound call passes `test`. One that is broken cannot be bound, so it
    /// counts if the name and arguments of a call that is written in it pass `test_written`.
    fn users_in_sql(
        &self,
        test: impl Fn(&Expr) -> bool,
        test_written: impl Fn(&Name, &[ast::Expr]) -> bool,
    ) -> Vec<String> {
        let is_user = |function: &&Arc<Function>| {
            let Some(source) = function.source_in(Language::Sql) else { return false };
            if let Ok(call) = self.planner.binder().check_body(function) {
                return test(&call);
            }
            let (Ok(body), mut found) = (parse_expression(source), false) else { return false };
            body.walk(&mut |part| {
                found |= matches!(&part.kind, ExprKind::Call { name, args, .. } if test_written(name, args));
            });
            found
        };
        let users = self.state.catalog.functions.values().filter(is_user);
        users.map(|function| format!("function {}", function.name)).collect()
    }

    /// Adds to a change's message the functions in SQL that it breaks. It is not refused for them, since
    /// a function and its callers could then never change their signatures one after the other.
    pub(super) fn warn_of_broken(&self, change: &mut Change) {
        let may_break = |effect: &Effect| match effect {
            Effect::Function(name, Some(_)) => self.state.catalog.functions.contains_key(name),
            Effect::Package(_, Some(_)) | Effect::Type(_, None) => true,
            _ => false,
        };
        if !change.effects.iter().any(may_break) {
            return;
        }
        let mut after = self.state.clone();
        record(&mut after, &change.effects, self.command, self.sandbox);
        let binder = Planner { catalog: &after.catalog, ..self.planner }.binder();
        for function in after.catalog.functions.values() {
            if function.source_in(Language::Sql).is_some()
                && let Err(error) = binder.check_body(function)
                && self.planner.binder().check_body(function).is_ok()
            {
                let name = &function.name;
                change.message +=
                    &format!(". Function {name} is broken until it is replaced: {error}");
            }
        }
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

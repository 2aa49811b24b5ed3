//! The functions whose statements have their code. They run in the evaluator, as they do in a query.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, Float64Array, StringArray};
use wasmill_operators::eval::Evaluator;
use wasmill_plan::expr::{Binder, Expr, Scope};
use wasmill_sandbox::Sandbox;
use wasmill_sql::{Error, ast, parse_expression};
use wasmill_types::SqlType;
use wasmill_types::function::{Body, Function, Language};

use crate::cases::{Case, ROWS, Side, Target};

const BAND: &str =
    "CASE WHEN x * 1.2e0 < 5 THEN 'small' WHEN x < 500 THEN 'usual' ELSE 'large' END";
const JAVASCRIPT: Target = Target::Under(1000.0);

/// A function in SQL, beside its body written out.
pub fn sql(sandbox: &Sandbox, amounts: Float64Array) -> Result<Case> {
    let function = define(Language::Sql, SqlType::Double, BAND);
    let amounts: ArrayRef = Arc::new(amounts);
    let [written_out, called] = [BAND, "f(x)"].map(|it| evaluate(sandbox, &function, it, &amounts));
    // What is allowed is the noise between two timings of the same code.
    Ok(Case { name: "SQL", target: Target::Times(1.05), sides: [written_out?, called?] })
}

/// The same function in JavaScript, beside it in Rust.
pub fn javascript(sandbox: &Sandbox, amounts: Float64Array) -> Result<Case> {
    let body = "return x * 1.2 < 5 ? 'small' : x < 500 ? 'usual' : 'large';";
    let interpreted = interpret(sandbox, SqlType::Double, body, Arc::new(amounts.clone()))?;
    let native = move || -> Result<ArrayRef> {
        let band = |&amount: &f64| match amount {
            _ if amount * 1.2 < 5.0 => "small",
            ..500.0 => "usual",
            _ => "large",
        };
        Ok(Arc::new(StringArray::from_iter_values(black_box(&amounts).values().iter().map(band))))
    };
    Ok(Case { name: "JS, a number", target: JAVASCRIPT, sides: [Box::new(native), interpreted] })
}

/// A function in JavaScript that takes a part of a text, beside it in Rust.
pub fn javascript_text(sandbox: &Sandbox, requests: StringArray) -> Result<Case> {
    let body = "return x.slice(0, x.indexOf(' '));";
    let interpreted = interpret(sandbox, SqlType::String, body, Arc::new(requests.clone()))?;
    let native = move || -> Result<ArrayRef> {
        let mut methods = StringBuilder::with_capacity(ROWS, requests.values().len());
        methods.extend(black_box(&requests).iter().map(|request| request?.split(' ').next()));
        Ok(Arc::new(methods.finish()))
    };
    Ok(Case { name: "JS, a text", target: JAVASCRIPT, sides: [Box::new(native), interpreted] })
}

/// `f(x)`, which returns a STRING.
fn define(language: Language, x: SqlType, body: &str) -> Function {
    // A parameter of SQL has its name in capitals.
    let name = if language == Language::Sql { "X" } else { "x" };
    let body = Body { language, source: body.into() };
    Function::inline("F".into(), vec![(name.into(), x)], SqlType::String, body)
}

fn interpret(sandbox: &Sandbox, x: SqlType, body: &str, column: ArrayRef) -> Result<Side> {
    let mut function = define(Language::JavaScript, x, body);
    sandbox.interpret(&mut function);
    evaluate(sandbox, &function, "f(x)", &column)
}

/// Evaluates an expression of `x`, which has the type of the function's parameter.
fn evaluate(sandbox: &Sandbox, function: &Function, sql: &str, x: &ArrayRef) -> Result<Side> {
    let binder = Binder {
        functions: &[(function.name.clone(), Arc::new(function.clone()))].into(),
        resources: &BTreeMap::new(),
        types: &BTreeMap::new(),
        settings: &BTreeMap::new(),
    };
    let ty = function.overloads[0].params[0].ty.exact().expect("it was declared so");
    let expr = binder.bind(&parse_expression(sql)?, &mut OneColumn(ty))?;
    let (mut evaluator, columns) = (Evaluator::new(&expr, sandbox)?, [x.clone()]);
    Ok(Box::new(move || Ok(evaluator.evaluate(&columns, ROWS, &mut Vec::new())?)))
}

struct OneColumn<'a>(&'a SqlType);

impl Scope for OneColumn<'_> {
    fn resolve(&mut self, expr: &ast::Expr) -> Result<Option<Expr>, Error> {
        let is_column = matches!(expr.kind, ast::ExprKind::Column { .. });
        Ok(is_column.then(|| Expr::column(0, self.0.clone())))
    }
}

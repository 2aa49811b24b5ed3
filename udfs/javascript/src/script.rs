//! A function that has been compiled, in an interpreter of its own.

use std::fmt;

use rquickjs::context::{EvalOptions, intrinsic};
use rquickjs::function::Args;
use rquickjs::{Array, CaughtError, Coerced, Context, Ctx, Function, Object, Persistent, Runtime};
use wasmill_sdk::{SqlType, Value};

use crate::results::{Failure, to_sql};
use crate::{Argument, arguments, clock};

/// There are no promises, as nothing could be waited for, and no weak references, which would show
/// when the garbage of earlier rows is collected.
type Intrinsics = (
    intrinsic::Date,
    intrinsic::Eval,
    intrinsic::RegExp,
    intrinsic::Json,
    intrinsic::Proxy,
    intrinsic::MapSet,
    intrinsic::TypedArrays,
);

/// What stands before a line's number in a stack trace.
const FILE: &str = "body";

pub struct Script {
    function: Persistent<Function<'static>>,
    /// The conversions that the prelude returns.
    prelude: Persistent<Object<'static>>,
    context: Context,
}

pub struct SyntaxError {
    pub line: i32,
    pub message: String,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.message),
            line => write!(f, "{} (line {line})", self.message),
        }
    }
}

impl Script {
    /// `source` is one function expression, whose body starts in its first line.
    pub fn compile(source: &str) -> Result<Self, SyntaxError> {
        let context = Runtime::new().and_then(|runtime| Context::custom::<Intrinsics>(&runtime));
        let context = context.expect("only a lack of memory fails this, and that traps");
        let (function, prelude) = context.with(|ctx| {
            let (function, prelude) = evaluate(&ctx, source).map_err(|it| explain(&ctx, it))?;
            // Code between a stray `}` and a `{` could keep variables for all the rows.
            match function.get::<Coerced<String>>().ok().zip(function.into_function()) {
                Some((text, function)) if text.0 == source => {
                    Ok((Persistent::save(&ctx, function), Persistent::save(&ctx, prelude)))
                }
                _ => Err(SyntaxError { line: 0, message: "a `}` closes nothing".into() }),
            }
        })?;
        clock::take_missed();
        Ok(Self { function, prelude, context })
    }

    pub fn scalar(&self, args: &[Argument], returns: &SqlType) -> Result<Value, String> {
        self.call(args, |result, prelude| to_sql(result, returns, prelude))
    }

    pub fn table(&self, args: &[Argument], returns: &SqlType) -> Result<Vec<Value>, String> {
        self.call(args, |generator, prelude| {
            let rows: Array = prelude.get::<_, Function>("toRows")?.call((generator,))?;
            rows.iter().map(|row| to_sql(row?, returns, prelude)).collect()
        })
    }

    fn call<T>(
        &self,
        args: &[Argument],
        read: impl for<'js> FnOnce(rquickjs::Value<'js>, &Object<'js>) -> Result<T, Failure>,
    ) -> Result<T, String> {
        let outcome = self.context.with(|ctx| {
            let call = || {
                let prelude = self.prelude.clone().restore(&ctx)?;
                let mut values = Args::new(ctx.clone(), args.len());
                for Argument { value, ty } in args {
                    let value = value.as_ref().unwrap_or(&Value::Null);
                    values.push_arg(arguments::to_javascript(value, ty, &prelude)?)?;
                }
                read(values.apply(&self.function.clone().restore(&ctx)?)?, &prelude)
            };
            call().map_err(|failure| match failure {
                Failure::Thrown(error) => explain(&ctx, error).to_string(),
                Failure::Unfit(cause) => cause,
            })
        });
        match clock::take_missed() {
            true => {
                Err("it read the clock: pass it ROWTIME, or create it WITH (VOLATILE = TRUE)"
                    .into())
            }
            false => outcome,
        }
    }
}

/// The value of `source`, and what the prelude returns.
fn evaluate<'js>(
    ctx: &Ctx<'js>,
    source: &str,
) -> rquickjs::Result<(rquickjs::Value<'js>, Object<'js>)> {
    let random = || (wasmill_sdk::random() >> 11) as f64 / (1_u64 << 53) as f64;
    let log = |line: String| wasmill_sdk::log!("{line}");
    let host = (Function::new(ctx.clone(), random)?, Function::new(ctx.clone(), log)?);
    let prelude = ctx.eval::<Function, _>(include_str!("prelude.js"))?.call(host)?;
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (true, Some(FILE.into()));
    Ok((ctx.eval_with_options(format!("Object.freeze({source})"), options)?, prelude))
}

/// What was thrown, and in which line of the body.
fn explain(ctx: &Ctx, error: rquickjs::Error) -> SyntaxError {
    let text = |value: &rquickjs::Value| {
        value.get::<Coerced<String>>().map_or("it threw an object".into(), |text| text.0)
    };
    let (message, stack) = match CaughtError::from_error(ctx, error) {
        CaughtError::Exception(thrown) => (text(thrown.as_value()), thrown.stack()),
        CaughtError::Value(thrown) => (text(&thrown), None),
        CaughtError::Error(error) => (error.to_string(), None),
    };
    let line = stack.and_then(|stack| {
        let (_, place) = stack.split_once(&format!("{FILE}:"))?;
        place.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    });
    SyntaxError { line: line.unwrap_or(0), message }
}

//! The interpreter of functions in JavaScript, which is QuickJS.
//!
//! No query names these functions. The host calls one in place of a function in JavaScript, with that
//! one's source and a NULL of its result's type before its arguments.

mod arguments;
mod clock;
mod results;
mod script;

use wasmill_sdk::{Struct, Typed, Unread, Value, scalar, table};

use crate::script::{Script, SyntaxError};

type Argument<'a> = Typed<'a, Option<Value>>;

/// Calls a function.
#[scalar(returns = "TYPE(like)")]
fn javascript_scalar(
    #[constant]
    #[prepare(Script::compile)]
    source: &Script,
    like: Typed<Option<Unread>>,
    #[variadic] args: &[Argument],
) -> Result<Value, String> {
    source.scalar(args, like.ty)
}

/// Calls a generator function, and gives what it yields and then the items of what it returns.
#[table(returns = "TYPE(like)")]
fn javascript_table(
    #[constant]
    #[prepare(Script::compile)]
    source: &Script,
    like: Typed<Option<Unread>>,
    #[variadic] args: &[Argument],
) -> Result<Vec<Value>, String> {
    source.table(args, like.ty)
}

/// What is wrong with a source.
#[derive(Struct)]
struct Fault {
    line: i32,
    message: String,
}

/// Checks a source's syntax.
#[scalar]
fn javascript_fault(source: &str) -> Option<Fault> {
    Script::compile(source).err().map(|SyntaxError { line, message }| Fault { line, message })
}

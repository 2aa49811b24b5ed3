//! Typed expressions, and the binder that makes them from syntax.
//!
//! Every conversion is explicit in an [`Expr`], so evaluating one needs no rule of typing.
//!
//! A comparison or an `IN` is FALSE when a side is NULL, as in ksqlDB. Other operators give NULL.

mod assign;
mod binder;
mod call;
pub mod cast;
mod coerce;
mod conditional;
mod container;
mod forms;
mod inline;
mod lambda;
mod operator;
mod predicate;
mod reach;
pub(crate) mod types;

use std::sync::Arc;

pub use wasmill_sql::ast::{Arithmetic, Comparison};
use wasmill_types::function::{Call, Function, common_type};
use wasmill_types::{SqlType, Value};

pub use self::binder::{Binder, Scope};
pub use self::forms::{HOST_FORMS, HostForm};

type Result<T> = std::result::Result<T, wasmill_sql::Error>;

/// An expression whose names are resolved and whose types agree.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    /// What it computes.
    pub kind: ExprKind,
    /// The type of its result.
    pub ty: SqlType,
}

/// What an [`Expr`] computes. The forms that a planner looks into have variants of their own.
#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// The input column at this position.
    Column(usize),
    /// A variable of an enclosing lambda or [`Operation::Let`], counted from the innermost.
    Variable(usize),
    /// A constant.
    Literal(Value),
    /// Whether all are TRUE. A row is evaluated up to its first FALSE.
    And(Vec<Expr>),
    /// Whether any is TRUE. A row is evaluated up to its first TRUE.
    Or(Vec<Expr>),
    /// Compares two values of one type.
    Compare(Box<Expr>, Comparison, Box<Expr>),
    /// Whether a value equals any in a list of its type.
    In(Box<Expr>, Vec<Expr>),
    /// Any other operation, with its operands.
    Apply(Operation, Vec<Expr>),
}

/// An operation, described by its operands.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// A boolean.
    Not,
    /// Any value.
    IsNull,
    /// Two numbers of the result's type, or two DECIMALs of any precision and scale.
    Arithmetic(Arithmetic),
    /// Strings, or bytes.
    Concat {
        /// Whether a NULL counts as empty, rather than making the result NULL.
        skip_nulls: bool,
    },
    /// A string and a pattern.
    Like {
        /// The character that makes the next one stand for itself.
        escape: Option<char>,
    },
    /// Pairs of a condition and a result, then perhaps a default. Evaluated lazily.
    Case,
    /// Values, evaluated up to the first that is not NULL.
    Coalesce,
    /// A value to convert to the result's type.
    Cast,
    /// A value that is NULL where it fails, rather than failing the expression around it.
    Try,
    /// The arguments of a scalar function.
    Call(Box<Call>),
    /// An array and a BIGINT position, or a map and a key.
    Subscript,
    /// A struct, of which this field is the result.
    Field(usize),
    /// The items.
    Array,
    /// Pairs of a key and a value. The last of equal keys wins.
    Map,
    /// The fields.
    Struct,
    /// A value, and a body that has it as a variable.
    Let,
    /// The arguments of a function in SQL, and its body, which has those that are not literals as variables.
    Inline(Arc<Function>),
    /// An array and a body for its items, or a map and a body each for its keys and values.
    /// The variables of these bodies and the next two are the item, or the key and the value.
    Transform,
    /// An array or a map, and a condition.
    Filter,
    /// An array or a map, the first state, and a body whose first variable is the state.
    Reduce,
}

impl Expr {
    /// The input column at `index`.
    pub fn column(index: usize, ty: SqlType) -> Self {
        Self { kind: ExprKind::Column(index), ty }
    }

    /// A constant, which is NULL or of type `ty`.
    pub fn literal(value: Value, ty: SqlType) -> Self {
        Self { kind: ExprKind::Literal(value), ty }
    }

    fn apply(operation: Operation, operands: Vec<Self>, ty: SqlType) -> Self {
        Self { kind: ExprKind::Apply(operation, operands), ty }
    }

    fn boolean(kind: ExprKind) -> Self {
        Self { kind, ty: SqlType::Boolean }
    }

    /// Its value, if it is a literal.
    pub fn constant(&self) -> Option<&Value> {
        match &self.kind {
            ExprKind::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// The position of the input column that it is, if it is one.
    pub fn as_column(&self) -> Option<usize> {
        match self.kind {
            ExprKind::Column(index) => Some(index),
            _ => None,
        }
    }

    /// The calls of scalar functions in it.
    pub fn calls(&self) -> Vec<&Call> {
        let mut calls = Vec::new();
        self.walk(&mut |part| {
            if let ExprKind::Apply(Operation::Call(call), _) = &part.kind {
                calls.push(&**call);
            }
        });
        calls
    }

    /// The functions that it calls, those in SQL included.
    pub fn functions(&self) -> Vec<&Arc<Function>> {
        let mut functions = Vec::new();
        self.walk(&mut |part| match &part.kind {
            ExprKind::Apply(Operation::Call(call), _) => functions.push(&call.function),
            ExprKind::Apply(Operation::Inline(function), _) => functions.push(function),
            _ => {}
        });
        functions
    }

    /// Puts `new` in place of each part of it that equals `old`.
    pub(crate) fn replace(&mut self, old: &Self, new: &Self) {
        let operands = match &mut self.kind {
            kind if *kind == old.kind && self.ty == old.ty => return self.clone_from(new),
            ExprKind::Column(_) | ExprKind::Variable(_) | ExprKind::Literal(_) => Vec::new(),
            ExprKind::And(all) | ExprKind::Or(all) | ExprKind::Apply(_, all) => Vec::from_iter(all),
            ExprKind::Compare(left, _, right) => vec![&mut **left, right],
            ExprKind::In(value, list) => [&mut **value].into_iter().chain(list).collect(),
        };
        operands.into_iter().for_each(|operand| operand.replace(old, new));
    }

    /// Whether it has the same value for every row.
    pub fn is_constant(&self) -> bool {
        self.width() == 0 && !self.calls().iter().any(|call| call.is_volatile())
    }

    pub(crate) fn big_int(number: i64) -> Self {
        Self::literal(Value::BigInt(number), SqlType::BigInt)
    }

    /// Arithmetic on this BIGINT and another.
    pub(crate) fn with(self, operator: Arithmetic, other: Self) -> Self {
        Self::apply(Operation::Arithmetic(operator), vec![self, other], SqlType::BigInt)
    }

    /// This BIGINT plus a number.
    pub(crate) fn plus(self, number: i64) -> Self {
        self.with(Arithmetic::Add, Self::big_int(number))
    }

    /// This value with 0.0 for -0.0, which equals that but has other bytes.
    pub(crate) fn with_one_zero(self) -> Self {
        if self.ty != SqlType::Double {
            return self;
        }
        let zero = Self::literal(Value::Double(0.0), SqlType::Double);
        Self::apply(Operation::Arithmetic(Arithmetic::Add), vec![self, zero], SqlType::Double)
    }

    /// This value where `condition` is TRUE, and otherwise NULL.
    pub(crate) fn only_if(self, condition: Self) -> Self {
        let ty = self.ty.clone();
        Self::apply(Operation::Case, vec![condition, self], ty)
    }

    /// Whether all these conditions are TRUE, unless there are none.
    pub(crate) fn all(mut conditions: Vec<Self>) -> Option<Self> {
        match conditions.len() {
            0 | 1 => conditions.pop(),
            _ => Some(Self::boolean(ExprKind::And(conditions))),
        }
    }

    /// A field of this struct.
    ///
    /// # Panics
    /// If it is not a struct with that many fields.
    pub fn field(self, index: usize) -> Self {
        let SqlType::Struct(fields) = &self.ty else { panic!("{} has no fields", self.ty) };
        let ty = fields[index].ty.clone();
        Self::apply(Operation::Field(index), vec![self], ty)
    }

    /// This expression as `CAST` converts it to `ty`, if it can.
    pub fn cast(self, ty: &SqlType) -> Option<Self> {
        cast::exists(&self.ty, ty).then(|| self.converted(ty))
    }

    /// Whether a column of type `ty` takes this: its numbers, at any depth, only have to widen, or
    /// it is a literal of which nothing would be lost.
    pub(crate) fn widens_to(&self, ty: &SqlType) -> bool {
        common_type(&self.ty, ty)
            .is_some_and(|common| common == *ty || coerce::narrowed(self, ty).is_some())
    }

    /// Applies a cast that is known to exist. A literal that it fails on fails for each row.
    fn converted(self, ty: &SqlType) -> Self {
        if self.ty == *ty {
            return self;
        }
        match self.constant().map(|value| cast::convert(value, &self.ty, ty)) {
            Some(Ok(value)) => Self::literal(value, ty.clone()),
            _ => Self::apply(Operation::Cast, vec![self], ty.clone()),
        }
    }

    /// Whether evaluating it takes no work and cannot fail.
    fn is_leaf(&self) -> bool {
        matches!(self.kind, ExprKind::Column(_) | ExprKind::Variable(_) | ExprKind::Literal(_))
    }

    /// Keeps its failures from the expression around it.
    fn contained(self) -> Self {
        if self.is_leaf() {
            return self;
        }
        let ty = self.ty.clone();
        Self::apply(Operation::Try, vec![self], ty)
    }

    fn negated_if(self, negated: bool) -> Self {
        if negated { Self::apply(Operation::Not, vec![self], SqlType::Boolean) } else { self }
    }

    /// The expressions directly inside this one, from left to right.
    pub fn operands(&self) -> Vec<&Self> {
        match &self.kind {
            ExprKind::Column(_) | ExprKind::Variable(_) | ExprKind::Literal(_) => Vec::new(),
            ExprKind::And(all) | ExprKind::Or(all) | ExprKind::Apply(_, all) => {
                all.iter().collect()
            }
            ExprKind::Compare(left, _, right) => vec![left, right],
            ExprKind::In(value, list) => [&**value].into_iter().chain(list).collect(),
        }
    }

    /// Calls `visit` on this expression and on every one inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.operands().into_iter().for_each(|operand| operand.walk(visit));
    }
}

/// The comparison that means the same with its sides swapped.
pub(crate) fn mirror(comparison: Comparison) -> Comparison {
    match comparison {
        Comparison::Less => Comparison::Greater,
        Comparison::LessOrEqual => Comparison::GreaterOrEqual,
        Comparison::Greater => Comparison::Less,
        Comparison::GreaterOrEqual => Comparison::LessOrEqual,
        symmetric => symmetric,
    }
}

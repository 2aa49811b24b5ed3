//! The tree that is evaluated: an expression with its constants, sets and functions prepared.
//!
//! The kinds of node that choose the rows for which their operands are evaluated are in [`branch`]
//! and [`lambda`].

mod branch;
mod lambda;

use arrow_array::ArrayRef;
use arrow_buffer::BooleanBufferBuilder;
use wasmill_plan::expr::{Comparison, Expr, ExprKind, Operation};
use wasmill_sandbox::{Sandbox, ScalarInstance};
use wasmill_types::SqlType;

use super::compare::{self, Set};
use super::datum::{Datum, booleans, erase};
use super::frame::{Faults, Frame};
use super::{Result, arithmetic, cast, container, like};

pub(super) struct Node {
    kind: Kind,
    operands: Vec<Node>,
    pub ty: SqlType,
    /// Whether it can neither fail nor call a function, so that it may see rows that don't need it.
    pub is_harmless: bool,
}

enum Kind {
    Column(usize),
    Variable(usize),
    Constant(Datum),
    /// `AND` or `OR`, by the truth that settles it.
    Until(bool),
    Compare(Comparison),
    /// The set holds the items of the list that are not among the operands.
    In(Set),
    /// An instance, and which of its arguments it already has as constants.
    Call(Box<ScalarInstance>, Vec<bool>),
    Apply(Operation),
}

impl Node {
    pub fn new(
        expr: &Expr,
        sandbox: &Sandbox,
    ) -> std::result::Result<Self, wasmill_sandbox::Error> {
        let mut operands = expr.operands();
        let kind = match &expr.kind {
            &ExprKind::Column(index) => Kind::Column(index),
            &ExprKind::Variable(index) => Kind::Variable(index),
            ExprKind::Literal(value) => Kind::Constant(Datum::constant(value, &expr.ty)),
            ExprKind::And(_) => Kind::Until(false),
            ExprKind::Or(_) => Kind::Until(true),
            &ExprKind::Compare(_, op, _) => Kind::Compare(op),
            ExprKind::In(value, list) => {
                let (set, others) = Set::new(list);
                operands = [&**value].into_iter().chain(others).collect();
                Kind::In(set)
            }
            ExprKind::Apply(Operation::Call(call), _) => {
                let known = call.constants.iter().map(Option::is_some).collect();
                Kind::Call(sandbox.scalar(call)?.into(), known)
            }
            ExprKind::Apply(Operation::Inline(_), _) => {
                let body = operands.pop();
                operands.retain(|argument| argument.constant().is_none());
                operands.extend(body);
                Kind::Apply(Operation::Let)
            }
            ExprKind::Apply(operation, _) => Kind::Apply(operation.clone()),
        };
        let operands = operands.into_iter().map(|operand| Self::new(operand, sandbox));
        let operands: Vec<Self> = operands.collect::<std::result::Result<_, _>>()?;
        let is_harmless = operands.iter().all(|operand| operand.is_harmless)
            && match &kind {
                Kind::Apply(Operation::Cast) => cast::widens(&operands[0].ty, &expr.ty),
                Kind::Apply(op) => {
                    matches!(op, Operation::Not | Operation::IsNull | Operation::Field(_))
                }
                kind => !matches!(kind, Kind::Call(..)),
            };
        Ok(Self { kind, operands, ty: expr.ty.clone(), is_harmless })
    }

    /// The value for each row of the frame. That of a row that failed is of no meaning.
    pub fn evaluate(&mut self, frame: &Frame, faults: &mut Faults) -> Result<Datum> {
        let column = match (&self.kind, &mut self.operands[..]) {
            (Kind::Constant(constant), _) => return Ok(constant.clone()),
            (Kind::Apply(Operation::Try), [value]) => return value.contained(frame, faults),
            (Kind::Apply(Operation::Let), [values @ .., body]) => {
                let variables = values.iter_mut().map(|value| value.column(frame, faults));
                let variables: Vec<_> = variables.collect::<Result<_>>()?;
                return body.evaluate(&frame.clone().with(variables), faults);
            }
            (&Kind::Column(index), _) => frame.column(index),
            (&Kind::Variable(index), _) => frame.variable(index),
            (&Kind::Until(truth), operands) => branch::until(truth, operands, frame, faults),
            (Kind::Apply(Operation::Case), all) => branch::case(all, &self.ty, frame, faults),
            (Kind::Apply(Operation::Coalesce), all) => {
                branch::coalesce(all, &self.ty, frame, faults)
            }
            (Kind::Apply(Operation::Transform), [list, bodies @ ..]) => {
                lambda::transform(list, bodies, frame, faults)
            }
            (Kind::Apply(Operation::Filter), [list, keep]) => {
                lambda::filter(list, keep, frame, faults)
            }
            (Kind::Apply(Operation::Reduce), [list, first, next]) => {
                lambda::reduce(list, first, next, frame, faults)
            }
            (_, operands) => {
                let mut values = Vec::with_capacity(operands.len());
                for operand in operands {
                    values.push(operand.evaluate(frame, faults)?);
                }
                self.combine(values, frame, faults)
            }
        };
        column.map(Datum::from)
    }

    pub fn column(&mut self, frame: &Frame, faults: &mut Faults) -> Result<ArrayRef> {
        self.evaluate(frame, faults)?.into_column(frame.rows)
    }

    /// The value for some of the frame's rows, which are distinct and in order.
    pub fn evaluate_at(
        &mut self,
        rows: &[u32],
        frame: &Frame,
        faults: &mut Faults,
    ) -> Result<Datum> {
        if rows.len() == frame.rows || matches!(self.kind, Kind::Constant(_)) {
            return self.evaluate(frame, faults);
        }
        let mark = faults.mark();
        let values = self.evaluate(&frame.select(rows), faults)?;
        faults.trace(mark, rows);
        Ok(values)
    }

    /// The value for each row of the frame, or NULL where it fails.
    pub fn contained(&mut self, frame: &Frame, faults: &mut Faults) -> Result<Datum> {
        let mark = faults.mark();
        let values = self.evaluate(frame, faults)?;
        let failed = faults.contain(mark);
        if failed.is_empty() {
            return Ok(values);
        }
        let mut mask = BooleanBufferBuilder::new(frame.rows);
        mask.append_n(frame.rows, false);
        failed.into_iter().for_each(|row| mask.set_bit(row, true));
        erase(&values.into_column(frame.rows)?, mask.finish()).map(Datum::from)
    }

    /// Applies a kind that needs all its operands for all its rows.
    fn combine(
        &mut self,
        values: Vec<Datum>,
        frame: &Frame,
        faults: &mut Faults,
    ) -> Result<ArrayRef> {
        let (rows, ty) = (frame.rows, &self.ty);
        let operand = |at: usize| &self.operands[at].ty;
        let operation = match &mut self.kind {
            &mut Kind::Compare(op) => {
                return Ok(booleans(
                    compare::compare(&values[0], op, &values[1], operand(0), rows),
                    None,
                ));
            }
            Kind::In(set) => {
                return Ok(booleans(
                    set.contains(&values[0], &values[1..], operand(0), rows),
                    None,
                ));
            }
            Kind::Call(instance, known) => return call(instance, known, values, rows, faults),
            Kind::Apply(operation) => &*operation,
            _ => unreachable!("a kind that evaluates its own operands"),
        };
        match (operation, &values[..]) {
            (Operation::Not, [value]) => {
                Ok(booleans(value.equal_to(false, rows), value.nulls(rows)))
            }
            (Operation::IsNull, [value]) => Ok(booleans(!&value.present(rows), None)),
            (&Operation::Arithmetic(op), [left, right]) => Ok(arithmetic::apply(
                op,
                [(left, operand(0)), (right, operand(1))],
                ty,
                frame,
                faults,
            )),
            (&Operation::Concat { skip_nulls }, parts) => {
                arithmetic::concat(parts, skip_nulls, ty, rows, faults)
            }
            (&Operation::Like { escape }, [text, pattern]) => {
                Ok(like::apply(text, pattern, escape, rows))
            }
            (Operation::Cast, [value]) => {
                Ok(cast::apply(&value.clone().into_column(rows)?, operand(0), ty, faults))
            }
            (Operation::Subscript, [list, index]) => {
                container::subscript(list, operand(0), index, rows)
            }
            (&Operation::Field(index), [value]) => {
                container::field(&value.clone().into_column(rows)?, index)
            }
            (Operation::Array, items) => container::array(items, rows),
            (Operation::Map, pairs) => container::map(pairs, rows),
            (Operation::Struct, _) => container::record(values, rows),
            _ => unreachable!("{operation:?} with {} operands", values.len()),
        }
    }
}

fn call(
    instance: &mut ScalarInstance,
    known: &[bool],
    args: Vec<Datum>,
    rows: usize,
    faults: &mut Faults,
) -> Result<ArrayRef> {
    let array =
        |(arg, &known): (Datum, _)| if known { Ok(arg.array) } else { arg.into_column(rows) };
    let args: Vec<_> = args.into_iter().zip(known).map(array).collect::<Result<_>>()?;
    let mut errors = Vec::new();
    let results = instance.call(&args, rows, &mut errors)?;
    errors.into_iter().for_each(|error| faults.add(error.row, error.cause));
    Ok(results)
}

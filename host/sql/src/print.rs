//! Canonical SQL for expressions. It parses to the same expression again, and two spellings of one
//! expression print alike.

use std::fmt::{self, Display, Formatter};

use wasmill_types::Value;

use crate::ast::{
    Analytic, Arithmetic, BinaryOp, Comparison, Expr, ExprKind, Frame, FrameUnit, Name, Ordering,
    Over, Type, UnaryOp,
};
use crate::names::identifier;
use crate::precedence::Precedence;

impl Display for crate::ast::SourceKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Stream => "STREAM",
            Self::Table => "TABLE",
        })
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&identifier(&self.text))
    }
}

fn commas<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn assignments<K: Display>(pairs: &[(K, Expr)]) -> String {
    commas(pairs.iter().map(|(key, value)| format!("{key} := {value}")))
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(ty) => ty.fmt(f),
            Self::Array(item) => write!(f, "ARRAY<{item}>"),
            Self::Map(key, value) => write!(f, "MAP<{key}, {value}>"),
            Self::Struct(fields) => {
                let fields = fields.iter().map(|(name, ty)| format!("{name} {ty}"));
                write!(f, "STRUCT<{}>", commas(fields))
            }
            Self::Named(name) => name.fmt(f),
        }
    }
}

impl BinaryOp {
    /// How the operator is written.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Arithmetic(Arithmetic::Add) => "+",
            Self::Arithmetic(Arithmetic::Subtract) => "-",
            Self::Arithmetic(Arithmetic::Multiply) => "*",
            Self::Arithmetic(Arithmetic::Divide) => "/",
            Self::Arithmetic(Arithmetic::Remainder) => "%",
            Self::Comparison(Comparison::Equal) => "=",
            Self::Comparison(Comparison::NotEqual) => "<>",
            Self::Comparison(Comparison::Less) => "<",
            Self::Comparison(Comparison::LessOrEqual) => "<=",
            Self::Comparison(Comparison::Greater) => ">",
            Self::Comparison(Comparison::GreaterOrEqual) => ">=",
            Self::Comparison(Comparison::Distinct) => "IS DISTINCT FROM",
            Self::Comparison(Comparison::NotDistinct) => "IS NOT DISTINCT FROM",
            Self::Concat => "||",
            Self::And => "AND",
            Self::Or => "OR",
        }
    }
}

/// An expression, in parentheses if it binds less tightly than its place demands.
struct Operand<'a>(&'a Expr, Precedence);

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(expr, least) = *self;
        let precedence = match expr.kind {
            ExprKind::Binary(_, op, _) => Precedence::of(op),
            ExprKind::Unary(UnaryOp::Not, _) => Precedence::Not,
            ExprKind::Unary(..) => Precedence::Sign,
            ExprKind::IsNull { .. }
            | ExprKind::Between { .. }
            | ExprKind::In { .. }
            | ExprKind::Like { .. } => Precedence::Predicate,
            _ => Precedence::Primary,
        };
        if precedence < least { write!(f, "({expr})") } else { expr.fmt(f) }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let not = |&negated: &bool| if negated { "NOT " } else { "" };
        let side = |expr| Operand(expr, Precedence::Concat);
        let primary = |expr| Operand(expr, Precedence::Primary);
        match &self.kind {
            ExprKind::Literal(value) => literal(value, f),
            ExprKind::Column { source: Some(source), name } => write!(f, "{source}.{name}"),
            ExprKind::Column { source: None, name } => name.fmt(f),
            ExprKind::Unary(UnaryOp::Not, value) => {
                write!(f, "NOT {}", Operand(value, Precedence::Not))
            }
            // Without parentheses, a minus would join a number, or start a comment before another.
            ExprKind::Unary(UnaryOp::Minus, value) => write!(f, "-({value})"),
            ExprKind::Unary(UnaryOp::Plus, value) => write!(f, "+{}", primary(value)),
            ExprKind::Binary(left, op, right) => {
                let own = Precedence::of(*op);
                let (before, after) = match op {
                    BinaryOp::Comparison(_) => (own.tighter(), own.tighter()),
                    BinaryOp::Arithmetic(_) => (own, own.tighter()),
                    BinaryOp::Concat | BinaryOp::And | BinaryOp::Or => (own, own),
                };
                write!(f, "{} {} {}", Operand(left, before), op.symbol(), Operand(right, after))
            }
            ExprKind::IsNull { value, negated } => {
                write!(f, "{} IS {}NULL", side(value), not(negated))
            }
            ExprKind::Between { value, low, high, negated } => {
                write!(
                    f,
                    "{} {}BETWEEN {} AND {}",
                    side(value),
                    not(negated),
                    side(low),
                    side(high)
                )
            }
            ExprKind::In { value, list, negated } => {
                write!(f, "{} {}IN ({})", side(value), not(negated), commas(list))
            }
            ExprKind::Like { value, pattern, escape, negated } => {
                write!(f, "{} {}LIKE {}", side(value), not(negated), side(pattern))?;
                escape.iter().try_for_each(|c| write!(f, " ESCAPE {}", quoted(&c.to_string())))
            }
            ExprKind::Case { operand, branches, otherwise } => {
                f.write_str("CASE")?;
                operand.iter().try_for_each(|operand| write!(f, " {operand}"))?;
                branches
                    .iter()
                    .try_for_each(|(when, then)| write!(f, " WHEN {when} THEN {then}"))?;
                otherwise.iter().try_for_each(|otherwise| write!(f, " ELSE {otherwise}"))?;
                f.write_str(" END")
            }
            ExprKind::Cast(value, ty) => write!(f, "CAST({value} AS {ty})"),
            ExprKind::Call { name, args } => write!(f, "{name}({})", commas(args)),
            ExprKind::Analytic(call) => call.fmt(f),
            ExprKind::Lambda { params, body } => write!(f, "({}) => {body}", commas(params)),
            ExprKind::Subscript(value, index) => write!(f, "{}[{index}]", primary(value)),
            ExprKind::Field(value, name) => write!(f, "{}->{name}", primary(value)),
            ExprKind::Array(items) => write!(f, "ARRAY[{}]", commas(items)),
            ExprKind::Map(entries) => write!(f, "MAP({})", assignments(entries)),
            ExprKind::Struct(fields) => write!(f, "STRUCT({})", assignments(fields)),
        }
    }
}

impl Display for Analytic {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let distinct = if self.distinct { "DISTINCT " } else { "" };
        write!(f, "{}({distinct}{})", self.name, commas(&self.args))?;
        self.filter.iter().try_for_each(|filter| write!(f, " FILTER (WHERE {filter})"))?;
        self.over.iter().try_for_each(|over| write!(f, " OVER ({over})"))
    }
}

impl Display for Over {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let clause = |name, list: String| (!list.is_empty()).then(|| format!("{name} {list}"));
        let clauses = [
            clause("PARTITION BY", commas(&self.partition_by)),
            clause("ORDER BY", commas(&self.order_by)),
            self.grace.map(|grace| format!("GRACE PERIOD {grace} MILLISECONDS")),
            self.frame.map(|frame| frame.to_string()),
        ];
        f.write_str(&Vec::from_iter(clauses.into_iter().flatten()).join(" "))
    }
}

impl Display for Ordering {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let direction = if self.descending { " DESC" } else { "" };
        write!(f, "{}{direction}{}", self.expr, if self.nulls_first { " NULLS FIRST" } else { "" })
    }
}

impl Display for Frame {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (kind, unit) = match self.unit {
            FrameUnit::Rows => ("ROWS", ""),
            FrameUnit::Milliseconds => ("RANGE", " MILLISECONDS"),
        };
        let edge = |distance| match distance {
            None => "UNBOUNDED PRECEDING".to_owned(),
            Some(0) => "CURRENT ROW".to_owned(),
            Some(distance) => format!("{distance}{unit} PRECEDING"),
        };
        write!(f, "{kind} BETWEEN {} AND {}", edge(self.farthest), edge(Some(self.nearest)))
    }
}

fn literal(value: &Value, f: &mut Formatter<'_>) -> fmt::Result {
    match value {
        Value::Null => f.write_str("NULL"),
        Value::Boolean(value) => f.write_str(if *value { "TRUE" } else { "FALSE" }),
        Value::Int(value) => value.fmt(f),
        Value::BigInt(value) => value.fmt(f),
        Value::Double(value) => write!(f, "{value:E}"),
        Value::Decimal(value) if value.scale == 0 => write!(f, "{value}."),
        Value::Decimal(value) => value.fmt(f),
        Value::String(value) => f.write_str(&quoted(value)),
        // SQL has no literal of any other type.
        other => write!(f, "{other:?}"),
    }
}

//! Picks the overload that a call means, and works out its types.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, iter};

use wasmill_abi::pattern::{Formula, Pattern};

use super::{Function, Overload, Param, Resource, widen};
use crate::{Field, SqlType, Value};

/// The type that a NULL takes when nothing in the call gives it one.
const UNTYPED: SqlType = SqlType::String;

/// What is known of an argument before any row is.
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    /// Its type, or `None` for the NULL literal.
    pub ty: Option<SqlType>,
    /// Its value, if that is the same for every row.
    pub constant: Option<Value>,
}

/// A function at one place in a query: an overload, with all its types settled.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The function.
    pub function: Arc<Function>,
    /// The type to which each argument must be cast.
    pub params: Vec<SqlType>,
    /// The type of the result. For a table function, that of one output.
    pub returns: SqlType,
    /// The value of each argument that is constant, in its parameter's type.
    pub constants: Vec<Option<Value>>,
    /// The value of each of the overload's settings that is set.
    pub settings: Vec<Option<String>>,
    /// The resources that its arguments name, once the planner has looked them up.
    pub resources: Vec<Resource>,
    overload: usize,
}

impl Call {
    /// The overload that was picked.
    pub fn overload(&self) -> &Overload {
        &self.function.overloads[self.overload]
    }

    /// The positions of the arguments that name resources.
    pub fn resource_arguments(&self) -> impl Iterator<Item = usize> {
        let params = spread(&self.overload().params, self.params.len()).unwrap_or_default();
        params.into_iter().enumerate().filter(|(_, param)| param.resource).map(|(at, _)| at)
    }

    /// Whether the aggregate can take back a row that it was given.
    pub fn can_remove(&self) -> bool {
        self.overload().remove
    }

    /// Whether the aggregate can fold one group into another.
    pub fn can_merge(&self) -> bool {
        self.overload().merge
    }

    /// The layout of the states that the aggregate saves. If it names none, no other module's match.
    pub fn state_layout(&self) -> String {
        self.overload().state_layout(self.function.module)
    }

    /// Whether the aggregate can take over states that were saved in this layout.
    pub fn reads_state(&self, layout: &str) -> bool {
        self.overload().reads_state(self.function.module, layout)
    }

    /// Whether equal arguments may give other results, so that it must be called for every row.
    pub fn is_volatile(&self) -> bool {
        self.overload().volatile
    }
}

/// No overload suits a call's arguments. It displays the signatures that exist.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Mismatch {
    function: Arc<Function>,
    given: String,
    cause: Cause,
}

#[derive(Clone, Debug)]
enum Cause {
    Types,
    NotConstant(String),
    Ambiguous,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Function { name, overloads, .. }, given) = (&*self.function, &self.given);
        match &self.cause {
            Cause::Types => write!(f, "{name} does not accept ({given})"),
            Cause::NotConstant(param) => write!(f, "{name} needs a constant for `{param}`"),
            Cause::Ambiguous => write!(f, "{name}({given}) is ambiguous without a CAST"),
        }?;
        f.write_str("; it accepts:")?;
        overloads.iter().try_for_each(|overload| write!(f, "\n  {name}{overload}"))
    }
}

impl Function {
    /// Picks the overload that needs the least widening. Among equals, one of a fixed length beats
    /// a variadic one, and then the less generic wins.
    pub fn resolve(
        self: &Arc<Self>,
        args: &[Argument],
        settings: &BTreeMap<String, String>,
    ) -> Result<Call, Mismatch> {
        let mismatch = |cause| {
            let name = |arg: &Argument| arg.ty.as_ref().map_or("NULL".into(), SqlType::to_string);
            let given = args.iter().map(name).collect::<Vec<_>>().join(", ");
            Mismatch { function: self.clone(), given, cause }
        };
        let fit = |(at, overload)| Some((at, Fit::new(overload, args)?));
        let mut fits: Vec<_> = self.overloads.iter().enumerate().filter_map(fit).collect();
        fits.sort_by_key(|(_, fit)| fit.cost);
        let (at, fit) = match &fits[..] {
            [] => return Err(mismatch(Cause::Types)),
            [(_, a), (_, b), ..] if a.cost == b.cost => return Err(mismatch(Cause::Ambiguous)),
            [best, ..] => best,
        };
        if let Some(slot) =
            fit.slots.iter().find(|slot| slot.param.constant && slot.constant.is_none())
        {
            return Err(mismatch(Cause::NotConstant(slot.param.name.clone())));
        }
        let overload = &self.overloads[*at];
        Ok(Call {
            function: self.clone(),
            params: fit.slots.iter().map(|slot| slot.ty.clone()).collect(),
            returns: fit.instantiate(&overload.returns.pattern, None),
            constants: fit.slots.iter().map(|slot| slot.constant.clone()).collect(),
            settings: overload.settings.iter().map(|name| settings.get(name).cloned()).collect(),
            resources: Vec::new(),
            overload: *at,
        })
    }
}

/// How one overload takes a call's arguments.
#[derive(Default)]
struct Fit<'a> {
    variables: BTreeMap<&'a str, SqlType>,
    slots: Vec<Slot<'a>>,
    cost: Cost,
}

/// An argument as its parameter takes it.
struct Slot<'a> {
    param: &'a Param,
    ty: SqlType,
    constant: Option<Value>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    widening: usize,
    variadic: bool,
    generics: usize,
    omitted: usize,
}

impl<'a> Fit<'a> {
    fn new(overload: &'a Overload, args: &[Argument]) -> Option<Self> {
        let params = spread(&overload.params, args.len())?;
        let mut fit = Self::default();
        for (param, arg) in iter::zip(&params, args) {
            if let Some(ty) = &arg.ty {
                fit.learn(&param.ty.pattern, ty)?;
            }
        }
        for (param, arg) in iter::zip(params, args) {
            let pattern = &param.ty.pattern;
            let ty = fit.instantiate(pattern, arg.ty.as_ref());
            let constant = match &arg.ty {
                Some(given) => {
                    fit.cost.widening += widen::distance(given, &ty)?;
                    arg.constant.as_ref().and_then(|value| widen::widen(value, &ty))
                }
                None => Some(Value::Null),
            };
            let is_generic = |part: &Pattern| matches!(part, Pattern::Any | Pattern::Variable(_));
            fit.cost.generics += usize::from(pattern.contains(&is_generic));
            fit.slots.push(Slot { param, ty, constant });
        }
        fit.cost.variadic = overload.params.iter().any(|param| param.variadic);
        fit.cost.omitted = overload.params.len().saturating_sub(args.len());
        Some(fit)
    }

    /// Widens the variables in `pattern` to cover an argument of type `given`.
    fn learn(&mut self, pattern: &'a Pattern, given: &SqlType) -> Option<()> {
        match (pattern, given) {
            (Pattern::Variable(name), _) => {
                let known = self.variables.entry(name).or_insert_with(|| given.clone());
                *known = widen::common(known, given)?;
            }
            (Pattern::Array(item), SqlType::Array(given)) => self.learn(item, given)?,
            (Pattern::Map(key, value), SqlType::Map(given_key, given_value)) => {
                self.learn(key, given_key)?;
                self.learn(value, given_value)?;
            }
            (Pattern::Struct(fields), SqlType::Struct(given)) => {
                iter::zip(fields, given.iter())
                    .try_for_each(|((_, f), given)| self.learn(f, &given.ty))?;
            }
            _ => {}
        }
        Some(())
    }

    /// The type that `pattern` stands for. What it leaves open is taken from the type `given`.
    fn instantiate(&self, pattern: &Pattern, given: Option<&SqlType>) -> SqlType {
        let part = |pattern, at| self.instantiate(pattern, given.and_then(|ty| part_of(ty, at)));
        match pattern {
            Pattern::Plain(ty) => ty.clone(),
            Pattern::Any => given.cloned().unwrap_or(UNTYPED),
            Pattern::Variable(name) => self.variables.get(&**name).cloned().unwrap_or(UNTYPED),
            Pattern::TypeOf(name) => {
                self.slots(name).next().map_or(UNTYPED, |slot| slot.ty.clone())
            }
            Pattern::AnyDecimal => {
                let (precision, scale) = given.and_then(widen::digits).unwrap_or((1, 0));
                SqlType::Decimal { precision, scale }
            }
            Pattern::Decimal(precision, scale) => {
                let digits = |formula| self.evaluate(formula).clamp(0, u8::MAX.into()) as u8;
                let scale = digits(scale);
                SqlType::Decimal { precision: digits(precision).max(scale).max(1), scale }
            }
            Pattern::Array(item) => SqlType::array(part(item, 0)),
            Pattern::Map(key, value) => SqlType::map(part(key, 0), part(value, 1)),
            Pattern::Struct(patterns) => {
                let mut fields = Vec::new();
                for (at, (name, pattern)) in patterns.iter().enumerate() {
                    let Pattern::TypeOf(param) = pattern else {
                        fields.push(Field::new(name, part(pattern, at)));
                        continue;
                    };
                    fields.extend(self.slots(param).enumerate().map(|(nth, slot)| {
                        let name =
                            if slot.param.variadic { format!("{name}{nth}") } else { name.clone() };
                        Field::new(name, slot.ty.clone())
                    }));
                }
                SqlType::Struct(fields.into())
            }
        }
    }

    fn evaluate(&self, formula: &Formula) -> i64 {
        let digits = |name| self.slots(name).find_map(|s| widen::digits(&s.ty)).unwrap_or_default();
        match formula {
            Formula::Number(number) => *number,
            Formula::Constant(name) => {
                match self.slots(name).next().and_then(|s| s.constant.as_ref()) {
                    Some(&Value::Int(number)) => number.into(),
                    _ => 0,
                }
            }
            Formula::Precision(name) => digits(name).0.into(),
            Formula::Scale(name) => digits(name).1.into(),
            Formula::Min(all) => all.iter().map(|f| self.evaluate(f)).fold(i64::MAX, i64::min),
            Formula::Max(all) => all.iter().map(|f| self.evaluate(f)).fold(i64::MIN, i64::max),
            Formula::Sum(terms) => terms
                .iter()
                .map(|(sign, term)| self.evaluate(term).saturating_mul(*sign))
                .fold(0, i64::saturating_add),
        }
    }

    fn slots(&self, param: &str) -> impl Iterator<Item = &Slot<'a>> {
        self.slots.iter().filter(move |slot| slot.param.name == param)
    }
}

/// The parameter of each of `count` arguments, if the parameters take that many.
fn spread(params: &[Param], count: usize) -> Option<Vec<&Param>> {
    if params.iter().any(|param| param.variadic) {
        let repeats = count.checked_sub(params.len() - 1)?;
        let times = |param: &Param| if param.variadic { repeats } else { 1 };
        return Some(params.iter().flat_map(|param| iter::repeat_n(param, times(param))).collect());
    }
    let (given, omitted) = params.split_at_checked(count)?;
    omitted.iter().all(|param| param.optional).then(|| given.iter().collect())
}

/// The type of an array's items, a map's keys or values, or a struct's field.
fn part_of(ty: &SqlType, at: usize) -> Option<&SqlType> {
    match ty {
        SqlType::Array(item) => Some(item),
        SqlType::Map(key, value) => Some(if at == 0 { key } else { value }),
        SqlType::Struct(fields) => fields.get(at).map(|field| &field.ty),
        _ => None,
    }
}

//! What a new version of a package would break for the queries that use an old one.

use wasmill_types::function::{Function, Overload, Param};

use crate::error::one_line;

/// A sentence for each thing that `old` offers and `new` does not.
pub(crate) fn breaks(old: &[Function], new: &[Function]) -> Vec<String> {
    let mut breaks = Vec::new();
    for was in old {
        match new.iter().find(|function| function.name == was.name) {
            None => breaks.push(format!("{} is removed", was.name)),
            Some(now) if now.kind != was.kind => {
                breaks.push(format!("{} was {} and is now {}", was.name, was.kind, now.kind));
            }
            Some(now) => breaks.extend(was.overloads.iter().filter_map(|overload| {
                Some(format!("{}{overload} {}", was.name, loss(was, overload, now)?))
            })),
        }
    }
    breaks.iter().map(|sentence| one_line(sentence, 500)).collect()
}

/// What callers of `old`, an overload of `was`, lose with `now`.
fn loss(was: &Function, old: &Overload, now: &Function) -> Option<String> {
    let heirs = now.overloads.iter().filter(|new| takes_calls_of(&new.params, &old.params));
    let Some(new) = heirs.min_by_key(|new| new.params.len()) else {
        return Some("is removed, or its parameters have changed".into());
    };
    if new.returns != old.returns {
        Some(format!("now returns {}", new.returns))
    } else if !was.kind.has_state() {
        None
    } else if !new.reads_state(now.module, &old.state_layout(was.module)) {
        Some("has changed its state, and does not migrate the old one".into())
    } else if old.remove && !new.remove {
        Some("has lost `remove`".into())
    } else {
        (old.merge && !new.merge).then(|| "has lost `merge`".into())
    }
}

/// Arguments go by position, so a parameter may be renamed, and optional ones may follow.
fn takes_calls_of(new: &[Param], old: &[Param]) -> bool {
    let is_as_lenient = |(new, old): (&Param, &Param)| {
        (&new.ty, new.variadic) == (&old.ty, old.variadic)
            && (new.optional || !old.optional)
            && (old.constant || !new.constant)
    };
    new.split_at_checked(old.len()).is_some_and(|(kept, added)| {
        kept.iter().zip(old).all(is_as_lenient) && added.iter().all(|param| param.optional)
    })
}

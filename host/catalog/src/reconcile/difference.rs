//! How what the catalog has differs from what a script declares.

use std::collections::BTreeMap;

use wasmill_plan::{Settings, Source};
use wasmill_sql::spelling;

use super::plan::QueryChange;
use crate::definition::Definition;
use crate::state::State;
use crate::versions::Pins;

/// The starts of the names of properties that a running query does not read. They say where it
/// began, show in its columns and topic, or are for clients. The number of tasks has a step of its own.
const NOT_FOR_RUNNING: [&str; 8] = [
    "auto.offset.reset",
    "wasmill.start.",
    "ksql.output.",
    "ksql.persistence.",
    "ksql.variable.",
    "wasmill.client.",
    "wasmill.pull.",
    "wasmill.query.tasks",
];

/// How something differs from what its declaration would make now.
pub(super) enum Difference {
    /// Only in the versions of the functions and resources that its query uses.
    Functions,
    /// In a way that `OR REPLACE` may be able to bring about.
    Definition(&'static str),
    /// In a way that it cannot.
    Nature(&'static str),
}

/// A statement's spelling, without the words that only say what to do if the name is taken.
pub(super) fn gist(statement: &str) -> Vec<String> {
    let mut words = spelling(statement);
    for phrase in [&["OR", "REPLACE"][..], &["IF", "NOT", "EXISTS"]] {
        // Neither comes later than after `CREATE SOURCE STREAM`.
        if let Some(at) = words.windows(phrase.len()).take(4).position(|words| words == phrase) {
            words.drain(at..at + phrase.len());
        }
    }
    let query = words.iter().position(|word| word == "SELECT").unwrap_or(0);
    if let Some(at) = words[..query].windows(5).position(|it| it[1] == "REBUILD" && it[2] == "=") {
        let around = [words[at].as_str(), words[at + 4].as_str()];
        match around {
            ["(", ")"] => words.drain(at - 1..at + 5),
            ["(", _] => words.drain(at + 1..at + 5),
            _ => words.drain(at..at + 4),
        };
    }
    words
}

/// Whether two sources are the same, but for the ids that the registry has given their schemas.
pub(super) fn is_alike(old: &Source, new: &Source) -> bool {
    let formats = |Source { encoding: it, .. }: &Source| {
        (it.key, it.value, it.wrap_single_value, it.time_unit)
    };
    (&old.schema, &old.topic, formats(old)) == (&new.schema, &new.topic, formats(new))
}

pub(super) fn compare_queries(old: &Definition, new: &Definition) -> Option<Difference> {
    let words = gist(&new.statement);
    let is_named = |name: &str| words.iter().any(|word| word.trim_matches(['`', '"']) == name);
    let is_retyped = |(name, ty): (&String, _)| old.types.get(name) != Some(ty) && is_named(name);
    let columns = |query: &Definition| query.sink.as_ref().map(|sink| sink.schema.clone());
    let (before, after) = (&old.job, &new.job);

    Some(if gist(&old.statement) != words {
        Difference::Definition("its statement has changed")
    } else if properties(old) != properties(new) {
        Difference::Definition("its properties have changed")
    } else if new.types.iter().any(is_retyped) {
        Difference::Definition("a type that it names has changed")
    } else if columns(old) != columns(new) {
        Difference::Definition("its columns have changed")
    } else if Pins::of(&before.plan) != Pins::of(&after.plan) {
        Difference::Functions
    } else if before.plan.to_string() != after.plan.to_string() {
        Difference::Definition("what it reads has changed")
    } else {
        return None;
    })
}

/// The properties that steer a query as it runs, or that its functions read.
fn properties(query: &Definition) -> BTreeMap<&String, &String> {
    let calls = query.job.plan.root.calls();
    let matters = |name: &String| {
        Settings::is_known(name) && !NOT_FOR_RUNNING.iter().any(|start| name.starts_with(start))
            || calls.iter().any(|call| call.overload().settings.contains(name))
    };
    query.job.settings.values().iter().filter(|(name, _)| matters(name)).collect()
}

/// The queries that differ between two states, each paired by its stream or table, or else by its id.
pub(super) fn changed_queries(before: &State, after: &State) -> Vec<QueryChange> {
    let mut pairs = BTreeMap::<_, QueryChange>::new();
    for (side, state) in [before, after].into_iter().enumerate() {
        for query in state.queries.values() {
            pairs.entry(query.name()).or_default()[side] = Some(query.clone());
        }
    }
    let differs = |pair: &QueryChange| match pair {
        [Some(old), Some(new)] => compare_queries(old, new).is_some(),
        _ => true,
    };
    pairs.into_values().filter(differs).collect()
}

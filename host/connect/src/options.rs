//! The options in a connector's `WITH` clause. No error quotes a value, which may be a secret.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use wasmill_sql::Error;
use wasmill_sql::ast::{Span, Text};

pub(crate) const CLASS: &str = "connector.class";

/// Set to false, it sends a connector to Kafka Connect though its class is built in.
pub(crate) const BUILT_IN: &str = "wasmill.built.in";

/// What every built-in connector takes. The two `schemas.enable` are only checked, and
/// those after them have no effect.
const SHARED: [&str; 12] = [
    CLASS,
    BUILT_IN,
    "key.converter",
    "value.converter",
    "key.converter.schemas.enable",
    "value.converter.schemas.enable",
    "key.converter.schema.registry.url",
    "value.converter.schema.registry.url",
    "errors.log.enable",
    "errors.log.include.messages",
    "name",
    "tasks.max",
];

/// The longest that any wait can be set to.
const YEAR_MS: u64 = 365 * 86_400_000;

/// A connector's options, none of which is given twice.
pub struct Options<'a> {
    given: BTreeMap<&'a str, &'a (Text, Text)>,
    /// Where an error about an option that is missing points.
    name: Span,
}

impl<'a> Options<'a> {
    /// The options of the connector whose name is at `name`.
    pub fn new(options: &'a [(Text, Text)], name: Span) -> Result<Self, Error> {
        let mut given = BTreeMap::new();
        for option @ (name, _) in options {
            if given.insert(name.text.as_str(), option).is_some() {
                return Err(Error::new(name.span, format!("'{}' is given twice", name.text)));
            }
        }
        Ok(Self { given, name })
    }

    /// Each name with its value.
    pub fn all(&self) -> BTreeMap<String, String> {
        self.given.values().map(|(name, value)| (name.text.clone(), value.text.clone())).collect()
    }

    /// Refuses the first option that is neither one of the `known`, nor one of every connector's.
    pub(crate) fn allow(&self, connector: &str, known: &[&str]) -> Result<(), Error> {
        let known = || known.iter().chain(&SHARED).copied();
        let names = self.given.values().map(|(name, _)| name);
        let unknown = names.filter(|name| known().all(|known| known != name.text));
        let Some(name) = unknown.min_by_key(|name| name.span.start) else { return Ok(()) };
        let message = format!("the built-in {connector} has no option '{}'", name.text);
        let hint = format!("'{BUILT_IN}' = 'false' would send the connector to Kafka Connect");
        Err(Error::new(name.span, message).with_hint(hint).suggesting(&name.text, known()))
    }

    /// An option's value as it was written, unless it is empty.
    pub(crate) fn verbatim(&self, name: &str) -> Option<&'a str> {
        self.given.get(name).map(|(_, value)| value.text.as_str()).filter(|text| !text.is_empty())
    }

    /// The same without the white space around it.
    pub(crate) fn text(&self, name: &str) -> Option<&'a str> {
        self.verbatim(name).map(str::trim).filter(|text| !text.is_empty())
    }

    pub(crate) fn required(&self, name: &str) -> Result<&'a str, Error> {
        self.text(name).ok_or_else(|| self.refuse(name, "is required"))
    }

    /// The items between an option's commas.
    pub(crate) fn list(&self, name: &str) -> Vec<String> {
        let items = self.text(name).unwrap_or_default().split(',').map(str::trim);
        items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    /// The meaning of the word that is given, in any letter case, or else that of the first.
    pub(crate) fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T, Error> {
        let given = self.text(name).unwrap_or(choices[0].0);
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(given));
        chosen.map(|&(_, meaning)| meaning).ok_or_else(|| {
            let words = Vec::from_iter(choices.iter().map(|(word, _)| format!("'{word}'")));
            self.refuse(name, &format!("must be {}", words.join(" or ")))
        })
    }

    pub(crate) fn flag(&self, name: &str, default: bool) -> Result<bool, Error> {
        let word = |value| if value { "true" } else { "false" };
        self.choice(name, &[default, !default].map(|value| (word(value), value)))
    }

    pub(crate) fn number<T>(&self, name: &str, range: RangeInclusive<T>) -> Result<Option<T>, Error>
    where
        T: std::str::FromStr + PartialOrd + std::fmt::Display,
    {
        let wrong = || {
            let rule = format!("must be a whole number from {} to {}", range.start(), range.end());
            self.refuse(name, &rule)
        };
        let parse =
            |text: &str| text.parse().ok().filter(|it| range.contains(it)).ok_or_else(wrong);
        self.text(name).map(parse).transpose()
    }

    /// A time in milliseconds, which can be zero only if its default is.
    pub(crate) fn millis(&self, name: &str, default: u64) -> Result<Duration, Error> {
        Ok(Duration::from_millis(self.number(name, default.min(1)..=YEAR_MS)?.unwrap_or(default)))
    }

    /// The error that says `complaint` of an option, at its value if it has one.
    pub(crate) fn refuse(&self, name: &str, complaint: &str) -> Error {
        let span = self.given.get(name).map_or(self.name, |(_, value)| value.span);
        Error::new(span, format!("'{name}' {complaint}"))
    }
}

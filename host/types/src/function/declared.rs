//! A type as a signature states it.

use std::fmt;

use serde::Deserialize;
use wasmill_abi::pattern::Pattern;

use crate::SqlType;

/// A type in a signature, such as `ARRAY<T>`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Declared {
    text: String,
    pub(super) pattern: Pattern,
}

impl Declared {
    pub(super) fn exactly(ty: SqlType) -> Self {
        Self { text: ty.to_string(), pattern: Pattern::Plain(ty) }
    }

    /// The one type that it stands for, if it is written out in full.
    pub fn exact(&self) -> Option<&SqlType> {
        if let Pattern::Plain(ty) = &self.pattern { Some(ty) } else { None }
    }
}

impl TryFrom<String> for Declared {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let pattern =
            Pattern::parse(&text).ok_or_else(|| format!("`{text:.200}` is not a type"))?;
        Ok(Self { text, pattern })
    }
}

impl fmt::Display for Declared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

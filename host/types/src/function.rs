//! Functions as the planner sees them: what a module declares, and which overload a call means.

mod declared;
mod files;
mod inline;
mod manifest;
mod package;
mod resolve;
mod widen;

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

pub use semver::Version;
use serde::Deserialize;
use sha2::{Digest as _, Sha256};

use self::declared::Declared;
pub use self::files::{FileKind, Resource, Resources};
pub use self::inline::{Body, Language};
pub use self::manifest::BadManifest;
pub use self::package::Package;
pub use self::resolve::{Argument, Call, Mismatch};
pub use self::widen::{common as common_type, digits as decimal_digits};

/// Functions by their names, which are in upper case.
pub type Functions = BTreeMap<String, Arc<Function>>;

/// The SHA-256 of a module or a resource, written `sha256:` and 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    /// The digest of these bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Text that is not a [`Digest`].
#[derive(Debug, thiserror::Error)]
#[error("a digest is `sha256:` followed by 64 hex digits")]
pub struct BadDigest;

impl FromStr for Digest {
    type Err = BadDigest;

    fn from_str(text: &str) -> Result<Self, BadDigest> {
        let digits = text.strip_prefix("sha256:").ok_or(BadDigest)?;
        hex::FromHex::from_hex(digits).map(Self).map_err(|_| BadDigest)
    }
}

/// What a function may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most memory of one instance, in bytes. The default is 64 MiB.
    pub memory: usize,
    /// The most fuel for one row, at about a unit an instruction. The default is 100 million.
    pub fuel: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 64 << 20, fuel: 100_000_000 }
    }
}

/// How many results a function gives for how many rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FunctionKind {
    /// One for each row.
    Scalar,
    /// One for each group of rows.
    Aggregate,
    /// Any number for each row.
    Table,
    /// Any number for each row and each timer, from a state for each key.
    Process,
}

impl FunctionKind {
    /// Whether the host keeps states for such a function.
    pub fn has_state(self) -> bool {
        matches!(self, Self::Aggregate | Self::Process)
    }
}

impl fmt::Display for FunctionKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Scalar => "SCALAR",
            Self::Aggregate => "AGGREGATE",
            Self::Table => "TABLE",
            Self::Process => "PROCESS",
        })
    }
}

/// Everything that goes by one name in SQL.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// The name, in upper case.
    pub name: String,
    /// The kind, which all its overloads share.
    pub kind: FunctionKind,
    /// What it does: the docs of its first overload.
    pub docs: String,
    /// Its signatures, in the order of their declaration.
    pub overloads: Vec<Overload>,
    /// The module that holds its code, or interprets it. A function in SQL has its own version here.
    pub module: Digest,
    /// Its code, if its statement has that.
    pub body: Option<Body>,
    /// The resources that its module carries.
    pub resources: Arc<Resources>,
    /// That module's package, if it names one. The built-in ones don't.
    pub package: Option<Package>,
    /// What it may use.
    pub limits: Limits,
}

impl Function {
    /// The digest of its module or of its body.
    pub fn version(&self) -> Digest {
        self.body.as_ref().map_or(self.module, |body| Digest::of(body.source.as_bytes()))
    }

    /// Its source, if it is in this language.
    pub fn source_in(&self, language: Language) -> Option<&str> {
        self.body.as_ref().filter(|body| body.language == language).map(|body| &*body.source)
    }

    /// Which code it is, in short: its package, if any, and the start of its version's digest.
    pub fn origin(&self) -> String {
        let package = self.package.as_ref().map_or(String::new(), |package| format!("{package}, "));
        format!("{package}{:.19}", self.version().to_string())
    }
}

/// One signature of a function. It displays as `(name TYPE, ...) -> TYPE`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Overload {
    /// What it does.
    #[serde(default)]
    pub docs: String,
    /// The module's export that binds an instance to it.
    pub export: String,
    /// Its parameters.
    pub params: Vec<Param>,
    /// The type of its result.
    pub returns: Declared,
    /// The names of the settings that it reads.
    #[serde(default)]
    pub settings: Vec<String>,
    /// Whether it is given the time and random bits, so that equal arguments may give other
    /// results.
    #[serde(default)]
    pub volatile: bool,
    /// The layout of an aggregate's state.
    pub state: Option<String>,
    /// The earlier layouts that it converts.
    #[serde(default)]
    pub migrates: Vec<String>,
    /// Whether an aggregate can take back a row.
    #[serde(default)]
    pub remove: bool,
    /// Whether an aggregate can take in another group.
    #[serde(default)]
    pub merge: bool,
    /// Whether an aggregate reads each row's number in the order of arrival.
    #[serde(default)]
    pub sequence: bool,
}

impl Overload {
    /// [`Call::state_layout`], for this overload of a function in `module`.
    pub fn state_layout(&self, module: Digest) -> String {
        self.state.clone().unwrap_or_else(|| module.to_string())
    }

    /// [`Call::reads_state`], for this overload of a function in `module`.
    pub fn reads_state(&self, module: Digest, layout: &str) -> bool {
        self.state_layout(module) == layout || self.migrates.iter().any(|old| old == layout)
    }
}

/// A parameter of an overload.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Param {
    /// Its name.
    pub name: String,
    /// The types that it accepts.
    #[serde(rename = "type")]
    pub ty: Declared,
    /// Whether its argument must be a constant.
    #[serde(default)]
    pub constant: bool,
    /// Whether its argument may be left out.
    #[serde(default)]
    pub optional: bool,
    /// Whether it takes any number of arguments.
    #[serde(default)]
    pub variadic: bool,
    /// Whether its argument is the name of a resource.
    #[serde(default)]
    pub resource: bool,
}

impl fmt::Display for Overload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params: Vec<String> = self.params.iter().map(Param::to_string).collect();
        write!(f, "({}) -> {}", params.join(", "), self.returns)
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (open, close) = if self.optional { ("[", "]") } else { ("", "") };
        let more = if self.variadic { "..." } else { "" };
        write!(f, "{open}{} {}{more}{close}", self.name, self.ty)
    }
}

#[cfg(test)]
mod tests;

//! The files that the catalog holds by their digests: modules and resources.

use std::collections::BTreeMap;
use std::fmt;

use super::Digest;

/// What a file is for. It displays as `module` or `resource`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// Functions in WebAssembly.
    Module,
    /// Data for functions.
    Resource,
}

impl FileKind {
    /// The size of the largest such file.
    pub const fn max_bytes(self) -> usize {
        match self {
            Self::Module => 32 << 20,
            Self::Resource => 256 << 20,
        }
    }
}

impl fmt::Display for FileKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Module => "module",
            Self::Resource => "resource",
        })
    }
}

/// Resources by their names.
pub type Resources = BTreeMap<String, Resource>;

/// One version of a file of data that functions read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    /// Its name.
    pub name: String,
    /// Its digest, or that of the module which carries it.
    pub digest: Digest,
    /// Its size.
    pub bytes: usize,
}

impl Resource {
    /// The name of the custom section in which a module carries the resource of this name.
    pub fn section(name: &str) -> String {
        format!("wasmill.resource.{name}")
    }

    /// The entry of a manifest that says that its module carries such a resource.
    pub fn entry(name: &str, bytes: usize) -> String {
        let resource = serde_json::json!({"name": name, "bytes": bytes});
        serde_json::json!({"abi": wasmill_abi::VERSION, "resource": resource}).to_string()
    }
}

//! What refuses a module or stops a query. A failure of one row is a `RowError` instead.

use wasmill_types::function::{BadManifest, Digest, FileKind};

use crate::log::excerpt;

/// The largest module that is loaded.
pub const MAX_MODULE_BYTES: usize = FileKind::Module.max_bytes();
pub(crate) const MAX_TRAPS_IN_A_ROW: usize = 100;

/// A failure that is not the fault of any one row.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The runtime could not be set up.
    #[error("the WebAssembly runtime could not start: {0}")]
    Runtime(String),
    /// A module did not pass the checks.
    #[error("the module is refused: {0}")]
    Module(BadModule),
    /// A call names a module that this sandbox has not loaded.
    #[error("the module {0} is not loaded")]
    NotLoaded(Digest),
    /// A module or a resource could not be read from where it is stored.
    #[error("the {kind} {digest} could not be read: {cause}")]
    Unreadable {
        /// Which of the two it is.
        kind: FileKind,
        /// Its digest.
        digest: Digest,
        /// What the store said.
        cause: String,
    },
    /// A new query's instances don't fit in the memory budget.
    #[error(
        "the memory budget has no room for more function instances: it holds {most}, the running \
         queries have {running}, and this one needs {calls} more; end some queries, or raise \
         wasmill.memory.bytes"
    )]
    OverBudget {
        /// How many the query needs.
        calls: usize,
        /// How many the running queries have.
        running: usize,
        /// How many fit.
        most: usize,
    },
    /// Memory is too short for an [optional](crate::Sandbox::optional) instance.
    #[error("there is no room for an optional instance of a function")]
    NoRoomForOptional,
    /// The process has as many instances as it can hold, until some query ends.
    #[error(
        "the server's queries already call functions in {0} places, and it has no room for more: \
         end some queries, or raise the system's vm.max_map_count"
    )]
    TooManyInstances(usize),
    /// A function can't go on.
    #[error("{function} {cause}")]
    Function {
        /// Its name.
        function: String,
        /// What it did.
        cause: Misconduct,
    },
}

// With `#[from]` the cause would be a source as well, and a report would give it twice.
impl From<BadModule> for Error {
    fn from(cause: BadModule) -> Self {
        Self::Module(cause)
    }
}

/// What a function did to stop its query.
#[derive(Debug, thiserror::Error)]
pub enum Misconduct {
    /// It failed before its first row, or refused its settings.
    #[error("could not start: {0}")]
    Start(String),
    /// It refused a group's saved state.
    #[error("could not read its state: {0}")]
    State(String),
    /// Its reply is not what the ABI lays down.
    #[error("broke the ABI: {0}")]
    Abi(&'static str),
    /// It traps on every row.
    #[error("trapped on {MAX_TRAPS_IN_A_ROW} rows in a row; on the last, it {0}")]
    Traps(String),
    /// Its results would exhaust the host's memory.
    #[error("returned more than 1 GiB for one batch")]
    Flood,
    /// A group's state no longer fits its limits.
    #[error(
        "has a group whose state of {bytes} bytes is too large for its {limit} limit of {most}; \
         keep less for each group, or raise the limit if the function is not built in"
    )]
    Overgrown {
        /// The size of the state, as it is stored.
        bytes: usize,
        /// The limit's name in SQL.
        limit: &'static str,
        /// Its value.
        most: u64,
    },
    /// It was still at work at its [`Deadline`](crate::Deadline).
    #[error("was interrupted, as it kept its query from stopping")]
    Interrupted,
}

/// Why a module was refused.
#[derive(Clone, Debug, thiserror::Error)]
pub enum BadModule {
    /// It is over the size limit.
    #[error("it has {0} bytes, and the limit is {limit} MiB", limit = MAX_MODULE_BYTES >> 20)]
    TooLarge(usize),
    /// Compiling it could take minutes.
    #[error("it is too costly to compile: it has more than {} {}", .0.most, .0.what)]
    TooCostly(Bound),
    /// It is not a core module, or uses a feature that is switched off.
    #[error("it is not valid WebAssembly: {0}")]
    Invalid(String),
    /// It wants something from the host.
    #[error(
        "it imports `{0}`, and a function can import only `wasmill.log`, of the type \
         (i32, i32) -> (); build it for wasm32-unknown-unknown"
    )]
    Import(String),
    /// It would run code on being instantiated.
    #[error("it has a start function")]
    Start,
    /// It has no manifest.
    #[error(
        "it declares no function; mark one with #[scalar], #[table], #[aggregate] or #[process]"
    )]
    NoFunctions,
    /// Its manifest is too large to read.
    #[error("its manifest is larger than 1 MiB")]
    ManifestTooLarge,
    /// Its manifest makes no sense.
    #[error(transparent)]
    Manifest(std::sync::Arc<BadManifest>),
    /// It lacks what its manifest or the ABI promises.
    #[error("it does not export `{0}` with the type that the ABI requires")]
    Export(String),
}

/// The most that a module may have of something.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    /// What is counted.
    pub what: &'static str,
    /// The limit.
    pub most: u64,
}

impl BadModule {
    /// A validator's complaint, which may quote the module.
    pub(crate) fn invalid(cause: &dyn std::fmt::Display) -> Self {
        Self::Invalid(excerpt(format!("{cause:#}").as_bytes()))
    }
}

//! What can stop a query for good, and `RESUME … SKIP` can take it past.

use serde::{Deserialize, Serialize};
use wasmill_operators::{Rejection, Stage};
use wasmill_types::Origin;
use wasmill_types::function::Digest;

/// Something in a query's way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Obstacle {
    /// One record of the input.
    Record(InputOffset),
    /// The input that should follow this place is gone, or the batch that ends here cannot be read.
    Gap(InputOffset),
    /// A table's row is too large for its topic. This is the digest of its key.
    Row(String),
}

impl Obstacle {
    pub(crate) fn row(key: Option<&[u8]>) -> Self {
        Self::Row(Digest::of(key.unwrap_or_default()).to_string())
    }
}

/// An offset of one partition of one of a query's inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputOffset {
    /// The input's position in its plan.
    pub input: usize,
    /// Which of the topics that have had its name it is in.
    pub incarnation: u64,
    /// The partition's number.
    pub partition: i32,
    /// The offset.
    pub offset: i64,
}

/// The entry in the processing log for a record that a query was told to go past.
pub(crate) fn skipped(origin: Origin) -> Rejection {
    let cause = "the record stopped the query, and was skipped by RESUME … SKIP".into();
    Rejection { origin, stage: Stage::Skip, cause }
}

//! How far a table has been read.

use serde::{Deserialize, Serialize};

/// A row's place in the order of reading. A part that the mode lacks is 0.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(from = "[i64; 2]", into = "[i64; 2]")]
pub(super) struct Mark {
    /// Microseconds since 2000, as PostgreSQL counts them.
    pub(super) time: i64,
    /// The rising id. Where there is none: the primary key, or a hash of it or of the whole row.
    pub(super) id: i64,
}

impl From<[i64; 2]> for Mark {
    fn from([time, id]: [i64; 2]) -> Self {
        Self { time, id }
    }
}

impl From<Mark> for [i64; 2] {
    fn from(Mark { time, id }: Mark) -> Self {
        [time, id]
    }
}

/// Exactly which of a table's rows have been delivered. As JSON, it is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// Every row up to this has been delivered, and no transaction can add another.
    pub(super) settled: Option<Mark>,
    /// The rows after it that have been delivered, while others could still come between them. Each
    /// has a digest where it could be updated and keep its mark.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) early: Vec<(Mark, u32)>,
    /// In bulk mode, when the last copy ended, in milliseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) copied_at: Option<u64>,
}

//! The watermark of a task, and those of the partitions that it has left behind.

use serde::{Deserialize, Serialize};
use wasmill_types::Damaged;
use wasmill_types::row::{decode_i64, encode_i64};

/// How far event time has come.
///
/// Where rows meet only those of their own key, a key's state belongs to the partition that its rows
/// come from, and closes by that partition's watermark.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watermarks {
    /// The watermark of every partition but those that are behind.
    pub overall: i64,
    /// The numbers of those partitions, in order, each with its earlier watermark.
    pub behind: Vec<(i32, i64)>,
}

impl Default for Watermarks {
    fn default() -> Self {
        Self { overall: i64::MIN, behind: Vec::new() }
    }
}

impl Watermarks {
    /// The watermark of a partition.
    #[inline]
    pub fn of(&self, partition: i32) -> i64 {
        self.if_behind(partition).unwrap_or(self.overall)
    }

    /// The watermark of a partition, if that is behind.
    #[inline]
    pub(crate) fn if_behind(&self, partition: i32) -> Option<i64> {
        let at = self.behind.binary_search_by_key(&partition, |&(number, _)| number).ok()?;
        Some(self.behind[at].1)
    }

    /// Appends the overall watermark, and then the number and watermark of each partition that is behind.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let behind = self.behind.iter().flat_map(|&(number, time)| [number.into(), time]);
        [self.overall].into_iter().chain(behind).for_each(|number| encode_i64(number, out));
    }

    /// Reads what [`encode`](Self::encode) wrote. It leaves in `bytes` what is too short for a partition.
    pub fn decode(bytes: &mut &[u8]) -> Result<Self, Damaged> {
        let (overall, mut behind) = (decode_i64(bytes)?, Vec::new());
        while bytes.len() >= size_of::<[i64; 2]>() {
            behind.push((decode_i64(bytes)? as i32, decode_i64(bytes)?));
        }
        Ok(Self { overall, behind })
    }

    /// The earlier of the two watermarks of each partition.
    pub fn min(&self, other: &Self) -> Self {
        let overall = self.overall.min(other.overall);
        let numbers = self.behind.iter().chain(&other.behind).map(|&(number, _)| number);
        let times = numbers.map(|number| (number, self.of(number).min(other.of(number))));
        let mut behind = Vec::from_iter(times.filter(|&(_, time)| time < overall));
        behind.sort_unstable();
        behind.dedup();
        Self { overall, behind }
    }

    /// Each watermark, earlier by `delay`.
    pub(crate) fn minus(&self, delay: i64) -> Self {
        let earlier = |&(number, time): &(i32, i64)| (number, time.saturating_sub(delay));
        Self {
            overall: self.overall.saturating_sub(delay),
            behind: self.behind.iter().map(earlier).collect(),
        }
    }

    /// Brings each watermark back to `limit`, if it is later.
    pub(crate) fn hold_at(&mut self, limit: i64) {
        self.overall = self.overall.min(limit);
        self.behind.retain(|&(_, time)| time < limit);
    }
}

//! The points among some rows at which event time moves.

use wasmill_types::RowMeta;

/// The row with this sequence number is the first to show this time.
#[derive(Clone, Copy, Debug)]
pub struct Tick {
    /// The row's sequence number.
    pub sequence: u64,
    pub(crate) time: i64,
}

impl Tick {
    /// The ticks of these rows, in order. The first row has one.
    pub fn all<'a>(metas: impl Iterator<Item = &'a RowMeta>) -> Vec<Self> {
        let tick = |meta: &RowMeta| Self { sequence: meta.sequence, time: meta.now(i64::MIN) };
        let mut ticks = Vec::from_iter(metas.map(tick));
        ticks.sort_by_key(|tick| tick.sequence);
        ticks.dedup_by(|tick, earlier| tick.time <= earlier.time);
        ticks
    }
}

/// How far time has come at each of a round's rows, given the watermarks before and after them.
pub(crate) fn clocks(metas: &[RowMeta], [mut now, last]: [i64; 2]) -> Vec<i64> {
    let clock = |meta: &RowMeta| {
        // The row that says that a key has expired has the time at which it did.
        let shown = if meta.has_value() { meta.now(i64::MIN) } else { meta.time };
        now = now.max(shown.min(last));
        now
    };
    metas.iter().map(clock).collect()
}

//! What a process function can do besides changing its state.

use std::time::Duration;

use crate::Timestamp;

/// Gives a [process function](macro@crate::process) the time, takes its rows, and holds the one timer
/// of its key.
#[derive(Debug)]
pub struct Context<T> {
    time: Timestamp,
    pub(crate) timer: Option<Timestamp>,
    pub(crate) rows: Vec<T>,
    is_forgotten: bool,
}

impl<T> Context<T> {
    /// The event time of this row or timer.
    pub fn time(&self) -> Timestamp {
        self.time
    }

    /// Gives a row.
    pub fn emit(&mut self, row: T) {
        self.rows.push(row);
    }

    /// Sets the key's timer to this long after [`time`](Self::time), in place of any that is set.
    pub fn wake_after(&mut self, delay: Duration) {
        let millis = i64::try_from(delay.as_millis()).unwrap_or(i64::MAX);
        self.wake_at(Timestamp(self.time.0.saturating_add(millis)));
    }

    /// Sets the key's timer, in place of any that is set. It fires when event time reaches `time`,
    /// before any later row of the key. A timer can set only a later one.
    pub fn wake_at(&mut self, time: Timestamp) {
        self.timer = Some(time);
    }

    /// Clears the key's timer.
    pub fn cancel(&mut self) {
        self.timer = None;
    }

    /// Clears the key's timer, and drops its state when this call returns.
    pub fn forget(&mut self) {
        (self.timer, self.is_forgotten) = (None, true);
    }

    pub(crate) fn new() -> Self {
        Self { time: Timestamp(0), timer: None, rows: Vec::new(), is_forgotten: false }
    }

    /// Calls `method` at `time` for a key that has this `state` and this `timer`, and updates both.
    #[inline(always)]
    pub(crate) fn call<S: Default, R>(
        &mut self,
        time: Timestamp,
        (state, timer): (&mut Option<S>, &mut Option<Timestamp>),
        method: impl FnOnce(&mut S, &mut Self) -> R,
    ) -> R {
        (self.time, self.timer, self.is_forgotten) = (time, *timer, false);
        let outcome = method(state.get_or_insert_default(), self);
        *timer = self.timer;
        state.take_if(|_| self.is_forgotten);
        outcome
    }
}

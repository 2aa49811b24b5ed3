//! Runs a process function in `cargo test`.

use crate::runtime::{Fault, Outcome};
use crate::{Context, State, Timestamp};

type Timer<S, T> = Box<dyn FnMut(&mut S, &mut Context<T>) -> Result<(), Fault>>;

/// One key of a [process function](macro@crate::process), whose event time a test moves. Times are in
/// milliseconds.
///
/// The state is saved and loaded around every call, as the host does between batches. A call that
/// returns an `Err` panics, and so does a timer that sets one no later than itself.
///
/// ```
/// use std::time::Duration;
/// use wasmill_sdk::{Context, Harness, State, process};
///
/// #[derive(Default, State)]
/// struct Silence {
///     failures: i64,
/// }
///
/// #[process]
/// impl Silence {
///     fn row(&mut self, cx: &mut Context<i64>, ok: bool) {
///         self.failures += i64::from(!ok);
///         cx.wake_after(Duration::from_secs(300));
///     }
///
///     fn timer(&mut self, cx: &mut Context<i64>) {
///         cx.emit(self.failures);
///         cx.forget();
///     }
/// }
///
/// let mut terminal = Harness::with_timer(Silence::timer);
/// terminal.row(1_000, |state, cx| state.row(cx, false));
/// assert_eq!(terminal.advance_to(300_000), []);
/// assert_eq!(terminal.advance_to(400_000), [(301_000, 1)]);
/// assert!(terminal.state().is_none());
/// ```
pub struct Harness<S, T> {
    on_timer: Timer<S, T>,
    state: Option<S>,
    timer: Option<Timestamp>,
    /// The latest time so far.
    now: i64,
}

impl<S: State + Default, T> Default for Harness<S, T> {
    /// A key of a function that has no `timer`.
    fn default() -> Self {
        Self::with_timer(|_, _| ())
    }
}

impl<S: State + Default, T> Harness<S, T> {
    /// A key whose timer calls `timer`.
    pub fn with_timer<R: Outcome>(
        mut timer: impl FnMut(&mut S, &mut Context<T>) -> R + 'static,
    ) -> Self {
        let on_timer = Box::new(move |state: &mut S, cx: &mut _| timer(state, cx).into_result());
        Self { on_timer, state: None, timer: None, now: i64::MIN }
    }

    /// Moves time to `time`, and calls `row`. Returns what was emitted meanwhile, each with its time.
    pub fn row<R: Outcome>(
        &mut self,
        time: i64,
        row: impl FnOnce(&mut S, &mut Context<T>) -> R,
    ) -> Vec<(i64, T)> {
        let mut emitted = self.advance_to(time);
        let key = (&mut self.state, &mut self.timer);
        emitted.extend(call(time, key, |state, cx| row(state, cx).into_result()));
        emitted.extend(self.advance_to(time));
        emitted
    }

    /// Moves time to `time`, unless it is past that. Returns what timers emitted, each with its time.
    pub fn advance_to(&mut self, time: i64) -> Vec<(i64, T)> {
        self.now = self.now.max(time);
        let mut emitted = Vec::new();
        while let Some(due) = self.timer.take_if(|timer| timer.0 <= self.now) {
            emitted.extend(call(due.0, (&mut self.state, &mut self.timer), &mut self.on_timer));
            assert!(self.timer.is_none_or(|next| next > due), "a timer can set only a later one");
        }
        emitted
    }

    /// The key's state, unless it has had no row or has been forgotten.
    pub fn state(&self) -> Option<&S> {
        self.state.as_ref()
    }

    /// When the key's timer fires, if it is set.
    pub fn timer(&self) -> Option<i64> {
        self.timer.map(|time| time.0)
    }
}

fn call<S: State + Default, T>(
    time: i64,
    (state, timer): (&mut Option<S>, &mut Option<Timestamp>),
    method: impl FnOnce(&mut S, &mut Context<T>) -> Result<(), Fault>,
) -> impl Iterator<Item = (i64, T)> {
    let (mut context, mut saved) = (Context::new(), Vec::new());
    if let Err(Fault::Failed(cause)) = context.call(Timestamp(time), (state, timer), method) {
        panic!("the function failed at {time}: {cause}");
    }
    state.save(&mut saved);
    *state = State::load(&mut &saved[..]).expect("a state that was saved can be loaded");
    context.rows.into_iter().map(move |row| (time, row))
}

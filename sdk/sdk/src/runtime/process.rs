//! Runs a process function over a batch, as an aggregate whose steps are rows and timers.

use wasmill_abi::wire::NO_TIMER;

use super::aggregate::{Group, Groups, kernel};
use super::saved::Migration;
use super::{Batch, Fault, Kernel, Output, Results, Row, write_items};
use crate::{Context, State, Timestamp, ToSql};

/// A kernel that hands each batch to `run`, which calls [`Groups::fold`].
pub fn process<S: State + Default + 'static>(
    migrations: &'static [Migration<S>],
    run: impl FnMut(&Batch, &mut Groups<Key<S>>, &mut Results) + 'static,
) -> Box<dyn Kernel> {
    Box::new(Process(kernel(migrations, run)))
}

struct Process<K>(K);

impl<K: Kernel> Kernel for Process<K> {
    fn load(&mut self, batch: &Batch) -> Result<(), String> {
        self.0.load(&batch.with_times())
    }

    fn run(&mut self, batch: &Batch, results: &mut Results) {
        self.0.run(&batch.with_times(), results);
    }

    fn reply(&mut self, results: &Results, message: &mut Vec<u8>) {
        self.0.reply(results, message);
    }
}

/// What a process function has for one key.
#[derive(Default)]
pub struct Key<S> {
    state: Option<S>,
    timer: Option<Timestamp>,
}

impl<S: State + Default> Group for Key<S> {
    type State = S;

    fn restore(saved: &[u8], migrations: &[Migration<S>]) -> Result<Self, String> {
        let Some((timer, state)) = saved.split_first_chunk() else { return Ok(Self::default()) };
        let timer = Some(i64::from_le_bytes(*timer)).filter(|&it| it != NO_TIMER).map(Timestamp);
        let state = (!state.is_empty()).then(|| S::restore(state, migrations)).transpose()?;
        Ok(Self { state, timer })
    }

    fn put(&self, message: &mut Vec<u8>) {
        self.timer.map_or(NO_TIMER, |timer| timer.0).save(message);
        self.state.iter().for_each(|state| state.put(message));
    }
}

/// What one step gives.
pub struct Turn<T> {
    context: Context<T>,
    is_deferred: bool,
}

impl<T> Default for Turn<T> {
    fn default() -> Self {
        Self { context: Context::new(), is_deferred: false }
    }
}

impl<T: ToSql> Turn<T> {
    /// Whether a row must wait for its key's timer. The host then sends it again.
    #[inline(always)]
    pub fn defers<S>(&mut self, key: &Key<S>, batch: &Batch, row: Row) -> bool {
        self.is_deferred = key.timer.is_some_and(|timer| timer <= batch.times(row)[1]);
        self.is_deferred
    }

    /// Calls `method` for a row.
    #[inline(always)]
    pub fn row<S: Default>(
        &mut self,
        key: &mut Key<S>,
        (batch, row): (&Batch, Row),
        method: impl FnOnce(&mut S, &mut Context<T>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.context.call(batch.times(row)[0], (&mut key.state, &mut key.timer), method)
    }

    /// Calls `method` for the key's timer.
    pub fn timer<S: Default>(
        &mut self,
        key: &mut Key<S>,
        method: impl FnOnce(&mut S, &mut Context<T>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.is_deferred = false;
        let Some(time) = key.timer.take() else { return Ok(()) };
        self.context.call(time, (&mut key.state, &mut key.timer), method)
    }

    /// Writes the rows that the step has emitted, or NULL if it was deferred.
    #[inline(always)]
    pub fn write(&mut self, out: &mut Output) -> Result<(), Fault> {
        match self.is_deferred {
            true => out.push_null(),
            false if self.context.rows.is_empty() => out.end_row(),
            false => write_items(self.context.rows.drain(..), out)?,
        }
        Ok(())
    }
}

//! What a process function has for a key. This is a stored format.
//!
//! The value is the time of the key's entry in the index of timers (`i64`), how many of its timers in a
//! row were due as soon as they were set (`u32`), and then the function's bytes, which start with the time
//! of its timer (`i64`). The numbers are little-endian.

use wasmill_sandbox::NO_TIMER;
use wasmill_state::{Slot, Store, Timers};
use wasmill_types::Damaged;
use wasmill_types::row::fixed;

use crate::Error;

const HEADER_BYTES: usize = size_of::<i64>() + size_of::<u32>();

/// A key during a pass.
pub(super) struct Key {
    pub(super) slot: Slot,
    pub(super) indexed: i64,
    pub(super) overdue_timers: u32,
    pub(super) timer: i64,
    /// The first of its rows that the function has yet to take.
    pub(super) next_row: Option<usize>,
    /// The position after the last of its rows that the function has taken.
    pub(super) taken: usize,
    /// How many of its rows the next call may carry.
    pub(super) allowance: usize,
    /// When its time to live ends, if it does in this pass.
    pub(super) expires_at: Option<i64>,
}

impl Key {
    pub(super) fn load(slot: Slot, store: &Store) -> Result<Self, Damaged> {
        let (mut indexed, mut overdue_timers, mut timer) = (NO_TIMER, 0, NO_TIMER);
        if let Some(stored) = &mut store.get(slot) {
            indexed = i64::from_le_bytes(fixed(stored)?);
            overdue_timers = u32::from_le_bytes(fixed(stored)?);
            timer = i64::from_le_bytes(fixed(stored)?);
        }
        let (next_row, taken, expires_at) = Default::default();
        Ok(Self {
            slot,
            indexed,
            overdue_timers,
            timer,
            next_row,
            taken,
            allowance: usize::MAX,
            expires_at,
        })
    }

    /// The function's bytes.
    pub(super) fn state<'a>(&self, store: &'a Store) -> &'a [u8] {
        store.get(self.slot).map_or(&[], |stored| &stored[HEADER_BYTES..])
    }

    /// Stores the bytes that the function has returned, which are at least a timer's.
    pub(super) fn set_state(&mut self, mut state: &[u8], store: &mut Store) -> Result<(), Damaged> {
        store.update(self.slot, |stored| {
            stored.resize(HEADER_BYTES, 0);
            stored.extend_from_slice(state);
        });
        self.timer = i64::from_le_bytes(fixed(&mut state)?);
        Ok(())
    }

    /// Changes the timer, in the function's bytes too.
    pub(super) fn set_timer(&mut self, time: i64, store: &mut Store) {
        self.timer = time;
        store.update(self.slot, |stored| {
            stored[HEADER_BYTES..][..size_of::<i64>()].copy_from_slice(&time.to_le_bytes());
        });
    }

    /// Ends the pass: brings the index up to date, and deletes a key that has nothing left.
    pub(super) fn save(mut self, timers: &mut Timers, store: &mut Store) -> Result<(), Error> {
        let has_ended = self.expires_at.is_some()
            || self.timer == NO_TIMER && self.state(store).len() <= size_of::<i64>();
        let indexed = if has_ended { NO_TIMER } else { self.indexed.min(self.timer) };
        if indexed != self.indexed {
            let key = store.key(self.slot).to_vec();
            if self.indexed != NO_TIMER {
                timers.cancel(store, self.indexed, &key)?;
            }
            if indexed != NO_TIMER {
                timers.set(store, indexed, &key)?;
            }
            self.indexed = indexed;
        }
        match has_ended {
            true => store.delete(self.slot),
            false => store.update(self.slot, |stored| {
                let (indexed, overdue_timers) =
                    stored[..HEADER_BYTES].split_at_mut(size_of::<i64>());
                indexed.copy_from_slice(&self.indexed.to_le_bytes());
                overdue_timers.copy_from_slice(&self.overdue_timers.to_le_bytes());
            }),
        }
        Ok(())
    }
}

//! Numbers and counts the rows in each group of a table, for the aggregates that need either.
//!
//! Under a group that has rows are how many it has, and the number that the next one gets.

use foldhash::HashMap;
use wasmill_state::{Slot, Space, Store};

use crate::{Error, decode_numbers, encode_numbers};

pub(super) struct Members {
    space: Space,
    /// What the last plan makes of the groups.
    planned: HashMap<Slot, [i64; 2]>,
    /// The groups that have lost their last row since the last flush, if those are to be deleted.
    emptied: Option<Vec<Slot>>,
}

impl Members {
    pub(super) fn new(space: Space, forgets: bool) -> Self {
        Self { space, planned: HashMap::default(), emptied: forgets.then(Vec::new) }
    }

    /// Starts a plan whose moves are on these groups.
    pub(super) fn load<'a>(
        &mut self,
        groups: impl Iterator<Item = &'a [u8]>,
        store: &mut Store,
    ) -> Result<Vec<Slot>, Error> {
        self.planned.clear();
        Ok(store.load(self.space, groups)?)
    }

    /// Adds a row to a group, or takes one from it. Returns the number of one that is added.
    pub(super) fn change(&mut self, group: Slot, adds: bool, store: &Store) -> Result<i64, Error> {
        let stored = decode_numbers(store.get(group))?.unwrap_or_default();
        let [count, next] = self.planned.entry(group).or_insert(stored);
        let number = *next;
        (*count, *next) = if adds { (*count + 1, number + 1) } else { (*count - 1, number) };
        Ok(number)
    }

    pub(super) fn confirm(&mut self, store: &mut Store) {
        for (group, [count, next]) in self.planned.drain() {
            if count > 0 {
                store.set(group, encode_numbers([count, next]).as_flattened());
            } else {
                store.delete(group);
                self.emptied.iter_mut().for_each(|emptied| emptied.push(group));
            }
        }
    }

    /// Deletes groups that can have no more changes.
    pub(super) fn forget(&self, groups: &[Vec<u8>], store: &mut Store) -> Result<(), Error> {
        let slots = store.load(self.space, groups.iter().map(Vec::as_slice))?;
        slots.into_iter().for_each(|slot| store.delete(slot));
        Ok(())
    }

    /// The groups that are to be deleted for having no rows.
    pub(super) fn take_empty(&mut self, store: &Store) -> Vec<Vec<u8>> {
        let emptied = self.emptied.iter_mut().flat_map(|emptied| emptied.drain(..));
        emptied
            .filter(|&group| store.get(group).is_none())
            .map(|group| store.key(group).to_vec())
            .collect()
    }
}

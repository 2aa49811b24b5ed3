//! Deletes the state of a query's operators, for a query that cannot start from it and so cannot be
//! [rebuilt](crate::rebuild) while it runs.
//!
//! A table's rows go first, as tombstones, since the new state may have no group for some of them.
//! It all goes a page at a time, through ordinary commits, and a key in the store says when it has.

use wasmill_operators::{PROGRESS, RESULTS, changes};
use wasmill_plan::Node;
use wasmill_state::{Slot, Space, Store};
use wasmill_types::{Batch, RowKind};

use crate::Error;

const PAGE_KEYS: usize = 16_384;

pub(super) struct Reset {
    number: u32,
    space: Space,
    /// The last key of that space that was deleted.
    from: Vec<u8>,
}

impl Reset {
    /// The reset of this number, unless it is 0 or has been done.
    pub(super) fn pending(number: u32, store: &mut Store) -> Result<Option<Self>, Error> {
        let reset = Self { number, space: RESULTS, from: Vec::new() };
        let done = reset.done(store)?;
        Ok((number > 0 && store.get(done).is_none()).then_some(reset))
    }

    fn done(&self, store: &mut Store) -> Result<Slot, Error> {
        Ok(store.load_one(PROGRESS, &done_key(self.number))?)
    }

    /// The space of its next page.
    pub(super) fn space(&self) -> Space {
        self.space
    }

    /// Deletes a page, and returns the output for that, and what is left to do.
    pub(super) fn advance(
        mut self,
        root: &Node,
        store: &mut Store,
    ) -> Result<(Batch, Option<Self>), Error> {
        let mut keys = store.scan_keys(self.space, &self.from, &[], PAGE_KEYS)?;
        let output = match self.space == RESULTS {
            true => {
                let slots = store.load(RESULTS, keys.iter().map(Vec::as_slice))?;
                let stored = |slot| Some((RowKind::Tombstone, store.key(slot), store.get(slot)?));
                changes(root, slots.into_iter().filter_map(stored))?
            }
            false => Batch::default(),
        };
        for slot in store.load(self.space, keys.iter().map(Vec::as_slice))? {
            store.delete(slot);
        }
        (self.space, self.from) = match (keys.pop(), self.space.0.checked_add(1)) {
            (Some(last), _) => (self.space, last),
            (None, Some(next)) => (Space(next), Vec::new()),
            (None, None) => {
                let done = self.done(store)?;
                store.set(done, &[]);
                return Ok((output, None));
            }
        };
        Ok((output, Some(self)))
    }
}

/// The key that says that the reset of this number has been done.
pub(super) fn done_key(number: u32) -> Vec<u8> {
    format!("reset {number}").into()
}

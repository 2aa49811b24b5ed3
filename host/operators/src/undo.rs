//! Changes to a store that may have to be taken back, because a function has yet to accept them.

use wasmill_state::{Slot, Store};
use wasmill_types::row::Packed;

#[derive(Default)]
pub(crate) struct Undo {
    /// Each slot that was changed, and whether it had a value.
    changed: Vec<(Slot, bool)>,
    values: Packed,
}

impl Undo {
    /// Gives the slot this value, or deletes it.
    pub(crate) fn set(&mut self, store: &mut Store, slot: Slot, value: Option<&[u8]>) {
        let old = store.get(slot);
        self.changed.push((slot, old.is_some()));
        self.values.push(old.unwrap_or_default());
        store.put(slot, value);
    }

    pub(crate) fn take_back(self, store: &mut Store) {
        for (at, &(slot, had_value)) in self.changed.iter().enumerate().rev() {
            store.put(slot, had_value.then(|| self.values.get(at)));
        }
    }
}

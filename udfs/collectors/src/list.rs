//! A list from which a value can be taken out in constant time.
//!
//! A table's every update takes a row out of its group, so a search of the list would make a batch
//! cost the square of the group's size. Only the values are saved, and the first removal of a batch
//! indexes them again.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use wasmill_sdk::State;

pub(crate) struct List<T> {
    /// A value that is taken out leaves a gap.
    places: Vec<Option<T>>,
    gaps: usize,
    /// For each distinct value among the indexed places, its hash and its last place.
    last: HashTable<(u64, usize)>,
    /// For each indexed place, the one before it that has an equal value.
    earlier: Vec<Option<usize>>,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { places: Vec::new(), gaps: 0, last: HashTable::new(), earlier: Vec::new() }
    }
}

impl<T> List<T> {
    pub(crate) fn len(&self) -> usize {
        self.places.len() - self.gaps
    }

    pub(crate) fn push(&mut self, value: T) {
        self.places.push(Some(value));
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.places.iter().flatten()
    }

    pub(crate) fn into_values(self) -> impl Iterator<Item = T> {
        self.places.into_iter().flatten()
    }
}

impl<T: Eq + Hash> List<T> {
    /// Takes out the last value that equals this one, if any does.
    pub(crate) fn remove_last(&mut self, value: &T) {
        self.index();
        let hash = hash_of(value);
        let is_it =
            |&(other, at): &(u64, usize)| other == hash && self.places[at].as_ref() == Some(value);
        let Ok(mut entry) = self.last.find_entry(hash, is_it) else { return };
        let at = entry.get().1;
        match self.earlier[at] {
            Some(earlier) => entry.get_mut().1 = earlier,
            None => _ = entry.remove(),
        }
        self.places[at] = None;
        self.gaps += 1;
        if self.gaps > 4 * self.len() {
            self.close_gaps();
        }
    }

    /// Indexes the places that have been added since it last did.
    fn index(&mut self) {
        let Self { places, last, earlier, .. } = self;
        last.reserve(places.len() - earlier.len(), |&(hash, _)| hash);
        for (at, value) in places.iter().enumerate().skip(earlier.len()) {
            let hash = hash_of(value.as_ref().expect("only an indexed place can be a gap"));
            let is_it = |&(other, at): &(u64, usize)| other == hash && places[at] == *value;
            earlier.push(match last.entry(hash, is_it, |&(hash, _)| hash) {
                Entry::Occupied(mut entry) => Some(std::mem::replace(&mut entry.get_mut().1, at)),
                Entry::Vacant(entry) => {
                    entry.insert((hash, at));
                    None
                }
            });
        }
    }

    fn close_gaps(&mut self) {
        self.places.retain(Option::is_some);
        self.gaps = 0;
        self.last = HashTable::new();
        self.earlier.clear();
    }
}

fn hash_of<T: Hash>(value: &T) -> u64 {
    FixedState::default().hash_one(value)
}

/// It is saved as a `Vec` of its values would be.
impl<T: State> State for List<T> {
    const LAYOUT: wasmill_sdk::runtime::Text = Vec::<T>::LAYOUT;

    fn save(&self, out: &mut Vec<u8>) {
        self.len().save(out);
        self.iter().for_each(|value| value.save(out));
    }

    fn load(bytes: &mut &[u8]) -> Option<Self> {
        let places = (0..usize::load(bytes)?).map(|_| T::load(bytes).map(Some));
        Some(Self { places: places.collect::<Option<_>>()?, ..Self::default() })
    }
}

#[test]
fn it_behaves_as_a_vector_that_is_searched_from_its_end() {
    let (mut list, mut model) = (List::default(), Vec::new());
    for step in 0..20_000_u64 {
        let draw = hash_of(&step);
        let value = (draw % 23) as u8;
        // It grows and drains by turns.
        if draw >> 32 & 7 < [6, 1][step as usize / 500 % 2] {
            list.push(value);
            model.push(value);
        } else {
            list.remove_last(&value);
            model.iter().rposition(|&other| other == value).map(|at| model.remove(at));
        }
        if step % 1300 == 0 {
            let (mut saved, mut expected) = (Vec::new(), Vec::new());
            list.save(&mut saved);
            model.save(&mut expected);
            assert_eq!(saved, expected);
            list = List::load(&mut &saved[..]).unwrap();
        }
        assert!(list.iter().eq(&model), "at step {step}");
    }
}

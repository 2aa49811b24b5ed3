//! The clock and the random bits of the row that is being run, for code that is passed neither.

#![expect(
    unsafe_code,
    reason = "the batch is reached from callbacks that have no way to borrow it"
)]

use std::cell::{Cell, RefCell};
use std::hash::{DefaultHasher, Hasher};
use std::ptr;

use super::exports::current_row;
use super::{Batch, Row};
use crate::Timestamp;

thread_local! {
    /// The batch that is being run, or null.
    static BATCH: Cell<*const Batch<'static>> = const { Cell::new(ptr::null()) };
    /// The row that last drew random bits, and the generator that it has.
    static GENERATOR: RefCell<Option<(usize, DefaultHasher)>> = const { RefCell::new(None) };
}

/// Has `run` go through the rows of `batch`.
#[inline(always)]
pub(super) fn within(batch: &Batch, run: impl FnOnce()) {
    BATCH.set(ptr::from_ref(batch).cast());
    GENERATOR.set(None);
    run();
    BATCH.set(ptr::null());
}

fn with_batch<T>(read: impl FnOnce(&Batch) -> T) -> Option<T> {
    // SAFETY: it is null unless `within` is borrowing the batch. A panic there ends the instance.
    unsafe { BATCH.get().as_ref() }.map(read)
}

/// Seeds the generators that crates keep for each thread, so that a row's numbers follow from that row
/// alone. They give no sign of being used, so this comes before every row.
#[cfg(any(feature = "fastrand", feature = "rand-09", feature = "rand-010"))]
pub(super) fn reseed_crates(row: usize) {
    let Some(seed) = with_batch(|batch| batch.seed(row)) else { return };
    // Each crate gets other bits than the rest, and than the row's own calls of `random`.
    let draw_for = |name: &str| {
        let mut generator = seed.clone();
        generator.write(name.as_bytes());
        GENERATOR.set(Some((row, generator)));
    };
    #[cfg(feature = "fastrand")]
    {
        draw_for("fastrand");
        fastrand::seed(random());
    }
    // The first call of `rng` draws bits too, so it goes before `draw_for`.
    #[cfg(feature = "rand-09")]
    {
        let mut generator = rand_09::rng();
        draw_for("rand 0.9");
        generator.reseed().expect("the SDK's backend never fails");
    }
    #[cfg(feature = "rand-010")]
    {
        let mut generator = rand_010::rng();
        draw_for("rand 0.10");
        generator.reseed().expect("the SDK's backend never fails");
    }
    GENERATOR.set(Some((row, seed)));
}

/// The host's time, if the function is volatile. It is the same for all the rows of a batch.
pub fn now() -> Option<Timestamp> {
    with_batch(|batch| batch.now(Row::new(0))).filter(|now| now.0 != 0)
}

/// The next random bits of this row. They are not fit for secrets.
///
/// They follow from the row's arguments, so a replay gives the same. In a function that is volatile, or
/// whose arguments are all constants, they follow from a fresh seed of the host's.
pub fn random() -> u64 {
    let row = current_row();
    GENERATOR.with_borrow_mut(|generator| {
        generator.take_if(|(drawn_by, _)| *drawn_by != row);
        let seeded = || (row, with_batch(|batch| batch.seed(row)).unwrap_or_default());
        let (_, generator) = generator.get_or_insert_with(seeded);
        generator.write_u8(0);
        generator.finish()
    })
}

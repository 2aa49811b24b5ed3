//! The built-in aggregates that keep some or all of a group's values.

mod by_offset;
mod collect;
mod list;
mod tally;
mod top;

/// The number of values that a call asks to keep.
fn wanted(count: i32) -> Result<usize, &'static str> {
    let count = usize::try_from(count).ok().filter(|&count| count > 0);
    count.ok_or("the number of values to keep must be at least 1")
}

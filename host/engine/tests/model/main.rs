//! Holds windows, joins and retractions against simple models.
//!
//! Each seed draws its own records, with times out of order, and its own batch sizes, restarts,
//! memory budget and merging of updates. None of those may show in a result.

mod chains;
mod dataflows;
mod derived_rows;
mod expiry;
mod frames;
mod joins;
mod retractions;
mod rig;
mod survival;
mod versions;
mod windows;

//! Process functions that raise alerts. Each forgets a key once it has nothing left to watch for.

mod alert_once;
mod sequence;
mod silence;
#[path = "../../math/src/sphere.rs"]
mod sphere;
mod travel;

use wasmill_sdk::Timestamp;

/// The time that is this many `seconds` after `time`.
fn later(time: Timestamp, seconds: i64) -> Result<Timestamp, &'static str> {
    let millis = u64::try_from(seconds).map_err(|_| "seconds cannot be negative")?;
    Ok(Timestamp(time.0.saturating_add_unsigned(millis.saturating_mul(1000))))
}

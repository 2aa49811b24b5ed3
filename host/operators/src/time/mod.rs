//! Event time as the operators see it: in each partition, and as the watermarks that a task gives.

mod header;
mod partition;
mod ticks;
mod timers;
mod watermarks;

pub use self::header::{FUTURE_HEADER, FutureRow};
pub(crate) use self::partition::Evidence;
pub use self::partition::{PartitionTime, WallClock};
pub use self::ticks::Tick;
pub(crate) use self::ticks::clocks;
pub(crate) use self::timers::{PartitionTimers, decode_partition};
pub use self::watermarks::Watermarks;

//! The commands of a function's author.

mod build;
mod cargo;
mod compile;
mod dependencies;
mod imports;
mod inspect;
mod new;
mod vendor;

pub use self::build::Build;
pub use self::inspect::{Inspect, read_module, refusal};
pub use self::new::New;

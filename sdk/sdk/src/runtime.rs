//! What the macros' code calls, and the exports through which the host drives it.

mod aggregate;
#[cfg(any(target_arch = "wasm32", test))]
mod allocator;
mod arguments;
mod exports;
pub(crate) mod host;
mod log;
#[cfg(target_arch = "wasm32")]
mod platform;
mod process;
mod saved;
mod scalar;

pub use self::aggregate::{Action, Groups, Outcome, aggregate};
pub use self::arguments::{Argument, Batch, Prepared, Row, Site};
pub use self::exports::bind;
pub use self::log::log;
pub use self::process::{Key, Turn, process};
pub use self::saved::{Earlier, Migration};
pub use self::scalar::scalar;
pub use crate::column::Column;
pub use crate::convert::write_items;
pub use crate::output::Output;
pub use crate::spelling::{agrees, is_settled};
pub use crate::state::{load_serde, save_serde};
pub use crate::text::Text;

use wasmill_abi::wire::put;

/// Why a row has no result.
#[derive(Debug)]
pub enum Fault {
    /// A plain parameter was given NULL, which is no error.
    Skipped,
    /// The function failed.
    Failed(String),
}

impl From<String> for Fault {
    fn from(cause: String) -> Self {
        Self::Failed(cause)
    }
}

/// One overload, bound to a place in a query.
pub trait Kernel {
    /// Gets ready for a batch, on fuel that no row pays for.
    fn load(&mut self, _batch: &Batch) -> Result<(), String> {
        Ok(())
    }

    /// Goes through the rows.
    fn run(&mut self, batch: &Batch, results: &mut Results);

    /// Appends the reply.
    fn reply(&mut self, results: &Results, message: &mut Vec<u8>) {
        results.put(message);
    }
}

/// A batch's results, and the errors of the rows that have none.
#[derive(Debug)]
pub struct Results {
    output: Output,
    errors: Vec<(usize, String)>,
}

impl Results {
    /// Makes the row's result NULL.
    #[cold]
    fn fail(&mut self, row: usize, fault: Fault) {
        if let Fault::Failed(cause) = fault {
            self.output.abandon_row();
            self.errors.push((row, cause));
        }
        self.output.push_null();
    }

    fn put(&self, message: &mut Vec<u8>) {
        put_errors(&self.errors, message);
        self.output.put(message);
    }
}

fn put_errors(errors: &[(usize, String)], message: &mut Vec<u8>) {
    let rows: Vec<_> = errors.iter().map(|&(row, _)| (row as u32).to_le_bytes()).collect();
    put(rows.as_flattened(), message);
    errors.iter().for_each(|(_, cause)| put(cause.as_bytes(), message));
}

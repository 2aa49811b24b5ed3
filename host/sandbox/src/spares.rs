//! Instances of built-in functions whose queries have ended, kept for the next query that makes the
//! same call. Making one takes longer than all the rest of a pull query.
//!
//! A user's module is never kept, as it could carry one query's rows into another.

use std::collections::VecDeque;

use parking_lot::Mutex;
use wasmill_types::function::{Call, Digest};

use crate::guest::Guest;
use crate::request::Request;

const MOST_SPARES: usize = 32;

/// An instance whose memory has grown by more is better freed.
const MOST_GROWTH: usize = 1 << 20;

/// Beside a request that burns more, making an instance is nothing.
const MOST_FUEL: u64 = 2_000_000;

/// All that an instance is bound to.
#[derive(PartialEq, Eq)]
pub(crate) struct Purpose {
    module: Digest,
    export: String,
    binding: Vec<u8>,
}

impl Purpose {
    pub fn new(call: &Call, binding: &Request) -> Self {
        let mut bytes = vec![0; binding.len()];
        binding.write(&mut bytes);
        Self {
            module: call.function.module,
            export: call.overload().export.clone(),
            binding: bytes,
        }
    }
}

/// The most recently used come first.
#[derive(Default)]
pub(crate) struct Spares(Mutex<VecDeque<(Purpose, Guest)>>);

impl Spares {
    pub fn has(&self, purpose: &Purpose) -> bool {
        self.0.lock().iter().any(|(other, _)| other == purpose)
    }

    pub fn take(&self, purpose: &Purpose) -> Option<Guest> {
        let mut spares = self.0.lock();
        let at = spares.iter().position(|(other, _)| other == purpose)?;
        spares.remove(at).map(|(_, guest)| guest)
    }

    pub fn keep(&self, purpose: Purpose, guest: Guest) {
        if guest.growth() <= MOST_GROWTH && guest.most_fuel <= MOST_FUEL {
            let mut spares = self.0.lock();
            spares.push_front((purpose, guest));
            let oldest = spares.remove(MOST_SPARES);
            // Freeing an instance is slow too, so nobody waits for it.
            drop(spares);
            drop(oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::sync::Arc;

    use wasmill_types::function::{Argument, Function};
    use wasmill_types::{SqlType, Value};

    use super::*;
    use crate::Sandbox;

    #[test]
    fn only_the_same_call_of_a_built_in_function_gets_an_earlier_instance() {
        let sandbox = Sandbox::new(None).unwrap();
        let round = &sandbox.builtins()["ROUND"];
        let starts_anew = |function: &Arc<Function>, places: usize| {
            let number = Argument { ty: Some(SqlType::Double), constant: None };
            let places =
                Argument { ty: Some(SqlType::Int), constant: Some(Value::Int(places as i32)) };
            let call = function.resolve(&[number, places], &BTreeMap::new()).unwrap();
            let fuel = || sandbox.usage(function)[0].1.fuel;
            let (before, has_spare) = (fuel(), sandbox.has_spare(&call));
            drop(sandbox.scalar(&call).unwrap());
            assert_eq!(fuel() == before, has_spare);
            !has_spare
        };
        assert_eq!([0, 0, 1, 0].map(|n| starts_anew(round, n)), [true, false, true, false]);
        let uploaded = Arc::new(Function::clone(round));
        assert_eq!([0, 0].map(|n| starts_anew(&uploaded, n)), [true, true]);

        assert!((2..2 + MOST_SPARES).all(|n| starts_anew(round, n)));
        assert_eq!([2, 0].map(|n| starts_anew(round, n)), [false, true]);
    }
}

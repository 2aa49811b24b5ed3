//! Instances of built-in functions whose queries have ended, kept for the next query that makes the
//! same call. Making one takes longer than all the rest of a pull query.
//!
//! A user's module is never pooled, as it could carry one query's rows into another.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use wasmill_types::function::{Call, Digest};

use crate::guest::Guest;
use crate::memory::{InstanceMemory, Need, Slot};
use crate::request::Request;

const MOST_POOLED: usize = 32;

/// An instance that holds more is better freed.
const MOST_BYTES: usize = 1 << 20;

/// Beside a request that burns more, making an instance is nothing.
const MOST_FUEL: u64 = 2_000_000;

/// All that an instance is bound to.
#[derive(PartialEq, Eq)]
pub(crate) struct PoolKey {
    module: Digest,
    export: String,
    binding: Vec<u8>,
}

impl PoolKey {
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

pub(crate) struct Pool {
    memory: Arc<InstanceMemory>,
    /// The most recently used come first.
    slots: Mutex<VecDeque<(PoolKey, Slot)>>,
}

impl Pool {
    pub fn new(memory: Arc<InstanceMemory>) -> Self {
        Self { memory, slots: Mutex::default() }
    }

    pub fn has(&self, key: &PoolKey) -> bool {
        let slots = self.slots.lock();
        slots.iter().find(|(other, _)| other == key).is_some_and(|(_, slot)| slot.is_filled())
    }

    pub fn take(&self, key: &PoolKey) -> Option<Box<Guest>> {
        let mut slots = self.slots.lock();
        let at = slots.iter().position(|(other, _)| other == key)?;
        slots.remove(at)?.1.take()
    }

    pub fn keep(&self, key: PoolKey, guest: Box<Guest>) {
        if guest.size() <= MOST_BYTES && guest.most_fuel <= MOST_FUEL {
            let mut slot = self.memory.slot(Need::Optional);
            slot.park(guest);
            let mut slots = self.slots.lock();
            slots.push_front((key, slot));
            let oldest = slots.remove(MOST_POOLED);
            // Freeing an instance is slow too, so nobody waits for it.
            drop(slots);
            drop(oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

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
            let is_pooled = sandbox.has_pooled(&call);
            let _instance = sandbox.scalar(&call).unwrap();
            assert!(!sandbox.has_pooled(&call));
            assert_eq!(sandbox.usage(function)[0].1.fuel, 0);
            !is_pooled
        };
        assert_eq!([0, 0, 1, 0].map(|n| starts_anew(round, n)), [true, false, true, false]);
        let uploaded = Arc::new(Function::clone(round));
        assert_eq!([0, 0].map(|n| starts_anew(&uploaded, n)), [true, true]);

        assert!((2..2 + MOST_POOLED).all(|n| starts_anew(round, n)));
        assert_eq!([2, 0].map(|n| starts_anew(round, n)), [false, true]);
    }
}

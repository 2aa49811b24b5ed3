//! Counts the memory that instances hold, and keeps it within their share of the budget.
//!
//! An instance's memory never shrinks, so one large batch would cost its query that much for good.
//! But no result depends on an earlier request. Between requests an instance is therefore *parked*
//! here, where it can be evicted, and its runner then starts a fresh one.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};

use parking_lot::Mutex;

use crate::Error;
use crate::guest::{FRESH_BYTES, Guest};
use crate::usage::Charge;

/// Even the smallest budget has room for a few hundred calls.
const LEAST_LIMIT: usize = 32 << 20;

/// The part of a server's memory budget that instances may hold.
#[derive(Clone, Debug)]
pub struct InstanceBudget {
    /// How many bytes that is. Less than 32 MiB counts as 32 MiB.
    pub limit: usize,
    /// Where the sandbox keeps the number of bytes that they hold.
    pub used: Arc<AtomicUsize>,
}

impl Default for InstanceBudget {
    fn default() -> Self {
        Self { limit: usize::MAX, used: Arc::default() }
    }
}

/// Whether a query can do without an instance.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Required,
    Optional,
}

/// The memory of all the instances of a sandbox.
pub(crate) struct InstanceMemory {
    limit: usize,
    used: Arc<AtomicUsize>,
    /// How many required slots there are.
    required: AtomicUsize,
    parked: Mutex<Parked>,
    first_eviction: Once,
}

#[derive(Default)]
struct Parked {
    /// By their tickets, so the least recently used come first.
    guests: BTreeMap<u64, Box<Guest>>,
    bytes: usize,
    next_ticket: u64,
}

impl InstanceMemory {
    pub fn new(InstanceBudget { limit, used }: InstanceBudget) -> Arc<Self> {
        let (required, parked) = Default::default();
        let limit = limit.max(LEAST_LIMIT);
        Arc::new(Self { limit, used, required, parked, first_eviction: Once::new() })
    }

    /// Fails unless fresh instances for `calls` more calls fit beside those that queries require.
    /// Growth, pooled instances and optional ones don't count, as eviction takes them back.
    pub fn admit(&self, calls: usize) -> Result<(), Error> {
        let (running, most) = (self.required.load(Relaxed), self.limit / FRESH_BYTES);
        if calls == 0 || running + calls <= most {
            Ok(())
        } else {
            Err(Error::OverBudget { calls, running, most })
        }
    }

    /// Whether an optional instance of this size would leave half of the limit free.
    pub fn has_room_for_optional(&self, bytes: usize) -> bool {
        self.used.load(Relaxed) + bytes <= self.limit / 2
    }

    /// An empty slot.
    pub fn slot(self: &Arc<Self>, need: Need) -> Slot {
        self.required.fetch_add(usize::from(need == Need::Required), Relaxed);
        Slot { memory: self.clone(), need, ticket: None }
    }

    /// The count for a new instance.
    pub fn charge(&self) -> Charge {
        Charge::new(self.used.clone())
    }

    fn park(&self, guest: Box<Guest>) -> u64 {
        let mut parked = self.parked.lock();
        let ticket = parked.insert(guest);
        let evicted = parked.evict(self.limit);
        // Freeing an instance is slow, so nobody waits for it.
        drop(parked);
        if !evicted.is_empty() {
            self.first_eviction.call_once(|| {
                tracing::info!(
                    "function instances have filled their {} MiB, so large ones are now freed \
                     between batches; a higher wasmill.memory.bytes saves starting them again",
                    self.limit >> 20
                );
            });
        }
        ticket
    }
}

impl Parked {
    fn insert(&mut self, guest: Box<Guest>) -> u64 {
        self.next_ticket += 1;
        self.bytes += guest.evictable_size();
        self.guests.insert(self.next_ticket, guest);
        self.next_ticket
    }

    fn remove(&mut self, ticket: u64) -> Option<Box<Guest>> {
        self.guests.remove(&ticket).inspect(|guest| self.bytes -= guest.evictable_size())
    }

    /// Takes out instances with more than an equal part of `limit`, the least recently used first,
    /// until the rest fit.
    ///
    /// The largest is left out of the sum and stays. A function whose own `MEMORY` is beyond the
    /// limit would otherwise start again for every batch.
    fn evict(&mut self, limit: usize) -> Vec<Guest> {
        if self.bytes <= limit {
            return Vec::new();
        }
        let sizes = || self.guests.iter().map(|(&ticket, guest)| (guest.evictable_size(), ticket));
        let (largest_bytes, largest) = sizes().max().unwrap_or_default();
        let mut excess = (self.bytes - largest_bytes).saturating_sub(limit);
        let (equal_part, mut tickets) = (limit / self.guests.len(), Vec::new());
        for (bytes, ticket) in sizes().filter(|&(_, ticket)| ticket != largest) {
            if excess > 0 && bytes > equal_part {
                excess = excess.saturating_sub(bytes);
                tickets.push(ticket);
            }
        }
        tickets.into_iter().filter_map(|ticket| self.remove(ticket)).map(|guest| *guest).collect()
    }
}

/// Where one instance is kept between requests, unless it is evicted.
pub(crate) struct Slot {
    memory: Arc<InstanceMemory>,
    need: Need,
    ticket: Option<u64>,
}

impl Slot {
    /// Parks `guest` in this slot, which must be empty.
    pub fn park(&mut self, guest: Box<Guest>) {
        self.ticket = Some(self.memory.park(guest));
    }

    pub fn take(&mut self) -> Option<Box<Guest>> {
        self.memory.parked.lock().remove(self.ticket.take()?)
    }

    pub fn is_filled(&self) -> bool {
        self.ticket.is_some_and(|ticket| self.memory.parked.lock().guests.contains_key(&ticket))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.take();
        self.memory.required.fetch_sub(usize::from(self.need == Need::Required), Relaxed);
    }
}

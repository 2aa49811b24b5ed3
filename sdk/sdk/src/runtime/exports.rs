//! The functions that every module exports, and the state of its instance.

#![expect(unsafe_code, reason = "exports have fixed names, and the host writes their messages")]
#![cfg_attr(not(target_arch = "wasm32"), expect(dead_code, reason = "only the host calls them"))]

use std::cell::RefCell;
use std::panic;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use wasmill_abi::wire::Message;

use super::{Batch, Kernel, Output, Results, Site, host};

pub(super) const NO_CLOCK: &str =
    "a function has no clock: pass it ROWTIME, take `#[now] now: Timestamp`";

/// What the host reads after a trap: the current row, and the address and length of a panic's text.
/// They are atomic so that the compiler never puts off a store until a loop has ended.
static STATUS: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];

thread_local! {
    /// The request, and later its reply.
    static MESSAGE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static BOUND: RefCell<Option<Bound>> = const { RefCell::new(None) };
}

struct Bound {
    site: Site,
    kernel: Box<dyn Kernel>,
    results: Results,
}

#[inline(always)]
pub(super) fn enter_row(row: usize) {
    STATUS[0].store(row, Relaxed);
    #[cfg(any(feature = "fastrand", feature = "rand-09", feature = "rand-010"))]
    host::reseed_crates(row);
}

pub(super) fn current_row() -> usize {
    STATUS[0].load(Relaxed)
}

/// Binds the instance to the overload that `build` makes. Each overload's export calls it.
pub fn bind(build: fn(&Site) -> Result<Box<dyn Kernel>, String>) -> u64 {
    panic::set_hook(Box::new(|panic| {
        let place =
            panic.location().map_or(String::new(), |at| format!("{}:{}", at.file(), at.line()));
        let message = match panic.payload_as_str().unwrap_or("no message") {
            "time not implemented on this platform" => NO_CLOCK,
            message => message,
        };
        let text = format!("{place}: {message}").leak();
        STATUS[1].store(text.as_ptr().addr(), Relaxed);
        STATUS[2].store(text.len(), Relaxed);
    }));
    // An instance is bound once, and needs its constants for as long as it lives.
    let site = Site::new(Message(MESSAGE.take().leak()));
    refusal(build(&site).map(|kernel| {
        let results = Results { output: Output::new(site.output), errors: Vec::new() };
        BOUND.set(Some(Bound { site, kernel, results }));
    }))
}

#[cfg_attr(target_arch = "wasm32", unsafe(no_mangle))]
extern "C" fn wasmill_status() -> usize {
    STATUS.as_ptr().expose_provenance()
}

#[cfg_attr(target_arch = "wasm32", unsafe(no_mangle))]
extern "C" fn wasmill_reserve(len: usize) -> usize {
    MESSAGE.with_borrow_mut(|message| {
        message.clear();
        message.reserve_exact(len);
        // Zeroing would cost as much as the copy that follows.
        // SAFETY: there is room, and the host fills all of it before it makes another call.
        unsafe { message.set_len(len) };
        message.as_mut_ptr().expose_provenance()
    })
}

#[cfg_attr(target_arch = "wasm32", unsafe(no_mangle))]
extern "C" fn wasmill_load() -> u64 {
    enter_row(0);
    with_instance(|Bound { site, kernel, .. }, message| {
        refusal(kernel.load(&Batch::new(site, Message(message))))
    })
}

#[cfg_attr(target_arch = "wasm32", unsafe(no_mangle))]
extern "C" fn wasmill_run() {
    with_instance(|Bound { site, kernel, results }, message| {
        let batch = Batch::new(site, Message(message));
        host::within(&batch, || kernel.run(&batch, results));
    });
}

#[cfg_attr(target_arch = "wasm32", unsafe(no_mangle))]
extern "C" fn wasmill_reply() -> u64 {
    with_instance(|Bound { kernel, results, .. }, message| {
        message.clear();
        kernel.reply(results, message);
        results.output.clear();
        results.errors.clear();
        span(message)
    })
}

fn with_instance<R>(work: impl FnOnce(&mut Bound, &mut Vec<u8>) -> R) -> R {
    BOUND.with_borrow_mut(|bound| {
        let bound = bound.as_mut().expect("the host binds an instance first");
        MESSAGE.with_borrow_mut(|message| work(bound, message))
    })
}

/// Zero, or the span of the reason. The host drops an instance that refuses.
fn refusal(outcome: Result<(), String>) -> u64 {
    outcome.map_or_else(|cause| span(cause.leak().as_bytes()), |()| 0)
}

fn span(bytes: &[u8]) -> u64 {
    (bytes.as_ptr().expose_provenance() as u64) << 32 | bytes.len() as u64
}

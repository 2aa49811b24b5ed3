//! The clock that `Date` reads, which only a volatile function has.

use std::cell::Cell;

thread_local! {
    static IS_MISSED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a clock has been asked for in vain since this was last called.
pub fn take_missed() -> bool {
    IS_MISSED.take()
}

/// The microseconds since 1970. QuickJS has no way to fail here.
#[cfg(target_arch = "wasm32")]
#[expect(unsafe_code, reason = "QuickJS finds it by its name")]
#[unsafe(no_mangle)]
extern "C" fn __rquickjs_host_now_us() -> f64 {
    let now = wasmill_sdk::now();
    IS_MISSED.set(now.is_none());
    now.map_or(0.0, |now| now.0 as f64 * 1000.0)
}

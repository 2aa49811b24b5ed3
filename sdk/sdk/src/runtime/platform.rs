//! What other crates expect of the platform that they run on.
//!
//! `getrandom` looks for a backend when it is linked. Crates that expect a browser have imports, which
//! `wasmill build` turns into calls of the exports here.

#![expect(unsafe_code, reason = "these functions are found by their names")]

use super::exports::NO_CLOCK;

/// What `Date.now()` gives.
#[unsafe(no_mangle)]
extern "C" fn wasmill_date_now() -> f64 {
    crate::now().unwrap_or_else(|| panic!("{NO_CLOCK}, or mark the function `volatile`")).0 as f64
}

/// Stands in for anything else that a browser has.
#[unsafe(no_mangle)]
extern "C" fn wasmill_no_browser() {
    let crates = option_env!("WASMILL_BROWSER_CRATES").unwrap_or("a crate");
    panic!(
        "{crates} called a browser's JavaScript, and a function has no browser; turn off the \
         feature that does so, which is often named `js`"
    );
}

#[cfg(feature = "getrandom")]
mod entropy {
    fn fill(bytes: &mut [u8]) -> Result<(), getrandom_02::Error> {
        for part in bytes.chunks_mut(size_of::<u64>()) {
            part.copy_from_slice(&crate::random().to_le_bytes()[..part.len()]);
        }
        Ok(())
    }

    getrandom_02::register_custom_getrandom!(fill);

    /// The backend of `getrandom` 0.3 and 0.4.
    #[unsafe(no_mangle)]
    unsafe fn __getrandom_v03_custom(bytes: *mut u8, len: usize) -> Result<(), getrandom::Error> {
        // SAFETY: the caller owns these bytes, and they are initialized before they are borrowed.
        let bytes = unsafe {
            bytes.write_bytes(0, len);
            std::slice::from_raw_parts_mut(bytes, len)
        };
        fill(bytes).map_err(|_| getrandom::Error::UNEXPECTED)
    }
}

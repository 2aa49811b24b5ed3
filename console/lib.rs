//! The web console, as `build.rs` has bundled it from the TypeScript in `src/`.

/// The name and content of each file.
pub static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

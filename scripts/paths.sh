# shellcheck shell=bash disable=SC2034
# Where the scripts keep what they install, and which parts of the toolchain come from conda-forge.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/wasmill
guest_target=wasm32-unknown-unknown

has() {
  command -v "$1" >/dev/null
}

die() {
  echo "error: $*" >&2
  exit 1
}

host_target() {
  rustc -vV | sed -n 's/^host: //p'
}

# The variable that has the compiler's flags for the host, and not for WebAssembly.
host_flags_variable() {
  echo "CARGO_TARGET_$(host_target | tr 'a-z.-' 'A-Z__')_RUSTFLAGS"
}

# Compiling RocksDB takes a quarter of an hour, and conda-forge has the same version ready.
uses_conda_rocksdb() {
  has micromamba
}

has_guest_target() {
  has rustc && [[ -d $(rustc --print sysroot)/lib/rustlib/$guest_target ]]
}

# Not every Rust comes from rustup, or can reach rustup's servers.
uses_conda_guest_rust() {
  has micromamba && ! has_guest_target
}

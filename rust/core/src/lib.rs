//! toolwire's rules, with no I/O and no Python.
//!
//! The modules are layers, listed here from the bottom up. Each imports only from those before it, which
//! `tests/test_layers.py` checks. `ids` stands apart, on `json` alone.

#![forbid(unsafe_code)]

mod maps;

pub mod json;

pub mod fault;

pub mod limits;

pub mod framing;

pub mod model;

pub mod calls;

pub mod turn;

pub mod reply;

mod fast_path;

pub mod wires;

mod stream;

pub mod assembler;

pub mod relay;

pub mod ids;

#[cfg(not(fuzzing))]
type Hashing = foldhash::fast::RandomState;
/// Random hashing would change a fuzzer's coverage from run to run.
#[cfg(fuzzing)]
type Hashing = foldhash::fast::FixedState;

type Map<K, V> = std::collections::HashMap<K, V, Hashing>;
type Set<T> = std::collections::HashSet<T, Hashing>;
type OrderedMap<K, V> = indexmap::IndexMap<K, V, Hashing>;

/// Empties a buffer that is reused from chunk to chunk, and lets it go if it has grown, so that idle streams stay small.
#[inline]
fn recycle<T>(buffer: &mut Vec<T>) {
    buffer.clear();
    if buffer.capacity() * size_of::<T>() > 512 {
        *buffer = Vec::new();
    }
}

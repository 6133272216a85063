//! toolwire's rules, with no I/O and no Python. `python/toolwire/pure` is this crate's twin, file for file.

pub mod assembler;
pub mod calls;
pub mod event;
pub mod ids;
pub mod json;
pub mod limits;
pub mod relay;
pub mod reply;
mod shortcut;
pub mod sse;
mod stream;
mod turn;
pub mod wires;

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

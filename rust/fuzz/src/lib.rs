//! What the fuzz targets share. An input is plain bytes or text, so a finding can be read and replayed.

mod client;
mod drive;
pub mod eventstream;
mod mutate;
pub mod stream;

pub use client::json::with_stand_ins;
pub use mutate::mutate;
use serde_json::value::RawValue;
use toolwire_core::limits::Limits;

/// A fuzz target whose inputs are mostly JSON, and are changed by [`mutate`].
#[macro_export]
macro_rules! json_target {
    (|$input:ident| $check:expr) => {
        libfuzzer_sys::fuzz_target!(|$input: &[u8]| { $check });
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
            $crate::mutate(data, size, max_size, seed)
        });
    };
}

/// Limits that an input of this length may well pass.
pub fn tight_limits(length: usize) -> Limits {
    let mut rng = fastrand::Rng::with_seed(length as u64);
    Limits {
        frame_bytes: rng.usize(..800),
        buffered_bytes: rng.usize(..400),
        calls: rng.usize(..4),
        depth: rng.usize(4..12),
    }
}

/// `body` in pieces of a few bytes, or of a few frames.
pub fn chunks(mut body: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rng = fastrand::Rng::with_seed(body.len() as u64);
    let longest = [1, 7, 60, 500][rng.usize(..4)];
    std::iter::from_fn(move || body.split_off(..rng.usize(1..=longest).min(body.len().max(1))))
}

/// Whether serde_json takes this as JSON. Read raw, it allows lone surrogates and huge numbers, as the grammar does.
pub fn is_json(text: &str) -> bool {
    serde_json::from_str::<&RawValue>(text).is_ok()
}

#![no_main]

use toolwire_core::wires::Wire;

libfuzzer_sys::fuzz_target!(|body: &[u8]| toolwire_fuzz::stream::check(Wire::Responses, body));
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    toolwire_fuzz::mutate(data, size, max_size, seed)
});

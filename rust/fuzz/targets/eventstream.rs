//! The binary framing itself: lengths, headers and base64. An input is read as it is, and with its checksums made right.
#![no_main]

use toolwire_fuzz::{eventstream, stream};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for wire in ["converse", "anthropic"] {
        stream::check(wire, body);
        stream::check(wire, &eventstream::with_right_checksums(body));
    }
});

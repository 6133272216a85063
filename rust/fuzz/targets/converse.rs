//! Converse. An input is the stream's events as SSE text, or a whole reply.
#![no_main]

use toolwire_fuzz::{eventstream, stream};

toolwire_fuzz::json_target!(|text| match text.first() {
    Some(b'{') => stream::check("converse", text),
    _ => stream::check("converse", &eventstream::converse_stream(text)),
});

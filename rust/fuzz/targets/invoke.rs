//! Anthropic in Bedrock's binary framing. An input is the stream's events as SSE text.
#![no_main]

use toolwire_fuzz::{eventstream, stream};

toolwire_fuzz::json_target!(|text| stream::check("anthropic", &eventstream::invoke_stream(text)));

//! Bytes in, events out.

use crate::limits::Limits;
use crate::reply::{Options, Reply};
use crate::stream::Stream;
use crate::wires::Wire;

/// Events gather in `reply().events` until `clear_events`.
pub struct Assembler {
    stream: Stream,
}

impl Assembler {
    pub fn new(wire: Wire, options: Options, limits: Limits) -> Self {
        Self { stream: Stream::new(wire, options, limits) }
    }

    /// Parses every frame. The result must be the same, which the fuzzers check.
    pub fn without_fast_path(mut self) -> Self {
        self.stream.disable_fast_path();
        self
    }

    pub fn wire(&self) -> Wire {
        self.stream.wire
    }

    #[inline]
    pub fn feed(&mut self, chunk: &[u8]) {
        self.stream.feed(chunk, &mut ());
    }

    pub fn feed_payload(&mut self, payload: &[u8]) {
        self.stream.feed_payload(payload, &mut ());
    }

    pub fn close(&mut self) {
        self.stream.close(&mut ());
    }

    #[inline]
    pub fn reply(&self) -> &Reply {
        &self.stream.reply
    }

    #[inline]
    pub fn clear_events(&mut self) {
        self.stream.reply.events.clear();
    }
}

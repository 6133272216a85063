//! Bytes in, events out.

use crate::limits::Limits;
use crate::model::PlainText;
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

    pub fn feed(&mut self, chunk: &[u8]) {
        self.stream.feed(chunk, &mut ());
    }

    /// Like `feed`, but if the chunk's only event is text that needs no decoding, that may be returned instead.
    #[inline(always)]
    pub fn feed_for_text<'a>(&mut self, chunk: &'a [u8]) -> Option<PlainText<'a>> {
        let repeated = self.stream.repeat_text_alone(chunk);
        if repeated.is_none() {
            self.feed(chunk);
        }
        repeated?.1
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

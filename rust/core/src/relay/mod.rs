//! Bytes in, bytes out, for clients that can only append: each call's arguments are held back and sent whole.
//!
//! `scheduler` decides for every wire what becomes of each frame. It leaves the calls to `queue`, finish reasons to
//! `reasons`, indexes and sequence numbers to `numbering`, and IDs and the hook to `screen`.

mod live;
mod numbering;
mod queue;
mod reasons;
mod scheduler;
mod screen;
mod sentence;
mod whole;

pub use screen::{Hook, Question};
pub use whole::{Mended, mend_reply};

pub use crate::wires::Failure;
use scheduler::{Scheduler, Session};

use crate::fault::Fault;
use crate::framing::Framing;
use crate::limits::Limits;
use crate::model::Tokens;
use crate::reply::{self, Ending, Reply};
use crate::stream::{Observer, Stream};
use crate::wires::Wire;

#[derive(Default)]
pub struct Options {
    /// Passes arguments on as they come. It has no effect if the calls are `screened`.
    pub live: bool,
    /// A hook will be given with each chunk.
    pub screened: bool,
    /// IDs that no call may go out under.
    pub taken_ids: Vec<String>,
}

/// Bytes gather in `output` until `clear_output`, and events in `reply().events` until `clear_events`.
pub struct Relay {
    stream: Stream,
    scheduler: Scheduler,
}

impl Relay {
    #[inline]
    pub fn new(wire: Wire, options: Options, limits: Limits) -> Self {
        Self { stream: Stream::new(wire, reply::Options::default(), limits), scheduler: Scheduler::new(wire, options) }
    }

    /// Parses every frame. The result must be the same, which the fuzzers check.
    pub fn without_fast_path(mut self) -> Self {
        self.stream.disable_fast_path();
        self
    }

    #[inline]
    pub fn feed(&mut self, chunk: &[u8], hook: Hook) {
        self.scheduler.out.prepare(chunk.len());
        self.stream.feed(chunk, &mut Session { scheduler: &mut self.scheduler, hook });
    }

    /// Like `feed`, for the usual chunk that is one more frame of text: it is to be sent as it is, and is not copied to
    /// `output`. For any other chunk this returns false, and does nothing.
    #[inline]
    pub fn feed_unchanged(&mut self, chunk: &[u8]) -> bool {
        let repeat = if self.scheduler.passes_repeats() { self.stream.repeat_text_alone(chunk) } else { None };
        repeat.inspect(|(repeat, _)| self.scheduler.number_repeat(repeat, &self.stream.reply)).is_some()
    }

    pub fn close(&mut self, hook: Hook) {
        self.scheduler.out.prepare(0);
        self.stream.close(&mut Session { scheduler: &mut self.scheduler, hook });
    }

    /// Ends the stream with an error, unless it has ended.
    pub fn abort(&mut self, message: &str, hook: Hook) {
        self.scheduler.aborted = true;
        let session = &mut Session { scheduler: &mut self.scheduler, hook };
        self.stream.finish(Ending::Fault(Fault::truncated(message)), session);
        session.stop(&mut self.stream.reply);
    }

    /// Whether the relay has ended the stream itself, and will give no more bytes.
    #[inline]
    pub fn failed(&self) -> bool {
        self.scheduler.has_failed()
    }

    /// Whether the output is in AWS's binary framing, and not server-sent events.
    pub fn is_binary(&self) -> bool {
        self.scheduler.out.framing != Framing::Text
    }

    #[inline]
    pub fn output(&self) -> &[u8] {
        &self.scheduler.out.bytes
    }

    #[inline]
    pub fn clear_output(&mut self) {
        self.scheduler.out.clear();
    }

    pub fn wire(&self) -> Wire {
        self.stream.wire
    }

    pub fn reply(&self) -> &Reply {
        &self.stream.reply
    }

    pub fn tokens(&self) -> Option<Tokens> {
        self.stream.wire.tokens_of(&self.stream.reply)
    }

    pub fn clear_events(&mut self) {
        self.stream.reply.events.clear();
        self.scheduler.forget_events(&mut self.stream.reply);
    }
}

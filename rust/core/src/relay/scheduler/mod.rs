//! Decides what becomes of each frame, for all wires: it passes, is edited, waits, or is dropped.

mod ending;
mod frames;
mod session;

pub use session::Session;

use super::Options;
use super::numbering::{Indexes, Sequence};
use super::queue::{Context, Occasion, Queue};
use super::reasons::Reasons;
use super::screen::{Hook, Screen};
use crate::fast_path::Repeat;
use crate::fault::Fault;
use crate::framing::{Framing, Output};
use crate::json::whole_number;
use crate::maps::SmallMap;
use crate::model::{BlockId, Event};
use crate::reply::Reply;
use crate::wires::{Encoder, Style, Wire, Writer};

/// What a block's index or a notice costs in memory.
const ENTRY_BYTES: usize = 32;

/// What became of a frame, and so of those that only repeat it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Passed,
    Dropped,
    /// Each repeat must be looked at.
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Running,
    Ended,
    /// It has ended with an error of ours, or its input can't be read any further.
    Failed,
}

pub struct Scheduler {
    pub out: Output,
    pub aborted: bool,
    encoder: Box<dyn Encoder>,
    style: &'static Style,
    screened: bool,
    live: bool,
    queue: Queue,
    screen: Screen,
    indexes: Indexes,
    sequence: Sequence,
    reasons: Reasons,
    /// The client's index for each block that is not a call; `None` while the hook has yet to approve it.
    blocks: SmallMap<BlockId, Option<i64>>,
    block_count: usize,
    withheld_blocks: usize,
    silent_frames: u8,
    outcome: Outcome,
    status: Status,
    /// The provider's own error has gone out.
    error_has_passed: bool,
    noticed_missing_fields: bool,
    /// The events before this position are counted in `event_bytes`.
    counted_events: usize,
    event_bytes: usize,
    charged_bytes: usize,
}

impl Scheduler {
    #[inline]
    pub fn new(wire: Wire, options: Options) -> Self {
        let spec = wire.spec();
        // A wire that has no other framing is answered in the binary one, whatever it came in.
        let framing = spec.binary.filter(|&framing| framing == Framing::Binary).unwrap_or_default();
        Self {
            out: Output { bytes: Vec::new(), framing },
            aborted: false,
            encoder: (spec.new_encoder)(),
            style: &spec.style,
            screened: options.screened,
            live: options.live && !options.screened && spec.style.splits_calls,
            queue: Queue::default(),
            screen: Screen::new(options.taken_ids),
            indexes: Indexes::default(),
            sequence: Sequence::default(),
            reasons: Reasons::default(),
            blocks: SmallMap::default(),
            block_count: 0,
            withheld_blocks: 0,
            silent_frames: 0,
            outcome: Outcome::Other,
            status: Status::Running,
            error_has_passed: false,
            noticed_missing_fields: false,
            counted_events: 0,
            event_bytes: 0,
            charged_bytes: 0,
        }
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.status == Status::Failed
    }

    /// Whether a frame that fits the fast path's template is all that the client has to be sent.
    #[inline]
    pub fn passes_repeats(&self) -> bool {
        self.outcome == Outcome::Passed && self.status == Status::Running && self.out.bytes.is_empty()
    }

    #[inline]
    pub fn number_repeat(&mut self, repeat: &Repeat, reply: &Reply) {
        if !repeat.sequence.is_empty() {
            self.sequence.see(whole_number(repeat.sequence), reply.resumption);
        }
        if self.outcome == Outcome::Passed {
            self.sequence.passed();
        }
    }

    pub fn forget_events(&mut self, reply: &mut Reply) {
        (self.counted_events, self.event_bytes) = (0, 0);
        // Less is held than before, so this can't fail.
        _ = self.charge(reply);
    }

    /// Brings the budget up to date with all that the relay holds.
    fn charge(&mut self, reply: &mut Reply) -> Result<(), Fault> {
        for event in reply.events.list.get(self.counted_events..).unwrap_or_default() {
            self.event_bytes += match event {
                Event::Item(item) => item.json.len(),
                Event::Notice { call: None, .. } => ENTRY_BYTES,
                _ => 0,
            };
        }
        self.counted_events = reply.events.list.len();
        let for_calls = self.queue.held_bytes + self.reasons.held_bytes + self.screen.held_bytes();
        let held = for_calls + self.encoder.held_bytes() + self.block_count * ENTRY_BYTES + self.event_bytes;
        reply.budget.release(std::mem::replace(&mut self.charged_bytes, held));
        reply.budget.charge(held)
    }

    #[inline(always)]
    fn with_queue<T>(
        &mut self,
        reply: &mut Reply,
        hook: &mut Hook,
        work: impl FnOnce(&mut Queue, &mut Context) -> T,
    ) -> T {
        let Self { queue, encoder, out, style, screen, indexes, sequence, reasons, screened, live, .. } = self;
        let (encoder, screened, live) = (&mut **encoder, *screened, *live);
        work(
            queue,
            &mut Context { reply, hook, encoder, out, style, screen, indexes, sequence, reasons, screened, live },
        )
    }

    fn advance(&mut self, occasion: Occasion, reply: &mut Reply, hook: &mut Hook) {
        if self.queue.has_unsent(reply) {
            self.with_queue(reply, hook, |queue, cx| queue.advance(occasion, cx));
        }
    }

    fn release_held(&mut self, as_the_end: bool, reply: &Reply) {
        if self.reasons.is_holding() {
            let mut w = Writer { out: &mut self.out, reply, number: None, screened: self.screened };
            self.reasons.release(as_the_end, &*self.encoder, &mut w);
        }
    }

    /// Whether a finish reason has to wait: for a call, or to give way to an error.
    fn holds_reasons(&self, reply: &Reply) -> bool {
        let may_fail = self.queue.may_fail() || self.screen.refusal.is_some() || self.queue.has_sent_withdrawn(reply);
        self.queue.has_unsent(reply) || may_fail
    }
}

//! Decides what becomes of each frame, for all wires: it passes, is edited, waits, or is dropped.

use super::Options;
use super::numbering::{Indexes, Sequence};
use super::queue::{Context, Occasion, Queue};
use super::reasons::{Prepared, Reasons};
use super::screen::{Hook, Screen};
use crate::calls::State;
use crate::fast_path::Repeat;
use crate::fault::{Fault, FaultKind};
use crate::framing::{Content, DONE, Frame, Framing, Output, Payload};
use crate::json::whole_number;
use crate::json::write::Edits;
use crate::maps::SmallMap;
use crate::model::{
    BlockFrame, BlockId, BlockStart, Correction, Event, Reason, Resumption, Stage, Subject, Summary, Target,
};
use crate::reply::{Ending, Reply};
use crate::stream::Observer;
use crate::wires::{Encoder, Failure, PlacedBlock, Style, Wire, Writer};

/// So many frames in a row that give the client nothing are answered with an event.
const MOST_SILENT_FRAMES: u8 = 6;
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

/// A scheduler with the hook that it was given for one chunk.
pub struct Session<'a, 'hook> {
    pub scheduler: &'a mut Scheduler,
    pub hook: Hook<'hook>,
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

    #[inline]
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

    /// A frame in the course of the reply.
    fn frame(&mut self, payload: Payload, summary: &Summary, reply: &mut Reply, hook: &mut Hook) -> Outcome {
        match summary.subject {
            Subject::Calls => self.call_frame(payload, summary, reply, hook),
            Subject::Block(block) => self.block_frame(payload, summary, block, reply, hook),
            Subject::Reply => self.reply_frame(payload, summary, false, reply, hook),
        }
    }

    fn call_frame(&mut self, payload: Payload, summary: &Summary, reply: &mut Reply, hook: &mut Hook) -> Outcome {
        self.release_held(false, reply);
        self.queue.note(payload.root, summary, reply, self.style);
        if !self.style.splits_calls && self.with_queue(reply, hook, |queue, cx| queue.pass_in(payload.root, cx)) {
            self.pass(payload, summary, None, Edits::new(), true, reply);
            return Outcome::Other;
        }
        let before = self.out.bytes.len();
        let mut w = Writer { out: &mut self.out, reply, number: None, screened: self.screened };
        self.encoder.see_call_frame(payload, summary, &mut w);
        if !summary.calls.is_empty() && self.encoder.lacks_keys(payload.root) {
            self.notice_missing_fields(reply);
        }
        let has_content = self.encoder.has_content(payload.root);
        if has_content {
            let edits = self.encoder.place_calls(payload.root, &[], self.screened);
            self.pass(payload, summary, None, edits, true, reply);
        }
        let is_header = summary.calls.iter().any(|&(_, stage)| stage == Stage::Header);
        self.with_queue(reply, hook, |queue, cx| {
            summary.calls.iter().for_each(|&(call, _)| queue.add_piece(call, cx));
            queue.advance(if is_header { Occasion::Header } else { Occasion::CallPart }, cx);
        });
        if !has_content && !summary.reasons.is_empty() {
            return self.reply_frame(payload, summary, true, reply, hook);
        }
        self.count_silence(self.out.bytes.len() == before, reply, hook);
        if has_content { Outcome::Other } else { Outcome::Dropped }
    }

    fn block_frame(
        &mut self,
        payload: Payload,
        summary: &Summary,
        block: BlockFrame,
        reply: &mut Reply,
        hook: &mut Hook,
    ) -> Outcome {
        if self.screened && block.start == Some(BlockStart::ClientTool) {
            self.blocks.insert(block.id, None);
            self.block_count += 1;
            self.withheld_blocks += 1;
        }
        let known = self.blocks.get(&block.id).copied();
        let was_withheld = known == Some(None);
        let is_screened_now = self.screened && block.stops;
        let is_approved = is_screened_now && self.screen.approves_tools(self.encoder.client_tools(payload.root), hook);
        let is_cut = is_screened_now && self.encoder.holds_unfinished_tool(payload.root);
        if was_withheld && !is_screened_now || is_screened_now && (!is_approved || is_cut) {
            self.indexes.displaced = true;
            self.count_silence(true, reply, hook);
            return if block.start.is_none() { Outcome::Dropped } else { Outcome::Other };
        }
        self.release_held(false, reply);
        let index = match known.flatten() {
            Some(index) => {
                self.advance(Occasion::Passing, reply, hook);
                index
            }
            None => self.start_block(block, was_withheld, reply, hook),
        };
        let placed = PlacedBlock { frame: block, index, is_last: self.indexes.is_last(index), was_withheld };
        if block.incomplete && placed.is_last {
            self.indexes.free_last();
        }
        if block.stops && self.style.stops_are_final {
            self.blocks.remove(&block.id);
            self.block_count -= 1;
        }
        let needs_stripping = self.screened && !is_screened_now;
        let edits = if needs_stripping { self.encoder.place_calls(payload.root, &[], true) } else { Edits::new() };
        self.silent_frames = 0;
        self.pass(payload, summary, Some(placed), edits, true, reply)
    }

    /// Returns the client's index for a block.
    fn start_block(&mut self, block: BlockFrame, was_withheld: bool, reply: &mut Reply, hook: &mut Hook) -> i64 {
        self.advance(Occasion::Now, reply, hook);
        self.indexes.displaced |= self.queue.is_overtaken(reply);
        let index = self.indexes.take(self.style.indexing, 0, block.index, reply.resumption);
        self.blocks.insert(block.id, Some(index));
        if was_withheld {
            self.withheld_blocks -= 1
        } else {
            self.block_count += 1
        }
        index
    }

    /// A frame about the reply as a whole, which may be what is left of one that `had_calls`.
    fn reply_frame(
        &mut self,
        payload: Payload,
        summary: &Summary,
        had_calls: bool,
        reply: &mut Reply,
        hook: &mut Hook,
    ) -> Outcome {
        let is_waiting = self.queue.has_unsent(reply) || self.reasons.is_holding() || self.holds_reasons(reply);
        let has_content = !had_calls && is_waiting && self.encoder.has_content(payload.root);
        if has_content {
            self.release_held(false, reply);
        }
        let before = self.out.bytes.len();
        self.advance(Occasion::Passing, reply, hook);
        let is_silent = !has_content && self.out.bytes.len() == before;
        let needs_stripping = had_calls || self.screened;
        let edits =
            if needs_stripping { self.encoder.place_calls(payload.root, &[], self.screened) } else { Edits::new() };
        let outcome = self.pass(payload, summary, None, edits, has_content, reply);
        self.count_silence(is_silent && !self.reasons.is_holding(), reply, hook);
        outcome
    }

    /// Sends a frame with these edits and those that its wire needs, or holds it if it can wait and has to.
    #[inline]
    fn pass(
        &mut self,
        payload: Payload,
        summary: &Summary,
        block: Option<PlacedBlock>,
        mut edits: Edits,
        has_content: bool,
        reply: &mut Reply,
    ) -> Outcome {
        let reason_waits = !summary.reasons.is_empty() && self.holds_reasons(reply);
        let number = if block.is_some_and(|block| block.was_withheld) { self.sequence.take_next(1) } else { None };
        let mut w = Writer { out: &mut self.out, reply, number, screened: self.screened };
        let lacked_something = self.encoder.mend(payload, block, &mut edits, &mut w);
        let new_event = self.encoder.new_framing(payload, false);
        let prepared = Prepared { frame: payload.frame, new_event: new_event.as_deref(), edits };
        let mut outcome = Outcome::Other;
        if !has_content && (reason_waits || self.reasons.is_holding()) {
            self.reasons.hold(prepared, summary);
        } else if reason_waits {
            self.reasons.send_without_reasons(prepared, summary, &*self.encoder, &mut w);
        } else if self.reasons.send(prepared, summary, &*self.encoder, &mut w) {
            outcome = Outcome::Passed;
        }
        self.sequence.passed();
        if lacked_something {
            self.notice_missing_fields(reply);
        }
        outcome
    }

    fn notice_missing_fields(&mut self, reply: &mut Reply) {
        if !std::mem::replace(&mut self.noticed_missing_fields, true) {
            reply.events.add_notice(None, Correction::MissingFields);
        }
    }

    #[inline]
    fn count_silence(&mut self, is_silent: bool, reply: &mut Reply, hook: &mut Hook) {
        let is_holding = self.queue.has_unsent(reply) || self.withheld_blocks > 0;
        self.silent_frames = if is_silent && is_holding { self.silent_frames + 1 } else { 0 };
        if self.silent_frames == MOST_SILENT_FRAMES {
            self.silent_frames = 0;
            self.with_queue(reply, hook, |queue, cx| queue.keep_alive(cx));
        }
    }

    /// A frame that repeats one that was dropped.
    fn repeat_dropped(&mut self, target: Target, reply: &mut Reply, hook: &mut Hook) {
        let before = self.out.bytes.len();
        if let Target::Call(call) = target {
            self.with_queue(reply, hook, |queue, cx| queue.add_piece(call, cx));
        }
        self.count_silence(self.out.bytes.len() == before, reply, hook);
        if self.live {
            self.charge_or_end(reply, hook);
        }
    }

    fn charge_or_end(&mut self, reply: &mut Reply, hook: &mut Hook) {
        if let Err(fault) = self.charge(reply) {
            reply.finish(Ending::Fault(fault));
            self.end(None, reply, hook);
        }
    }

    /// Sends all that still waits, and the end. `last` is the frame that the reply finished with, if it had one.
    fn end(&mut self, last: Option<Payload>, reply: &mut Reply, hook: &mut Hook) {
        self.status = Status::Ended;
        let was_cut = reply.fault.as_ref().is_some_and(|fault| fault.kind == FaultKind::Truncated) && last.is_none();
        if was_cut && reply.resumption != Resumption::Impossible {
            self.with_queue(reply, hook, |queue, cx| queue.leave_unfinished(cx));
            if self.aborted || !self.style.resumes_unasked || self.screen.refusal.is_some() {
                self.fail(self.own_failure(last, reply), true, reply);
            }
            return;
        }
        self.advance(Occasion::Now, reply, hook);
        if let Some(last) = last.filter(|_| self.screened) {
            self.screen.approves_tools(self.encoder.client_tools(last.root), hook);
        }
        let failure = self.own_failure(last, reply);
        self.release_held(failure.is_none() && reply.fault.is_none(), reply);
        if failure.is_some() {
            return self.fail(failure, false, reply);
        }
        let mut w = Writer { out: &mut self.out, reply, number: None, screened: self.screened };
        if reply.fault.is_none() {
            self.reasons.write_what_is_owed(&mut *self.encoder, &mut w);
        }
        match last {
            Some(last) => self.pass_last(last, reply),
            None => {
                w.number = self.sequence.take_beyond();
                self.encoder.write_terminal(&self.queue.sent_calls(reply, self.style), &mut w);
            }
        }
    }

    /// Passes the terminal event, a provider's error, or a frame after that error.
    fn pass_last(&mut self, payload: Payload, reply: &Reply) {
        let mut w = Writer { out: &mut self.out, reply, number: None, screened: self.screened };
        let edits = self.encoder.mend_last(payload.root, &self.queue.sent_calls(reply, self.style), &mut w);
        let is_error = reply.fault.is_some() && (!self.error_has_passed || payload.frame.is_error());
        self.error_has_passed |= is_error;
        self.out.pass(payload.frame, self.encoder.new_framing(payload, is_error).as_deref(), edits);
        self.sequence.passed();
    }

    fn pass_after_error(&mut self, payload: Payload, reply: &Reply, hook: &mut Hook) {
        if !self.screened || self.screen.approves_tools(self.encoder.client_tools(payload.root), hook) {
            self.pass_last(payload, reply);
        }
    }

    /// The error that a finished stream must end with, if it needs one of ours.
    fn own_failure(&self, last: Option<Payload>, reply: &Reply) -> Option<Failure> {
        let passes_as_it_came =
            |fault: &&Fault| fault.kind == FaultKind::Provider && last.is_some_and(reaches_the_client);
        let own_fault = reply.fault.as_ref().filter(|fault| !passes_as_it_came(fault)).map(Failure::of);
        let lacks_calls = || {
            let has_none =
                !reply.calls.is_empty() && !reply.needs_result && self.queue.sent_calls(reply, self.style).is_empty();
            let message = "the reply asks for tool calls, but all were withdrawn".into();
            (has_none && reply.reason() == Reason::ToolCalls).then_some(Failure {
                code: Failure::BROKEN,
                message,
                follows_calls: false,
            })
        };
        let for_calls = || self.queue.failure(reply).or_else(lacks_calls).filter(|_| reply.fault.is_none());
        own_fault.or_else(|| self.screen.refusal.clone()).or_else(for_calls)
    }

    /// Writes an error. One that `may_be_resumed` does not move the sequence number on.
    fn fail(&mut self, failure: Option<Failure>, may_be_resumed: bool, reply: &Reply) {
        let Some(mut failure) = failure else { return };
        failure.follows_calls = !may_be_resumed && reply.calls.iter().any(|call| call.state == State::Whole);
        for is_first in [true, false] {
            let number = if may_be_resumed { self.sequence.take(None) } else { self.sequence.take_beyond() };
            let mut w = Writer { out: &mut self.out, reply, number, screened: self.screened };
            if is_first {
                self.encoder.write_error(&failure, &mut w)
            } else {
                self.encoder.finish_error(&failure, &mut w)
            }
        }
        self.status = Status::Failed;
    }

    /// Writes what has to follow the provider's error, if the provider has not.
    fn finish_providers_error(&mut self, reply: &Reply) {
        if let Some(fault) = reply.fault.as_ref().filter(|_| self.error_has_passed && self.status == Status::Ended) {
            let mut w =
                Writer { out: &mut self.out, reply, number: self.sequence.take_beyond(), screened: self.screened };
            self.encoder.finish_error(&Failure::of(fault), &mut w);
        }
    }
}

/// Whether a client that is sent this frame, in which the provider reports an error, will see one.
fn reaches_the_client(payload: Payload) -> bool {
    let [error, kind, response, candidates] = payload.root.pick(["error", "type", "response", "candidates"]);
    let has_a_known_form = !error.or(response).or(candidates).is_empty() || kind.is("error");
    payload.frame.standard || payload.frame.content != Content::Error && has_a_known_form
}

impl Observer for Session<'_, '_> {
    #[inline]
    fn wants_more(&self, _: &Reply) -> bool {
        !self.scheduler.has_failed()
    }

    fn set_framing(&mut self, framing: Framing) {
        self.scheduler.out.framing = framing;
    }

    fn filler(&mut self, frame: &Frame, reply: &Reply) {
        let Scheduler { out, style, encoder, .. } = self.scheduler;
        let is_harmless = match frame.content {
            _ if frame.binary != (out.framing != Framing::Text) => false,
            // The SDKs trip on a BOM, and half a line would run into the error that follows it.
            Content::Bom => false,
            _ if frame.cut && !reply.finished => false,
            Content::Data => frame.standard && encoder.skips_pings(),
            _ => style.takes_comments || frame.raw.iter().all(|byte| matches!(byte, b'\n' | b'\r')),
        };
        if is_harmless {
            out.raw(frame.raw);
        }
    }

    fn payload(&mut self, payload: Payload, summary: &Summary, reply: &mut Reply) -> bool {
        let Self { scheduler, hook } = self;
        scheduler.sequence.see(summary.number, reply.resumption);
        if scheduler.status != Status::Running {
            if scheduler.error_has_passed && scheduler.encoder.may_follow_error(payload) {
                scheduler.pass_after_error(payload, reply, hook);
            }
            return false;
        }
        if reply.finished {
            if let Subject::Calls = summary.subject {
                let mut w = Writer { out: &mut scheduler.out, reply, number: None, screened: scheduler.screened };
                scheduler.encoder.see_call_frame(payload, summary, &mut w);
            }
            scheduler.end(Some(payload), reply, hook);
            return false;
        }
        scheduler.outcome = scheduler.frame(payload, summary, reply, hook);
        scheduler.charge_or_end(reply, hook);
        scheduler.outcome != Outcome::Other
    }

    #[inline]
    fn repeat(&mut self, raw: &[u8], repeat: &Repeat, reply: &mut Reply) {
        let scheduler = &mut *self.scheduler;
        if !repeat.sequence.is_empty() {
            scheduler.sequence.see(whole_number(repeat.sequence), reply.resumption);
        }
        if scheduler.outcome == Outcome::Passed {
            scheduler.out.raw(raw);
            scheduler.sequence.passed();
        } else {
            scheduler.repeat_dropped(repeat.target, reply, &mut self.hook);
        }
    }

    fn end(&mut self, done: Option<&Frame>, reply: &mut Reply) {
        let scheduler = &mut *self.scheduler;
        if scheduler.status == Status::Running {
            scheduler.end(None, reply, &mut self.hook);
        }
        let Some(done) = done.filter(|done| !scheduler.has_failed() && scheduler.encoder.takes_done(done, reply))
        else {
            return;
        };
        scheduler.finish_providers_error(reply);
        if done.standard {
            scheduler.out.raw(done.raw);
        } else {
            scheduler.out.frame(b"", |out| out.extend_from_slice(DONE));
        }
    }

    fn stop(&mut self, reply: &mut Reply) {
        self.scheduler.finish_providers_error(reply);
    }

    fn give_up(&mut self, reply: &mut Reply) {
        self.stop(reply);
        self.scheduler.status = Status::Failed;
    }
}

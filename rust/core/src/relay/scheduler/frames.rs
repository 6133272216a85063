//! The frames in the course of a reply.

use super::{Outcome, Scheduler};
use crate::framing::Payload;
use crate::json::write::Edits;
use crate::model::{BlockFrame, BlockStart, Correction, Stage, Subject, Summary, Target};
use crate::relay::queue::Occasion;
use crate::relay::reasons::Prepared;
use crate::relay::screen::Hook;
use crate::reply::Reply;
use crate::wires::{PlacedBlock, Writer};

/// So many frames in a row that give the client nothing are answered with an event.
const MOST_SILENT_FRAMES: u8 = 6;

impl Scheduler {
    /// A frame in the course of the reply.
    pub(super) fn frame(&mut self, payload: Payload, summary: &Summary, reply: &mut Reply, hook: &mut Hook) -> Outcome {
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
        if !summary.calls.is_empty() && summary.lacks_keys {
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
        // While something is held, each repeat of this frame has to be counted too.
        if self.is_holding(reply) { Outcome::Other } else { outcome }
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
    fn is_holding(&self, reply: &Reply) -> bool {
        self.queue.has_unsent(reply) || self.withheld_blocks > 0
    }

    #[inline(always)]
    fn count_silence(&mut self, is_silent: bool, reply: &mut Reply, hook: &mut Hook) {
        self.silent_frames = if is_silent && self.is_holding(reply) { self.silent_frames + 1 } else { 0 };
        if self.silent_frames == MOST_SILENT_FRAMES {
            self.silent_frames = 0;
            self.with_queue(reply, hook, |queue, cx| queue.keep_alive(cx));
        }
    }

    /// A frame that repeats one that was dropped.
    #[inline(always)]
    pub(super) fn repeat_dropped(&mut self, target: Target, reply: &mut Reply, hook: &mut Hook) {
        let before = self.out.bytes.len();
        if let Target::Call(call) = target {
            self.with_queue(reply, hook, |queue, cx| queue.add_piece(call, cx));
        }
        self.count_silence(self.out.bytes.len() == before, reply, hook);
        if self.live {
            self.charge_or_end(reply, hook);
        }
    }
}

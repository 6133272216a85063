//! What goes out once a call has settled: all that the client lacks of it, or its sentence.

use smallvec::SmallVec;

use super::{Context, Occasion, Queue, Sent, argument_steps, out_call, write_step};
use crate::calls::State;
use crate::json::Value;
use crate::model::{Broken, CallKind, Resumption, Stage};
use crate::relay::sentence::{broken_call, can_carry_sentence, not_sent, sentence};
use crate::wires::{OutCall, Step, Writer};

impl Queue {
    /// The position up to which calls may be finished.
    pub(super) fn ready(&self, occasion: Occasion, cx: &Context) -> usize {
        let calls = &cx.reply.calls;
        let (settled, is_numbered) = (calls.numbered(), cx.sequence.latest.is_some());
        if settled == self.finished || occasion == Occasion::Now || is_numbered && occasion == Occasion::Passing {
            return settled;
        }
        if is_numbered && self.stopped > settled && self.holds_a_stop(cx.reply) {
            return self.finished;
        }
        if cx.live {
            return if self.begun > self.finished + 1 { settled } else { calls.given().max(self.finished) };
        }
        // Overlapping calls take their sequence numbers together, counted back from the last one's stop. A resumed
        // stream shows whether a call overlaps another only with the frame after its stop.
        let opened_before = calls.len() - usize::from(occasion == Occasion::Header);
        let may_overlap = self.came_headless(settled - 1, cx.reply) && occasion != Occasion::Header;
        if is_numbered && (settled < opened_before || may_overlap) {
            return self.finished;
        }
        calls.given().max(self.finished)
    }

    /// Takes the unsent calls for sent, if they are whole and `frame` holds them just as they would be written.
    pub fn pass_in(&mut self, frame: Value, cx: &mut Context) -> bool {
        let unsent = self.finished..cx.reply.calls.len();
        if cx.reply.calls.given() < unsent.end {
            return false;
        }
        self.screen_up_to(unsent.end, cx);
        let calls = unsent.clone().map(|position| out_call(&self.entries[position], position, cx.reply));
        let calls: SmallVec<[OutCall; 2]> = calls.collect();
        if calls.iter().any(|it| it.call.state != State::Whole) || !cx.encoder.holds_exactly(frame, &calls) {
            return false;
        }
        for position in unsent {
            self.entries[position].sent = Sent::Whole;
            cx.reasons.follow_passed_call(cx.reply.calls[position].choice);
            self.finished += 1;
        }
        true
    }

    pub(super) fn finish_up_to(&mut self, end: usize, cx: &mut Context) {
        if end <= self.finished {
            return;
        }
        self.screen_up_to(end, cx);
        let mut order: SmallVec<[(usize, Option<i64>); 2]> = (self.finished..end).map(|call| (call, None)).collect();
        if let Some(latest) = cx.sequence.latest {
            self.write_headers_of_overlapping(end, cx);
            self.plan_numbers(&mut order, latest, cx);
        }
        for (position, stop_number) in order {
            let sent = self.finish(position, stop_number, cx);
            let entry = &mut self.entries[position];
            cx.indexes.displaced |= sent == Sent::Dropped && entry.sent == Sent::Nothing;
            self.held_bytes -= entry.live.as_ref().map_or(0, |live| live.held_bytes());
            entry.sent = sent;
            if sent == Sent::Whole {
                self.first_sent.get_or_insert(position);
            }
            cx.reasons.follow_call(cx.reply.calls[position].choice, sent == Sent::Whole);
        }
        self.finished = end;
    }

    /// With their headers out of the way, calls can end in the provider's order, which a resumed stream repeats.
    fn write_headers_of_overlapping(&mut self, end: usize, cx: &mut Context) {
        let group = self.finished..end;
        let stops = self.entries[group.clone()].iter().filter_map(|entry| entry.stop_number);
        if stops.count() < 2 || !cx.screened || cx.reply.resumption == Resumption::Impossible {
            return;
        }
        for position in group.filter(|&position| cx.reply.calls[position].state == State::Whole).collect::<Vec<_>>() {
            if !self.came_headless(position, cx.reply) {
                self.write_early_header(position, cx);
            } else if !self.was_delivered(position, cx.reply) {
                self.take_header_for_sent(position, cx);
            }
        }
    }

    /// Gives each call the number of its stop, so that all its events lie before those of the next.
    fn plan_numbers(&self, order: &mut [(usize, Option<i64>)], latest: i64, cx: &Context) {
        let has_had_header = |position: usize| {
            let was_early = Self::has_early_header(&cx.reply.calls[position], cx);
            let came_before = self.came_headless(position, cx.reply) && was_early;
            self.entries[position].sent == Sent::Header || came_before || self.was_delivered(position, cx.reply)
        };
        let own_stop = |position: usize| self.entries[position].stop_number.unwrap_or(latest - 1);
        if order.iter().all(|&(position, _)| has_had_header(position)) {
            order.sort_by_key(|&(position, _)| own_stop(position));
        }
        let mut ceiling = latest;
        for (position, number) in
            order.iter_mut().rev().filter(|(position, _)| !self.was_delivered(*position, cx.reply))
        {
            // Live pieces have taken numbers already, which a resumed stream could not count back from.
            let stop = if cx.live { own_stop(*position) } else { own_stop(*position).min(ceiling) };
            *number = Some(stop);
            ceiling = stop - if has_had_header(*position) { 3 } else { 4 };
        }
    }

    /// Writes the rest of a settled call, if it is to be sent at all.
    fn finish(&mut self, position: usize, stop_number: Option<i64>, cx: &mut Context) -> Sent {
        let (entry, call) = (&self.entries[position], &cx.reply.calls[position]);
        let has_header = entry.sent == Sent::Header;
        let live_bytes = entry.live.as_ref().map_or(0, |live| live.sent());
        let reason = match call.state {
            State::Whole => {
                let max_depth = cx.reply.budget.limits.depth;
                let agrees =
                    entry.live.as_ref().is_none_or(|it| it.agreeing(call.arguments.settled(), max_depth).is_some());
                if agrees && (!has_header || *entry.sent_name == *call.tool_name()) {
                    return self.write_rest(position, None, stop_number, cx);
                }
                self.failure.get_or_insert_with(|| broken_call(call, "was changed after part of it had been sent"));
                Broken::Ambiguous
            }
            State::Broken(Broken::Refused) => return Sent::Dropped,
            State::Broken(Broken::NoName) if self.completes_earlier_header(position, cx) => {
                self.write_rest(position, None, stop_number, cx);
                return Sent::Broken;
            }
            State::Broken(Broken::Withdrawn) if self.can_be_resumed(position, cx) => {
                self.write_rest(position, None, stop_number, cx);
                return Sent::Broken;
            }
            State::Broken(reason) => reason,
            _ if has_header => Broken::Ambiguous,
            _ => return Sent::Dropped,
        };
        let went_unseen = reason == Broken::Withdrawn && !has_header && !entry.incomplete;
        if cx.screened || cx.live && !went_unseen {
            self.failure.get_or_insert_with(|| not_sent(call, reason));
        }
        let is_known_to_client = has_header || self.came_headless(position, cx.reply) && !cx.screened;
        let ends_in_error = cx.screened || cx.live || cx.reply.fault.is_some();
        if live_bytes > 0 || !is_known_to_client && (ends_in_error || went_unseen) {
            return Sent::Dropped;
        }
        if !(can_carry_sentence(call, cx.style) || is_known_to_client && call.kind != CallKind::Custom) {
            self.lost.push((position, reason));
            return Sent::Dropped;
        }
        self.write_rest(position, Some(reason), stop_number, cx)
    }

    /// Whether a call lacks its name only because the client had its header before it resumed.
    fn completes_earlier_header(&self, position: usize, cx: &Context) -> bool {
        let is_whole = cx.reply.calls[position].arguments.check(cx.reply.budget.limits.depth).is_ok();
        // A live client has had the first pieces too, so the rest is no object.
        let is_the_rest = cx.live && cx.reply.fault.is_none() && cx.reply.given_reason(0).is_success();
        self.came_headless(position, cx.reply) && !cx.screened && (is_whole || is_the_rest)
    }

    /// Whether a block that Anthropic marked incomplete is the one that the next reply will go on with.
    fn can_be_resumed(&self, position: usize, cx: &Context) -> bool {
        let is_last = position + 1 == self.entries.len() && cx.reply.paused && cx.reply.fault.is_none();
        is_last && self.entries[position].incomplete && !cx.screened
    }

    /// Writes all that the client lacks of a call: with its arguments, or with the sentence for `broken`.
    fn write_rest(&mut self, position: usize, broken: Option<Broken>, stop: Option<i64>, cx: &mut Context) -> Sent {
        let is_headless = self.came_headless(position, cx.reply);
        let has_header = self.entries[position].sent == Sent::Header;
        if !has_header {
            if !cx.reply.calls[position].name.is_empty() {
                self.give_free_id(position, cx);
            }
            self.take_index(position, cx);
        }
        let entry = &mut self.entries[position];
        if entry.incomplete && cx.indexes.is_last(entry.index) {
            cx.indexes.free_last();
        } else if entry.incomplete {
            // The SDK removes an incomplete block from its list, which would move the blocks after it.
            entry.event_members.retain(|(stage, _)| *stage != Stage::Stop);
        }
        let sent = if broken.is_some() { Sent::Broken } else { Sent::Whole };
        if self.was_delivered(position, cx.reply) {
            return sent;
        }
        let Context { reply, encoder, out, sequence, screened, style, live, .. } = cx;
        let (entry, call) = (&self.entries[position], &reply.calls[position]);
        let arguments = match (broken, &entry.live) {
            (Some(reason), _) => sentence(reason, style),
            _ if entry.incomplete && entry.streamed_bytes == 0 => b"",
            (None, Some(live)) => {
                live.agreeing(call.arguments.settled(), reply.budget.limits.depth).unwrap_or_default()
            }
            (None, None) => call.arguments.settled(),
        };
        // After a resumption, a live client has all but the deltas that this stream has brought.
        let offset = match &entry.live {
            None if *live && is_headless && broken.is_none() && stop.is_some() => {
                arguments.len().saturating_sub(entry.streamed_bytes)
            }
            live => live.as_ref().map_or(0, |live| live.sent()),
        };
        let mut write_step = |step: Step, before_stop: i64, at_least: Option<i64>| {
            let wanted = stop.map(|stop| stop - before_stop).max(at_least);
            if !is_headless || !sequence.was_delivered(wanted) {
                let mut w = Writer { out, reply, number: sequence.take(wanted), screened: *screened };
                write_step(entry, position, arguments, step, &mut **encoder, &mut w);
            }
        };
        // A call with no deltas leaves no number for one, so where numbers matter its header has the arguments.
        let is_inline = !has_header && !is_headless && entry.streamed_bytes == 0 && stop.is_some();
        let is_inline = is_inline && reply.resumption != Resumption::Impossible;
        let header_was_early = !*screened && (call.kind != CallKind::Custom || *live);
        let had_header = has_header || is_headless && header_was_early;
        if !had_header {
            let arguments = if is_inline { arguments } else { b"" };
            write_step(Step::Header { early: false, arguments }, 3, entry.header_number);
        }
        if !is_inline {
            let replayed_bytes = if broken.is_some() { 0 } else { entry.replayed_bytes };
            for step in
                argument_steps(arguments.get(offset..).unwrap_or_default(), replayed_bytes.saturating_sub(offset))
            {
                write_step(step, 2, None);
            }
        }
        write_step(Step::FinalValue, 1, None);
        write_step(Step::Stop, 0, None);
        sent
    }
}

//! The calls on their way out: when each header, piece and end is written.

use smallvec::SmallVec;

use super::live::LiveText;
use super::numbering::{Indexes, Sequence};
use super::reasons::Reasons;
use super::screen::{Hook, Screen};
use super::sentence::{broken_call, can_carry_sentence, not_sent, sentence};
use crate::calls::{Call, State};
use crate::json::Value;
use crate::json::write::new_object;
use crate::model::{Broken, CallKind, Resumption, Stage, Summary};
use crate::reply::Reply;
use crate::wires::{Encoder, Failure, OutCall, Step, Style, Writer};

/// What the queue writes with.
pub struct Context<'a, 'hook> {
    pub reply: &'a mut Reply,
    pub hook: &'a mut Hook<'hook>,
    pub encoder: &'a mut dyn Encoder,
    pub out: &'a mut crate::framing::Output,
    pub style: &'static Style,
    pub screen: &'a mut Screen,
    pub indexes: &'a mut Indexes,
    pub sequence: &'a mut Sequence,
    pub reasons: &'a mut Reasons,
    pub screened: bool,
    pub live: bool,
}

/// What a frame or the end asks of the queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// Part of a call has come, other than a header.
    CallPart,
    Header,
    /// Another frame is about to pass.
    Passing,
    /// Another block is about to start, or the stream to end, so no settled call may wait.
    Now,
}

/// What the client has had of a call.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Sent {
    #[default]
    Nothing,
    Header,
    Whole,
    /// It has ended with a sentence, or as Anthropic left it.
    Broken,
    /// It has been left out, or left unfinished before an error.
    Dropped,
}

/// How a call first showed in this stream.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Origin {
    /// Only the terminal event lists it.
    #[default]
    Listed,
    Header,
    LaterFrame,
}

#[derive(Default)]
struct Entry {
    sent: Sent,
    origin: Origin,
    /// The client's index for it.
    index: i64,
    has_free_id: bool,
    /// The name in the header that went out early.
    sent_name: Box<str>,
    /// The provider's sequence numbers for its header and its stop.
    header_number: Option<i64>,
    stop_number: Option<i64>,
    /// How many bytes its deltas had, and how many of those the client had in an earlier reply.
    streamed_bytes: usize,
    replayed_bytes: usize,
    incomplete: bool,
    /// The unknown members of its events, by `Stage`.
    event_members: SmallVec<[(Stage, Vec<u8>); 0]>,
    live: Option<Box<LiveText>>,
}

#[derive(Default)]
pub struct Queue {
    /// One for each call.
    entries: Vec<Entry>,
    /// The calls before each of these positions have been finished, have been put to the hook, and have had their
    /// chance of an early header.
    finished: usize,
    screened: usize,
    announced: usize,
    /// One more than the last position whose arguments have begun.
    begun: usize,
    /// One more than the last position whose stop has come.
    stopped: usize,
    /// The first call that went out whole.
    first_sent: Option<usize>,
    /// The first call that can only be answered with an error.
    failure: Option<Failure>,
    /// The broken calls that the wire could not carry.
    lost: Vec<(usize, Broken)>,
    pub held_bytes: usize,
}

impl Queue {
    #[inline]
    pub fn has_unsent(&self, reply: &Reply) -> bool {
        self.finished < reply.calls.len()
    }

    /// Whether a call has been given no index, though a block that started later is about to get one.
    pub fn is_overtaken(&self, reply: &Reply) -> bool {
        self.announced.max(self.finished) < reply.calls.len()
    }

    pub fn may_fail(&self) -> bool {
        self.failure.is_some() || !self.lost.is_empty()
    }

    /// A call that was left out is no cause for an error if the finish reason tells of a cut.
    pub fn failure(&self, reply: &Reply) -> Option<Failure> {
        let unexplained = |&&(call, _): &&(usize, Broken)| !reply.given_reason(reply.calls[call].choice).admits_a_cut();
        let taken_back = |(entry, call): &(&Entry, &Call)| entry.sent == Sent::Whole && call.state != State::Whole;
        let lost = || self.lost.iter().find(unexplained).map(|&(call, reason)| not_sent(&reply.calls[call], reason));
        let withdrawn = || self.entries.iter().zip(reply.calls.iter()).find(taken_back);
        let withdrawn = || withdrawn().map(|(_, call)| broken_call(call, "was withdrawn after it had been sent"));
        self.failure.clone().or_else(lost).or_else(withdrawn)
    }

    /// Whether a call that the client has was then withdrawn.
    pub fn has_sent_withdrawn(&self, reply: &Reply) -> bool {
        // Calls are withdrawn after their stop only all at once, so the first one that was sent tells.
        self.first_sent.is_some_and(|position| reply.calls[position].state != State::Whole)
    }

    fn admit(&mut self, reply: &Reply) {
        if self.entries.is_empty() {
            // Most replies hold one call, and a `Vec` would make room for four.
            self.entries.reserve_exact(reply.calls.len());
        }
        self.entries.resize_with(reply.calls.len(), Entry::default);
    }

    /// Takes note of a frame that holds part of a call.
    pub fn note(&mut self, root: Value, summary: &Summary, reply: &Reply, style: &Style) {
        self.admit(reply);
        for &(position, stage) in &summary.calls {
            let entry = &mut self.entries[position];
            if entry.origin == Origin::Listed {
                entry.origin = if stage == Stage::Header { Origin::Header } else { Origin::LaterFrame };
            }
            match stage {
                Stage::Header => entry.header_number = entry.header_number.or(summary.number),
                Stage::Stop | Stage::Incomplete => {
                    entry.stop_number = entry.stop_number.or(summary.number);
                    entry.incomplete = stage == Stage::Incomplete;
                    self.stopped = self.stopped.max(position + 1);
                }
                Stage::Replayed => entry.replayed_bytes = reply.calls[position].arguments.streamed().len(),
                Stage::Arguments | Stage::FinalValue => {}
            }
            if let Some(known) = style.event_members {
                self.keep_members(position, stage, root, known);
            }
            self.note_piece(position, reply);
        }
    }

    #[inline]
    fn note_piece(&mut self, position: usize, reply: &Reply) {
        let arguments = &reply.calls[position].arguments;
        if arguments.has_deltas() {
            self.entries[position].streamed_bytes = arguments.streamed().len();
            self.begun = self.begun.max(position + 1);
        }
    }

    fn keep_members(&mut self, position: usize, stage: Stage, event: Value, known: &[&str]) {
        let stage = match stage {
            Stage::Replayed => Stage::Arguments,
            Stage::Incomplete => Stage::Stop,
            stage => stage,
        };
        let kept = &mut self.entries[position].event_members;
        if let Some(earlier) = kept.iter().position(|(kept_stage, _)| *kept_stage == stage) {
            self.held_bytes -= kept.swap_remove(earlier).1.len();
        }
        if event.members().any(|member| !member.key_in(known)) {
            let members = new_object(|members| _ = members.copy(event, known));
            self.held_bytes += members.len();
            kept.push((stage, members));
        }
    }

    /// Writes all that may go out now.
    pub fn advance(&mut self, occasion: Occasion, cx: &mut Context) {
        self.admit(cx.reply);
        self.screen_up_to(cx.reply.calls.given(), cx);
        self.finish_up_to(self.ready(occasion, cx), cx);
        if !cx.screened && cx.style.splits_calls && !cx.reply.finished {
            self.announce(occasion, cx);
        }
    }

    /// A call has had another piece.
    #[inline]
    pub fn add_piece(&mut self, position: usize, cx: &mut Context) {
        self.note_piece(position, cx.reply);
        if cx.live {
            self.write_live(position, false, cx);
        }
    }

    pub fn screen_up_to(&mut self, end: usize, cx: &mut Context) {
        self.admit(cx.reply);
        while self.screened < end {
            if cx.reply.calls[self.screened].state == State::Whole {
                self.give_free_id(self.screened, cx);
                cx.screen.ask_about_call(self.screened, cx.reply, cx.hook);
            }
            self.screened += 1;
        }
    }

    fn give_free_id(&mut self, position: usize, cx: &mut Context) {
        let call = &cx.reply.calls[position];
        let needs_none = call.kind == CallKind::Legacy && call.id.is_empty();
        if !std::mem::replace(&mut self.entries[position].has_free_id, true) && !needs_none {
            cx.screen.give_free_id(position, cx.reply);
        }
    }

    /// The position up to which calls may be finished.
    fn ready(&self, occasion: Occasion, cx: &Context) -> usize {
        let calls = &cx.reply.calls;
        let (settled, is_numbered) = (calls.numbered(), cx.sequence.latest.is_some());
        if settled == self.finished || occasion == Occasion::Now || is_numbered && occasion == Occasion::Passing {
            return settled;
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

    /// Whether a call's header came before the stream was resumed.
    fn came_headless(&self, position: usize, reply: &Reply) -> bool {
        reply.resumption == Resumption::Resumed && self.entries[position].origin != Origin::Header
    }

    /// Whether all of a call came before the stream was resumed, so that only the terminal event lists it.
    fn was_delivered(&self, position: usize, reply: &Reply) -> bool {
        reply.resumption == Resumption::Resumed && self.entries[position].origin == Origin::Listed
    }

    /// Whether a call's header goes out before the call has settled, if nothing else is in the way.
    fn has_early_header(call: &Call, cx: &Context) -> bool {
        !cx.screened && (call.kind != CallKind::Custom || cx.live)
    }

    /// Writes the headers that are due.
    fn announce(&mut self, occasion: Occasion, cx: &mut Context) {
        let has_begun = self.begun > self.finished;
        let end = match cx.sequence.latest {
            // A client that resumes from any later event must have had them.
            Some(_) if has_begun || matches!(occasion, Occasion::Passing | Occasion::Now) => self.entries.len(),
            _ if cx.live => self.begun,
            _ => self.finished + usize::from(has_begun),
        };
        self.announced = self.announced.max(self.finished);
        let first = self.announced;
        while self.announced < end {
            let (position, call) = (self.announced, &cx.reply.calls[self.announced]);
            let has_id = !call.id.is_empty() || call.kind == CallKind::Legacy || cx.live;
            let is_sure = call.state == State::Whole && position < cx.reply.calls.numbered()
                || !matches!(call.state, State::Broken(_) | State::Duplicate) && call.namesake.is_none() && has_id;
            if self.came_headless(position, cx.reply) {
                self.announced += 1;
            } else if is_sure && call.check_labels().is_ok() && Self::has_early_header(call, cx) {
                self.write_early_header(position, cx);
                self.announced += 1;
            } else {
                break;
            }
        }
        // Pieces have later sequence numbers than the headers.
        (first..self.announced).for_each(|position| self.write_live(position, false, cx));
    }

    fn write_early_header(&mut self, position: usize, cx: &mut Context) {
        // OpenAI's SDK takes a call for finished once the next one starts.
        if cx.live && position > self.finished {
            self.write_live(position - 1, true, cx);
        }
        self.take_header_for_sent(position, cx);
        let entry = &mut self.entries[position];
        entry.live = cx.live.then(Box::default);
        let number = cx.sequence.take(entry.header_number);
        write(entry, position, b"", Step::Header { early: true, arguments: b"" }, number, cx);
    }

    fn take_header_for_sent(&mut self, position: usize, cx: &mut Context) {
        self.give_free_id(position, cx);
        self.take_index(position, cx);
        let entry = &mut self.entries[position];
        (entry.sent, entry.sent_name) = (Sent::Header, cx.reply.calls[position].tool_name().into());
    }

    fn take_index(&mut self, position: usize, cx: &mut Context) {
        let Call { choice, provider_index, .. } = cx.reply.calls[position];
        self.entries[position].index = cx.indexes.take(cx.style.indexing, choice, provider_index, cx.reply.resumption);
    }

    /// Passes on a live call's new pieces, and perhaps the one that closed its object.
    fn write_live(&mut self, position: usize, with_end: bool, cx: &mut Context) {
        let entry = &mut self.entries[position];
        let Some(mut live) = entry.live.take_if(|_| entry.sent == Sent::Header) else { return };
        let (offset, held_before) = (live.sent(), live.held_bytes());
        let arguments = &cx.reply.calls[position].arguments;
        let text = if with_end { live.take_end(arguments) } else { live.next(arguments) };
        if !text.is_empty() {
            let number = match with_end {
                // A client that resumed after a stop that is still held would lose that call.
                _ if self.stopped > self.finished && cx.reply.resumption != Resumption::Impossible => {
                    cx.sequence.take(None)
                }
                true => cx.sequence.take_next(1),
                false => cx.sequence.take(cx.sequence.latest),
            };
            write_arguments(entry, position, text, offset, number, cx);
        }
        self.held_bytes += live.held_bytes() - held_before;
        entry.live = Some(live);
    }

    /// Writes an event that adds nothing, so that the client does not time out.
    pub fn keep_alive(&mut self, cx: &mut Context) {
        let before = cx.out.bytes.len();
        if !cx.screened && cx.style.splits_calls && cx.sequence.latest.is_some() {
            self.announce(Occasion::Passing, cx);
        }
        if cx.out.bytes.len() > before {
            return;
        }
        // Each call that is still to be sent needs the numbers just before its stop.
        let unsent = (self.entries.len() - self.finished) as i64;
        let has_stopped = self.entries.get(self.finished).is_some_and(|entry| entry.stop_number.is_some());
        // A live client that resumes is taken to have had every piece up to its last number.
        let number = if has_stopped || cx.live { cx.sequence.take(None) } else { cx.sequence.take_next(2 * unsent) };
        let open = if cx.live { self.announced.max(self.finished + 1) - 1 } else { self.finished };
        match self.entries.get(open) {
            Some(entry) if entry.sent == Sent::Header => write(entry, open, b"", Step::Filler(b""), number, cx),
            _ => {
                let choice = cx.reply.calls.get(self.finished).map_or(0, |call| call.choice);
                cx.encoder
                    .keep_alive(choice, &mut Writer { out: cx.out, reply: cx.reply, number, screened: cx.screened });
            }
        }
    }

    /// Leaves the unsent calls for a resumed stream. Clients run a bare header with `{}`, but not one with a space.
    pub fn leave_unfinished(&mut self, cx: &mut Context) {
        self.screen_up_to(cx.reply.calls.len(), cx);
        for (position, entry) in self.entries.iter().enumerate().skip(self.finished) {
            if entry.sent == Sent::Header && entry.live.as_ref().is_none_or(|live| live.sent() == 0) {
                write(entry, position, b"", Step::Filler(b" "), cx.sequence.take(None), cx);
            }
        }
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

    fn finish_up_to(&mut self, end: usize, cx: &mut Context) {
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
        if !has_header && !(is_headless && header_was_early) {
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

    /// The calls that the client has, as it has them.
    pub fn sent_calls<'a>(&'a self, reply: &'a Reply, style: &Style) -> SmallVec<[OutCall<'a>; 2]> {
        let sent =
            self.entries.iter().enumerate().filter(|(_, entry)| matches!(entry.sent, Sent::Whole | Sent::Broken));
        let as_sent = |(position, entry): (usize, &'a Entry)| {
            let call = out_call(entry, position, reply);
            let arguments = match (call.call.state, &entry.live) {
                (State::Broken(reason), _) => sentence(reason, style),
                _ if entry.sent == Sent::Broken => sentence(Broken::Ambiguous, style),
                (_, Some(live)) => live.agreeing(call.arguments, reply.budget.limits.depth).unwrap_or_default(),
                _ => call.arguments,
            };
            OutCall { arguments, ..call }
        };
        sent.map(as_sent).collect()
    }
}

fn out_call<'a>(entry: &Entry, position: usize, reply: &'a Reply) -> OutCall<'a> {
    let call = &reply.calls[position];
    OutCall { call, position, index: entry.index, arguments: call.arguments.settled(), event_members: b"" }
}

/// The deltas for `text`, whose first bytes may be a replay of what the client has had.
fn argument_steps(text: &[u8], replayed_bytes: usize) -> impl Iterator<Item = Step<'_>> {
    let is_boundary = text.get(replayed_bytes).is_none_or(|byte| byte & 0xC0 != 0x80);
    let (old, new) = text.split_at(if is_boundary { replayed_bytes.min(text.len()) } else { 0 });
    let steps = [(old, true), (new, false)].into_iter().filter(|(text, _)| !text.is_empty());
    steps.map(|(text, replayed)| Step::Arguments { text, replayed })
}

fn write_arguments(entry: &Entry, position: usize, text: &[u8], offset: usize, number: Option<i64>, cx: &mut Context) {
    for step in argument_steps(text, entry.replayed_bytes.saturating_sub(offset)) {
        write(entry, position, b"", step, number, cx);
    }
}

fn write(entry: &Entry, position: usize, arguments: &[u8], step: Step, number: Option<i64>, cx: &mut Context) {
    let mut w = Writer { out: cx.out, reply: cx.reply, number, screened: cx.screened };
    write_step(entry, position, arguments, step, cx.encoder, &mut w);
}

fn write_step(entry: &Entry, position: usize, arguments: &[u8], step: Step, encoder: &mut dyn Encoder, w: &mut Writer) {
    let members = entry.event_members.iter().find(|(stage, _)| Some(*stage) == step.stage());
    let event_members = members.map_or(&b""[..], |(_, members)| members);
    encoder.write_call(&OutCall { arguments, event_members, ..out_call(entry, position, w.reply) }, step, w);
}

//! The calls on their way out: when each header, piece and end is written.

mod early;
mod settled;

use smallvec::SmallVec;

use super::live::LiveText;
use super::numbering::{Indexes, Sequence};
use super::reasons::Reasons;
use super::screen::{Hook, Screen};
use super::sentence::{broken_call, not_sent, sentence};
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
    /// One more than the last position whose stop has come, and the number of the first stop since none was held.
    stopped: usize,
    first_held_stop: Option<i64>,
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
                    if self.stopped <= self.finished {
                        self.first_held_stop = summary.number;
                    }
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
        let needs_none = call.kind == CallKind::Legacy && call.id.is_empty() && call.is_first();
        if !std::mem::replace(&mut self.entries[position].has_free_id, true) && !needs_none {
            cx.screen.give_free_id(position, cx.reply);
        }
    }

    /// Whether a client that resumed after the provider's latest number would lose a call whose stop is held.
    fn holds_a_stop(&self, reply: &Reply) -> bool {
        self.stopped > self.finished && reply.resumption != Resumption::Impossible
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

fn write_step(entry: &Entry, position: usize, arguments: &[u8], step: Step, encoder: &mut dyn Encoder, w: &mut Writer) {
    let members = entry.event_members.iter().find(|(stage, _)| Some(*stage) == step.stage());
    let event_members = members.map_or(&b""[..], |(_, members)| members);
    encoder.write_call(&OutCall { arguments, event_members, ..out_call(entry, position, w.reply) }, step, w);
}

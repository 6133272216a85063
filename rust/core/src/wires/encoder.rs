//! What an encoder is, and what all encoders use. The relay decides what is sent and when; an encoder spells it.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;

use crate::Map;
use crate::calls::Call;
use crate::fault::{Fault, FaultKind, SENT_CALLS_ARE_WHOLE};
use crate::framing::{Frame, Output, Payload};
use crate::json::Value;
use crate::json::write::{self, Edits, Members};
use crate::model::{BlockFrame, Piece, Stage, Summary};
use crate::reply::Reply;

/// What a wire's clients can take.
pub struct Style {
    pub indexing: Indexing,
    /// Whether a call's header and arguments can go in frames of their own.
    pub splits_calls: bool,
    /// Its SDK parses arguments as they come, so a broken call's sentence must be a JSON string.
    pub quotes_sentence: bool,
    pub takes_comments: bool,
    /// No frame is about a block after its stop.
    pub stops_are_final: bool,
    /// If a stream can be resumed, its clients do so by themselves unless they are sent an error.
    pub resumes_unasked: bool,
    /// The members of a call's events that are written anew. Any other stays on the rebuilt event.
    pub event_members: Option<&'static [&'static str]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Indexing {
    /// Only calls have indexes, from 0 in each choice.
    Calls,
    /// Each block's index is its position in a list.
    Positions,
    /// Each block has an index of its own, and there may be gaps.
    Unique,
}

/// A call on its way out.
#[derive(Clone, Copy)]
pub struct OutCall<'a> {
    pub call: &'a Call,
    pub position: usize,
    /// The client's index for it.
    pub index: i64,
    /// Its whole arguments, or the sentence that stands in for them.
    pub arguments: &'a [u8],
    /// The unknown members of the provider's event that is being rebuilt, as an object.
    pub event_members: &'a [u8],
}

/// The events of a call, in order.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    /// An `early` header goes out while the arguments are still coming. Only a late one may have arguments.
    Header {
        early: bool,
        arguments: &'a [u8],
    },
    /// A delta that stands for none of the provider's.
    Filler(&'a [u8]),
    Arguments {
        text: &'a [u8],
        replayed: bool,
    },
    FinalValue,
    Stop,
}

/// A block that is not a call, with the client's index for it.
#[derive(Clone, Copy)]
pub struct PlacedBlock {
    pub frame: BlockFrame,
    pub index: i64,
    /// No block has started after it.
    pub is_last: bool,
    /// Its start was kept back for the hook, and has to be written now.
    pub was_withheld: bool,
}

pub struct Writer<'a> {
    pub out: &'a mut Output,
    pub reply: &'a Reply,
    /// The sequence number for the event that is to be written.
    pub number: Option<i64>,
    /// A hook screens the calls.
    pub screened: bool,
}

/// An error of the relay's own.
#[derive(Clone)]
pub struct Failure {
    pub code: &'static str,
    pub message: String,
    pub follows_calls: bool,
}

impl Failure {
    pub const REFUSED: &str = "tool_call_refused";
    pub const BROKEN: &str = "broken_tool_call";

    pub fn of(fault: &Fault) -> Self {
        let code = match fault.kind {
            FaultKind::Provider => "provider_error",
            FaultKind::Protocol => "protocol_error",
            FaultKind::Truncated => "stream_truncated",
            FaultKind::Limit => "limit_exceeded",
        };
        Self { code, message: fault.words(), follows_calls: false }
    }

    pub fn is_refusal(&self) -> bool {
        self.code == Self::REFUSED
    }

    /// The members that an error has on every wire.
    pub(super) fn describe(&self, error: &mut Members) {
        error.string("message", &self.message);
        if self.follows_calls {
            error.raw(SENT_CALLS_ARE_WHOLE, "true");
        }
    }

    /// botocore reads only the exceptions that the stream's shape lists.
    pub(super) fn write_bedrock_exception(&self, out: &mut Output) {
        let name = if self.is_refusal() { "validationException" } else { "modelStreamErrorException" };
        out.exception(name, |error| self.describe(error));
    }
}

pub trait Encoder: Send + Sync {
    /// The event name to frame a payload anew under, if a client would trip on its framing.
    fn new_framing<'a>(&self, payload: Payload<'a>, _is_error: bool) -> Option<Cow<'a, [u8]>> {
        (!payload.frame.standard).then_some(payload.frame.event.into())
    }

    /// Sees a frame that will pass, and adds the edits that it needs. Returns whether it lacked something.
    fn mend(&mut self, payload: Payload, block: Option<PlacedBlock>, edits: &mut Edits, w: &mut Writer) -> bool;

    /// Sees a frame that holds part of a call.
    fn see_call_frame(&mut self, _payload: Payload, _summary: &Summary, _w: &mut Writer) {}

    /// Whether a frame has anything for the client besides calls, a finish reason and usage.
    fn has_content(&self, _root: Value) -> bool {
        false
    }

    /// The edits after which a client finds just these calls in a payload, wherever it looks.
    fn place_calls(&self, root: Value, calls: &[OutCall], screened: bool) -> Edits;

    /// Whether a frame holds just these calls, each as it would be written.
    fn holds_exactly(&self, _root: Value, _calls: &[OutCall]) -> bool {
        false
    }

    /// The finished built-in tools in a payload that the client would run.
    fn client_tools<'a>(&self, _root: Value<'a>) -> Vec<Value<'a>> {
        Vec::new()
    }

    /// Whether a block's stop holds a built-in tool that the client would run, and that was cut off.
    fn holds_unfinished_tool(&self, _root: Value) -> bool {
        false
    }

    fn write_call(&mut self, call: &OutCall, step: Step, w: &mut Writer);

    /// Writes an event that tells the client nothing.
    fn keep_alive(&mut self, choice: i64, w: &mut Writer);

    /// The finish reason of a choice with calls, unless it is the provider's word.
    fn agreed_reason(&self, _choice: i64, _has_whole_calls: bool, _reply: &Reply) -> Option<&'static str> {
        None
    }

    /// Writes a finish reason with the usage, or without `word` the usage alone.
    fn write_reason(&mut self, _choice: i64, _word: Option<&str>, _without_usage: bool, _w: &mut Writer) {}

    /// The edits that make the terminal event, or an error, agree with the calls that were sent.
    fn mend_last(&mut self, root: Value, _calls: &[OutCall], w: &mut Writer) -> Edits {
        self.place_calls(root, &[], w.screened)
    }

    /// Ends a stream that has ended well with no terminal event.
    fn write_terminal(&mut self, _calls: &[OutCall], _w: &mut Writer) {}

    fn write_error(&mut self, failure: &Failure, w: &mut Writer);

    /// Writes what has to follow any error, ours or the provider's.
    fn finish_error(&mut self, _failure: &Failure, _w: &mut Writer) {}

    /// Whether a frame may still pass after the provider's error.
    fn may_follow_error(&self, _payload: Payload) -> bool {
        true
    }

    /// Whether its SDK passes over a `ping` without parsing it.
    fn skips_pings(&self) -> bool {
        false
    }

    fn takes_done(&self, _done: &Frame, _reply: &Reply) -> bool {
        true
    }

    /// Whether a whole reply is still being written, or was cancelled.
    fn is_unfinished(&self, _root: Value) -> bool {
        false
    }

    /// Marks a whole reply from which calls of these choices, which are in order, had to be left out.
    fn report_lost_calls(&self, _root: Value, _choices: &[i64], _edits: &mut Edits) {}

    /// What it holds that counts against `buffered_bytes`.
    fn held_bytes(&self) -> usize {
        0
    }
}

/// The calls of each choice that have yet to be placed.
pub fn by_choice<'a>(calls: &'a [OutCall<'a>]) -> Map<i64, VecDeque<&'a OutCall<'a>>> {
    let mut queues: Map<i64, VecDeque<_>> = Map::default();
    for call in calls {
        queues.entry(call.call.choice).or_default().push_back(call);
    }
    queues
}

/// What becomes of an entry of a list.
pub enum Entry {
    Kept,
    Replaced(Vec<u8>),
    Removed,
}

impl Entry {
    /// For an entry that is a call: it makes way for `next`, unless it is that call as it would be written.
    pub fn for_call(
        next: Option<&OutCall>,
        is_written: impl FnOnce(&OutCall) -> bool,
        write: impl FnOnce(&OutCall) -> Vec<u8>,
    ) -> Self {
        match next {
            None => Self::Removed,
            Some(call) if is_written(call) => Self::Kept,
            Some(call) => Self::Replaced(write(call)),
        }
    }
}

/// The edits that `change` calls for in a list, and how many entries are left. Other entries keep their bytes.
pub fn change_list(list: Value, mut change: impl FnMut(Value) -> Entry) -> (Edits, usize) {
    let (mut edits, mut left, mut previous_end) = (Edits::new(), 0, list.range().start + 1);
    for (position, entry) in list.items().enumerate() {
        let (outcome, range) = (change(entry), entry.range());
        let is_removed = matches!(outcome, Entry::Removed);
        // An entry goes with the comma before it, and the first that is left loses its comma too.
        if is_removed {
            edits.push((previous_end..range.end, Vec::new()));
        } else if left == 0 && position > 0 {
            edits.push((previous_end..range.start, Vec::new()));
        }
        if let Entry::Replaced(json) = outcome {
            edits.push((range.clone(), json));
        }
        left += usize::from(!is_removed);
        previous_end = range.end;
    }
    (edits, left)
}

pub fn edit_list(list: Value, change: impl FnMut(Value) -> Entry) -> Edits {
    change_list(list, change).0
}

/// If an event of another type has an `error` member, the edit that leaves a plain error event, for SDKs to see.
pub fn as_plain_error(root: Value, type_key: &str) -> Option<Edits> {
    let [kind, error] = root.pick([type_key, "error"]);
    let plain = || write::new_object(|event| _ = event.string(type_key, "error").raw("error", error.raw()));
    (!error.is_empty() && !kind.is("error")).then(|| vec![(root.range(), plain())])
}

impl OutCall<'_> {
    pub fn has_labels(&self, id: Value, name: Value) -> bool {
        id.is(self.call.client_id()) && name.is(self.call.tool_name())
    }

    /// Whether `arguments` is a string with just its arguments.
    pub fn has_text(&self, arguments: Value) -> bool {
        arguments.is_string() && Piece::of(arguments).decode() == self.arguments
    }

    /// Whether `arguments` is just its arguments as an object.
    pub fn has_object(&self, arguments: Value) -> bool {
        arguments.is_object() && arguments.raw() == self.arguments
    }
}

/// The stage of the provider's event that a step rebuilds.
impl Step<'_> {
    pub fn stage(self) -> Option<Stage> {
        match self {
            Self::Header { .. } => Some(Stage::Header),
            Self::Filler(_) => None,
            Self::Arguments { .. } => Some(Stage::Arguments),
            Self::FinalValue => Some(Stage::FinalValue),
            Self::Stop => Some(Stage::Stop),
        }
    }
}

/// Gives a frame the client's index for its block.
pub fn set_index(root: Value, key: &str, block: PlacedBlock, edits: &mut Edits) {
    if block.frame.index != Some(block.index) {
        edits.push(write::set_member(root, key, block.index.to_string().into()));
    }
}

/// An ID is repeated in each event that answers silence only up to this length, or it would multiply the output.
pub const LONGEST_REPEATED_ID: usize = 512;

/// The members of a provider's chunk that each new chunk repeats, on the wires whose chunks are all alike.
#[derive(Default)]
pub struct Envelope {
    object: Vec<u8>,
    /// Where the keys lie in `object`.
    keys: Vec<Range<usize>>,
}

impl Envelope {
    /// A longer one would multiply the output.
    const MOST_BYTES: usize = 512;

    /// Takes the members that it lacks, as far as they fit.
    #[inline]
    pub fn keep(&mut self, chunk: Value, except: &[&str]) {
        for member in chunk.members().filter(|member| !member.key_in(except)) {
            let is_kept = self.keys.iter().any(|key| self.object[key.clone()] == *member.key_body());
            if !is_kept && self.object.len() + size_of_member(member) <= Self::MOST_BYTES {
                self.keys.push(write::add_member(&mut self.object, member));
            }
        }
    }

    pub fn fits(chunk: Value, except: &[&str]) -> bool {
        let members = chunk.members().filter(|member| !member.key_in(except));
        chunk.raw().len() <= Self::MOST_BYTES || members.map(size_of_member).sum::<usize>() <= Self::MOST_BYTES
    }

    pub fn write<'a, 'b>(&self, chunk: &'a mut Members<'b>) -> &'a mut Members<'b> {
        chunk.extend(&self.object)
    }
}

fn size_of_member(member: Value) -> usize {
    member.key_body().len() + member.raw().len() + r#""":,"#.len()
}

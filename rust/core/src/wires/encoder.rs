//! What an encoder is, and what all encoders use. The relay decides what is sent and when; an encoder spells it.

use std::borrow::Cow;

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

    /// Whether a frame still shows an error if only its `event` line says so.
    fn keeps_event_names(&self) -> bool {
        true
    }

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

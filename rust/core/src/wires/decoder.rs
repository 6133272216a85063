//! What a decoder is, and what all decoders use.

use crate::calls::Calls;
use crate::fast_path::Variables;
use crate::fault::Fault;
use crate::framing::{Content, Payload};
use crate::json::write::{Members, new_object};
use crate::json::{Draft, Kind, Value, whole_number};
use crate::limits::Limits;
use crate::model::{
    BlockId, CallKind, CallOp, Certainty, Op, Piece, Reason, Slot, Stage, Summary, Target, TextKind, TurnOp,
};
use crate::reply::Reply;

pub trait Decoder: Send + Sync {
    /// Gives the operations that a payload stands for. Its root is an object.
    fn read(&mut self, payload: Payload, sink: &mut Sink) -> Result<Read, Fault>;
}

pub enum Read {
    Done,
    /// It was the wire's last event.
    Terminal,
    /// It is to be read as these frames of a stream: each an event's name, which may be empty, and a payload.
    Unfolded(Vec<(Vec<u8>, Vec<u8>)>),
}

/// Takes a decoder's operations. The decoder may read the reply, to route a piece, but changes it in no other way.
pub struct Sink<'a> {
    reply: &'a mut Reply,
    summary: &'a mut Summary,
    pub variables: &'a mut Variables,
}

impl<'a> Sink<'a> {
    pub fn new(reply: &'a mut Reply, summary: &'a mut Summary, variables: &'a mut Variables) -> Self {
        Self { reply, summary, variables }
    }

    #[inline]
    pub fn reply(&self) -> &Reply {
        self.reply
    }

    #[inline]
    pub fn calls(&self) -> &Calls {
        &self.reply.calls
    }

    #[inline]
    pub fn limits(&self) -> Limits {
        self.reply.budget.limits
    }

    #[inline]
    pub fn keeps_turn(&self) -> bool {
        self.reply.turn.is_some()
    }

    #[inline(always)]
    pub fn apply(&mut self, op: Op) -> Result<(), Fault> {
        self.summary.add(&op);
        self.reply.apply(op)
    }

    /// Returns the new call.
    pub fn open_call(&mut self, choice: i64, kind: CallKind) -> Result<usize, Fault> {
        self.apply(Op::OpenCall { choice, kind })?;
        Ok(self.calls().len() - 1)
    }

    #[inline]
    pub fn call(&mut self, call: usize, op: CallOp) -> Result<(), Fault> {
        self.apply(Op::Call(call, op))
    }

    pub fn call_frame(&mut self, call: usize, stage: Stage) -> Result<(), Fault> {
        self.apply(Op::CallFrame(Some((call, stage))))
    }

    /// The frame is of no use to a client.
    pub fn drop_frame(&mut self) -> Result<(), Fault> {
        self.apply(Op::CallFrame(None))
    }

    pub fn delta(&mut self, target: Target, piece: Piece) -> Result<(), Fault> {
        self.apply(Op::Delta(target, piece))
    }

    /// Adds `text` if it is a string. Returns where it went.
    #[inline]
    pub fn text(&mut self, kind: TextKind, choice: i64, slot: Option<Slot>, text: Value) -> Result<Target, Fault> {
        let target = Target::Text { kind, choice, slot };
        if text.is_string() {
            self.delta(target, Piece::of_text(text))?;
        }
        Ok(target)
    }

    /// Takes a usage object, and returns it if it holds any figure.
    #[inline]
    pub fn usage<'v>(&mut self, usage: Value<'v>) -> Result<Option<Value<'v>>, Fault> {
        if !usage.members().any(|member| member.kind() == Kind::Number) {
            return Ok(None);
        }
        self.apply(Op::Usage(usage.raw())).map(|()| Some(usage))
    }

    /// Takes a finish reason that the payload has as the string `word`.
    pub fn final_reason(&mut self, choice: i64, reason: Reason, word: Value) -> Result<(), Fault> {
        self.apply(Op::Reason { choice, reason, word: &word.text(), certainty: Certainty::Final, place: word.range() })
    }

    /// Edits a block of the turn, which thereby grows by `bytes`.
    #[inline]
    pub fn edit_turn(&mut self, block: BlockId, bytes: usize, mut edit: impl FnMut(&mut Draft)) -> Result<(), Fault> {
        self.apply(Op::Turn(TurnOp::Edit { block, bytes, edit: &mut edit }))
    }
}

/// The frames that a whole reply is unfolded into. They can be many times its size, and are all held at once.
pub struct Unfolding {
    frames: Vec<(Vec<u8>, Vec<u8>)>,
    bytes: usize,
    limits: Limits,
}

impl Unfolding {
    pub fn new(limits: Limits) -> Self {
        Self { frames: Vec::new(), bytes: 0, limits }
    }

    pub fn count(&self) -> usize {
        self.frames.len()
    }

    pub fn add(&mut self, event: &str, fill: impl FnOnce(&mut Members)) {
        if self.bytes <= self.limits.buffered_bytes {
            let mut payload = new_object(fill);
            payload.shrink_to_fit();
            self.bytes += event.len() + payload.len();
            self.frames.push((event.into(), payload));
        }
    }

    pub fn finish(self) -> Result<Read, Fault> {
        let fits = self.bytes <= self.limits.buffered_bytes;
        if fits { Ok(Read::Unfolded(self.frames)) } else { Err(self.limits.buffer_fault()) }
    }
}

/// Fails if a payload is an error. `error` is its member of that name; `body` is the member that marks it as its wire's.
#[inline(always)]
pub fn check_for_error(payload: Payload, error: Value, body: Value) -> Result<(), Fault> {
    if !error.is_empty() {
        return Err(Fault::provider(error.raw()));
    }
    let is_error = payload.frame.is_error() || body.is("error") || body.is_null() && is_plain_error(payload);
    if is_error { Err(Fault::provider(payload.root.raw())) } else { Ok(()) }
}

/// The errors of vLLM and Mistral, and those that web frameworks and proxies answer with.
#[inline(never)]
fn is_plain_error(payload: Payload) -> bool {
    let [object, kind, message, detail] = payload.root.pick(["object", "type", "message", "detail"]);
    let bare = payload.frame.content == Content::Bare;
    object.is("error") || kind.is("error") || bare && (message.is_string() || !detail.is_empty())
}

/// A frame's position for something. One that can't be read is a fault, since taking it as missing could cross calls.
#[inline]
pub fn read_index(index: Value) -> Result<Option<i64>, Fault> {
    match index.int() {
        None if !index.is_null() => Err(Fault::protocol("an index is not a whole number of at most 18 digits")),
        index => Ok(index),
    }
}

/// The first of these token counts that is above zero.
pub fn count<const N: usize>(figures: [Value; N]) -> i64 {
    // What has been through a protobuf `Struct` has `5.0` for `5`.
    let whole = |figure: &Value| whole_number(figure.raw().strip_suffix(b".0").unwrap_or(figure.raw()));
    figures.iter().filter_map(whole).find(|&figure| figure > 0).unwrap_or(0)
}

pub fn late_arguments() -> Fault {
    Fault::protocol("arguments arrived for a call that had already ended")
}

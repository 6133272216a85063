//! Operations: what a frame means, in words that belong to no wire.

use std::ops::Range;

use super::event::{Broken, Correction, Reason, Source, TextKind};
use super::piece::Piece;
use crate::json::{Draft, Value};

/// Names a block that is not a call: text, reasoning, a tool that the provider runs. Providers reuse, skip and omit
/// their own numbers, so decoders count blocks themselves. A call is named by its position in `Calls`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BlockId(pub u64);

impl BlockId {
    /// Returns this ID, and moves on to the next.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self(self.0 + 1))
    }
}

pub enum Op<'a> {
    /// The reply's ID and model. The first that is given of each counts.
    Start {
        id: Value<'a>,
        model: Value<'a>,
    },
    /// Another model has taken over.
    Model(Value<'a>),
    Resumption(Resumption),
    /// The frame's sequence number.
    Number(Option<i64>),
    /// The frame is about this choice. Any but choice 0 must be named here before it is used.
    Choice(i64),
    /// The frame is about a block that is not a call.
    Block(BlockFrame),
    /// The frame is about a call, or with `None`, adds nothing and is of no use to a client.
    CallFrame(Option<(usize, Stage)>),
    /// The frame lacks an ID or an index that clients need if it is about a call.
    LacksKeys,
    /// Opens the next call.
    OpenCall {
        choice: i64,
        kind: CallKind,
    },
    Call(usize, CallOp<'a>),
    Delta(Target, Piece<'a>),
    /// The call or result of a built-in or provider-run tool.
    Item {
        kind: &'a str,
        json: &'a [u8],
        needs_result: bool,
    },
    Notice(Correction),
    /// A usage object, which replaces the one before.
    Usage(&'a [u8]),
    /// An object, with no white space around it, whose members are added to the usage.
    MoreUsage(&'a [u8]),
    /// A finish reason. `word` is the provider's, and `place` where the payload has it.
    Reason {
        choice: i64,
        reason: Reason,
        word: &'a str,
        certainty: Certainty,
        place: Range<usize>,
    },
    /// The reply stops in a way that can be resumed, so nothing that has closed was cut.
    Pause,
    Turn(TurnOp<'a>),
    /// The decoder now holds this many bytes more, which count against the limit.
    Hold(usize),
    Release(usize),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Resumption {
    #[default]
    Impossible,
    /// If the connection breaks, the client can ask for the rest.
    Possible,
    /// This stream is such a rest, so the client has had events that we have not seen.
    Resumed,
}

#[derive(Clone, Copy)]
pub struct BlockFrame {
    pub id: BlockId,
    /// The provider's number for the block.
    pub index: Option<i64>,
    pub start: Option<BlockStart>,
    pub stops: bool,
    /// The provider takes the block back as it stops.
    pub incomplete: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BlockStart {
    Given,
    /// The block is a built-in tool that the client will run.
    ClientTool,
    /// The frame is not a start, but it is the first of its block.
    Implied,
}

impl BlockFrame {
    pub fn new(id: BlockId, index: Option<i64>, start: Option<BlockStart>) -> Self {
        Self { id, index, start, stops: false, incomplete: false }
    }
}

/// Which of a call's events a frame is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Header,
    Arguments,
    /// Arguments that the client has had before, in a reply that paused.
    Replayed,
    FinalValue,
    Stop,
    /// A stop that Anthropic marks `incomplete`.
    Incomplete,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallKind {
    #[default]
    Function,
    /// Chat's `function_call`, from before `tool_calls`.
    Legacy,
    /// Its arguments are free text, not JSON.
    Custom,
}

pub enum CallOp<'a> {
    /// Gives the call the ID that it lacks, and this name. Empty ones are passed over.
    Label {
        id: &'a str,
        name: &'a str,
    },
    ExtendName(&'a str),
    /// The provider's number for the call.
    Index(i64),
    /// Keeps the members of `object` that are not `known`: at `level` 0 beside the ID, at 1 in a nested object.
    Fields {
        level: usize,
        object: Value<'a>,
        known: &'a [&'a str],
    },
    /// The arguments in the call's header.
    Opening(Piece<'a>),
    FinalValue(Source, Piece<'a>),
    /// Deltas went missing or came from another call, so only a final value can be trusted.
    Spoil,
    /// The call may be no more than a repeated header, so blank arguments do not make it a call.
    RequireArguments,
    /// The provider may withdraw the call until it gives a finish reason.
    Provisional,
    /// The provider says that more of the call will come.
    Continue,
    /// The provider marks the call's end. It settles if it is whole as it stands.
    Close,
    /// Like `Close`, but a later frame may hold better arguments, so it does not settle.
    CloseAndWait,
    /// Like `Close`, but a string in it was to continue, so only a clean end shows that it is whole.
    CloseInDoubt,
    /// Something has followed the call. If it has closed, it has ended, unless more of it comes.
    Followed,
    /// Like `Followed`, and nothing more can come, so it settles if it has closed.
    End,
    Damage(Broken),
    Withdraw,
    Notice(Correction),
}

/// Where a delta's piece goes.
#[derive(Clone, Copy)]
pub enum Target {
    Text {
        kind: TextKind,
        choice: i64,
        slot: Option<Slot>,
    },
    Call(usize),
    /// The input of a tool that the provider runs.
    Input(BlockId),
    Nowhere,
}

/// The string member of a block in the turn that a text is added to.
pub type Slot = (BlockId, &'static str);

/// How far a finish reason can be trusted before the terminal event.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Certainty {
    /// None has come, or more of a call has come since.
    #[default]
    Missing,
    /// It came with a piece of a call, from a server that may put one on every chunk.
    Provisional,
    Final,
}

/// A change to the turn, which matters only if that is kept.
pub enum TurnOp<'a> {
    /// Edits a block, which gets its place if it has none. `bytes` is how much it grows.
    Edit {
        block: BlockId,
        bytes: usize,
        edit: &'a mut dyn FnMut(&mut Draft),
    },
    /// Gives a call the next place. A call that opens gets one by itself.
    PlaceCall(usize),
    Clear,
}

//! The words that all wires share: the operations that a decoder gives, and the events that come of them.

mod event;
mod op;
mod piece;
mod summary;

pub use event::{Broken, Correction, Event, Events, Item, PlainText, Reason, Source, TextKind, Tokens};
pub use op::{
    BlockFrame, BlockId, BlockStart, CallKind, CallOp, Certainty, Op, Resumption, Slot, Stage, Target, TurnOp,
};
pub use piece::Piece;
pub use summary::{Subject, Summary};

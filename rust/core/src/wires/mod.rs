//! The wires. Each has a folder with a decoder, which says what a frame means, and an encoder, which only spells.

mod blocks;
mod decoder;
mod encoder;
mod envelope;
mod lists;
mod openai;
mod spec;

mod anthropic;
mod chat;
mod converse;
mod gemini;
mod interactions;
mod responses;

pub(crate) use decoder::{Decoder, Read, Sink};
pub use encoder::Failure;
pub(crate) use encoder::{Encoder, Indexing, OutCall, PlacedBlock, Step, Style, Writer};
pub(crate) use spec::Spec;

use crate::json::{Document, Value};
use crate::model::Tokens;
use crate::reply::Reply;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Responses,
    Chat,
    Anthropic,
    Gemini,
    Converse,
    Interactions,
}

impl Wire {
    pub const ALL: [Self; 6] =
        [Self::Responses, Self::Chat, Self::Anthropic, Self::Gemini, Self::Converse, Self::Interactions];

    pub(crate) fn spec(self) -> &'static Spec {
        match self {
            Self::Responses => &responses::SPEC,
            Self::Chat => &chat::SPEC,
            Self::Anthropic => &anthropic::SPEC,
            Self::Gemini => &gemini::SPEC,
            Self::Converse => &converse::SPEC,
            Self::Interactions => &interactions::SPEC,
        }
    }

    pub fn name(self) -> &'static str {
        self.spec().name
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|wire| wire.name() == name)
    }

    pub fn tokens(self, usage: Value) -> Tokens {
        (self.spec().tokens)(usage)
    }

    /// The reply's token counts so far, if it has given any.
    pub fn tokens_of(self, reply: &Reply) -> Option<Tokens> {
        Document::parse(&reply.usage, usize::MAX).ok().map(|usage| self.tokens(usage.root()))
    }

    /// The turn as a JSON array, if it was kept.
    pub fn turn(self, reply: &Reply) -> Option<Vec<u8>> {
        reply.turn.as_ref().map(|turn| (self.spec().turn)(turn, &reply.calls))
    }
}

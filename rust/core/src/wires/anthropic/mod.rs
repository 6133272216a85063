//! Anthropic's Messages wire.

mod decode;
mod encode;
mod turn;
mod unfold;
mod usage;

use super::encoder::{Indexing, Style};
use super::spec::Spec;
use crate::framing::Framing;

pub static SPEC: Spec = Spec {
    name: "anthropic",
    new_decoder: || Box::<decode::AnthropicDecoder>::default(),
    new_encoder: || Box::new(encode::AnthropicEncoder),
    style: Style {
        indexing: Indexing::Positions,
        splits_calls: true,
        quotes_sentence: true,
        takes_comments: true,
        stops_are_final: true,
        resumes_unasked: false,
        event_members: Some(&["type", "index", "content_block", "delta", "replayed", "message", "error"]),
    },
    binary: Some(Framing::BinaryChunks),
    tokens: usage::tokens,
    turn: turn::write,
    reply_around: |_| None,
};

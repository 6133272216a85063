//! Gemini's Interactions wire.

mod decode;
mod encode;
mod turn;
mod unfold;

use super::encoder::{Indexing, Style};
use super::spec::Spec;

pub static SPEC: Spec = Spec {
    name: "interactions",
    new_decoder: || Box::<decode::InteractionsDecoder>::default(),
    new_encoder: || Box::<encode::InteractionsEncoder>::default(),
    style: Style {
        indexing: Indexing::Unique,
        splits_calls: true,
        quotes_sentence: true,
        takes_comments: true,
        stops_are_final: true,
        resumes_unasked: false,
        event_members: Some(&["event_type", "event_id", "index", "step", "delta", "interaction", "error"]),
    },
    binary: None,
    tokens: decode::tokens,
    turn: turn::write,
    reply_around: |_| None,
};

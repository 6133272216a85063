//! Google's Gemini wire. It has no terminal event, so a reply ends with its input.

mod decode;
mod encode;
mod partial;
mod turn;

use super::encoder::{Indexing, Style};
use super::spec::Spec;

pub static SPEC: Spec = Spec {
    name: "gemini",
    new_decoder: || Box::<decode::GeminiDecoder>::default(),
    new_encoder: || Box::<encode::GeminiEncoder>::default(),
    style: Style {
        indexing: Indexing::Calls,
        splits_calls: false,
        quotes_sentence: false,
        // The SDK reads any line but `data: ` as JSON.
        takes_comments: false,
        stops_are_final: true,
        resumes_unasked: false,
        event_members: None,
    },
    binary: None,
    tokens: decode::tokens,
    turn: turn::write,
    reply_around: |_| None,
};

//! Bedrock's Converse wire. It has no terminal event, since usage follows the stop reason.

mod decode;
mod encode;
mod turn;
mod unfold;

use super::encoder::{Indexing, Style};
use super::spec::Spec;
use crate::framing::Framing;

pub static SPEC: Spec = Spec {
    name: "converse",
    new_decoder: || Box::<decode::ConverseDecoder>::default(),
    new_encoder: || Box::new(encode::ConverseEncoder),
    style: Style {
        indexing: Indexing::Unique,
        splits_calls: true,
        quotes_sentence: true,
        takes_comments: false,
        stops_are_final: true,
        resumes_unasked: false,
        event_members: Some(&["contentBlockIndex", "start", "delta", "p"]),
    },
    binary: Some(Framing::Binary),
    tokens: decode::tokens,
    turn: turn::write,
    reply_around: |_| None,
};

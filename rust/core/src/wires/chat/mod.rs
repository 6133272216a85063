//! OpenAI's Chat Completions wire, and its many imitations.

mod decode;
mod encode;
mod routing;
mod turn;
mod unfold;

use super::encoder::{Indexing, Style};
use super::openai;
use super::spec::Spec;

pub static SPEC: Spec = Spec {
    name: "chat",
    new_decoder: || Box::<decode::ChatDecoder>::default(),
    new_encoder: || Box::<encode::ChatEncoder>::default(),
    style: Style {
        indexing: Indexing::Calls,
        splits_calls: true,
        quotes_sentence: false,
        takes_comments: true,
        stops_are_final: true,
        resumes_unasked: false,
        event_members: None,
    },
    binary: None,
    tokens: openai::tokens,
    turn: turn::write,
    reply_around: |message| {
        let is_message = message.get("role").is_string() && message.get("choices").is_null();
        is_message.then_some([r#"{"object":"chat.completion","choices":[{"message":"#, "}]}"])
    },
};

//! OpenAI's Responses wire.

mod decode;
mod encode;
mod item_ids;
mod items;
mod lookup;
mod other_items;
mod terminal;
mod turn;
mod unfold;

use super::encoder::{Indexing, Style};
use super::openai;
use super::spec::Spec;

pub static SPEC: Spec = Spec {
    name: "responses",
    new_decoder: || Box::<decode::ResponsesDecoder>::default(),
    new_encoder: || Box::<encode::ResponsesEncoder>::default(),
    style: Style {
        indexing: Indexing::Unique,
        splits_calls: true,
        quotes_sentence: false,
        takes_comments: true,
        stops_are_final: false,
        resumes_unasked: true,
        event_members: Some(&[
            "type",
            "sequence_number",
            "output_index",
            "item_id",
            "call_id",
            "item",
            "delta",
            "name",
            "arguments",
            "input",
            "obfuscation",
            "response",
            "error",
        ]),
    },
    binary: None,
    tokens: openai::tokens,
    turn: turn::write,
    reply_around: |item| {
        let [kind, object] = item.pick(["type", "object"]);
        let is_item = kind.is_string() && !kind.is("error") && !kind.word().contains(&b'.') && !object.is("response");
        is_item.then_some([r#"{"object":"response","status":"completed","output":["#, "]}"])
    },
};

//! How Gemini chunks are spelled.

use super::chunks::{ChunkWriter, Spelling, copy_what_fits};
use super::{Failure, REFUSED};
use crate::calls::{Call, Source, Verdict};
use crate::json::Value;
use crate::json::write::{self, Edits, Members};
use crate::reply::Choice;
use crate::sse::blocks::Block;
use crate::wires::gemini;

#[derive(Default)]
pub struct Gemini;

fn parts(candidate: Value) -> Value {
    candidate.get("content").get("parts")
}

fn is_call(part: Value) -> bool {
    part.get("functionCall").is_object()
}

impl Spelling for Gemini {
    const CHOICES: &str = "candidates";
    const FINISH_REASON: &str = "finishReason";
    const USAGE: &str = "usageMetadata";
    const TAKES_DONE: bool = false;

    fn is_sound(block: &Block) -> bool {
        block.standard && block.only_data
    }

    fn choice_index(candidate: Value, place: i64) -> i64 {
        candidate.get("index").int().unwrap_or(place)
    }

    fn finishes(word: Value) -> bool {
        gemini::is_given(word)
    }

    fn has_content(candidate: Value) -> bool {
        parts(candidate).items().any(|part| !is_call(part))
            || candidate.members().any(|member| !member.key_in(&["content", "index", "finishReason", "finishMessage"]))
    }

    fn cut_out_calls(candidate: Value, edits: &mut Edits) {
        let parts = parts(candidate);
        if parts.items().any(is_call) {
            edits.push((parts.range(), write::new_array(parts.items().filter(|&part| !is_call(part)).map(Value::raw))));
        }
    }

    fn copy_envelope(chunk: Value, envelope: &mut Members) {
        copy_what_fits(chunk, &["candidates", "usageMetadata", "error"], envelope);
    }

    fn is_standard(chunk: Value, calls: &[Call]) -> bool {
        let parts = chunk.get("candidates").items().flat_map(|candidate| parts(candidate).items());
        let mut calls = calls.iter();
        let as_written = |part: Value| {
            let [name, arguments] = part.get("functionCall").pick(["name", "args"]);
            let whole = |call: &Call| call.verdict == Verdict::Whole && call.arguments.source == Source::Opening;
            !name.is_empty()
                && calls.next().is_some_and(|call| whole(call) && call.arguments.settled() == arguments.raw())
        };
        parts.filter(|&part| is_call(part)).all(as_written) && calls.next().is_none()
    }

    fn write_call(call: &Call, _number: i64, writer: &mut ChunkWriter) {
        writer.chunk(call.choice, |candidate| {
            let parts = write::new_array([gemini::write_call(call)]);
            candidate.object("content", |content| _ = content.string("role", "model").raw("parts", parts));
        });
    }

    fn write_no_content(_candidate: &mut Members) {}

    fn finish_reason(choice: &Choice) -> &str {
        if choice.provider_reason.is_empty() { "STOP" } else { &choice.provider_reason }
    }

    fn write_error(failure: &Failure, error: &mut Members) {
        let (code, status) = if failure.code == REFUSED { (403, "PERMISSION_DENIED") } else { (500, "INTERNAL") };
        failure.describe(error.int("code", code).string("status", status));
    }
}

//! How Chat chunks are spelled.

use super::chunks::{ChunkWriter, Spelling, copy_what_fits};
use super::{Failure, write_openai_error};
use crate::Set;
use crate::calls::Call;
use crate::event::Reason;
use crate::json::Value;
use crate::json::write::{self, Edits, Members, new_object};
use crate::reply::Choice;
use crate::sse::blocks::Block;
use crate::wires::chat;

const CALLS: [&str; 2] = ["tool_calls", "function_call"];

#[derive(Default)]
pub struct Chat {
    /// The choices that have been sent their role. The SDK joins a role that comes twice.
    introduced: Set<i64>,
}

fn write_entry(call: &Call, number: i64, writer: &mut ChunkWriter, fill: impl FnOnce(&mut Members)) {
    writer.chunk(call.choice, |choice| {
        choice.object("delta", |delta| {
            let entries = delta.key("tool_calls");
            entries.push(b'[');
            write::object(entries, |entry| fill(entry.int("index", number)));
            entries.push(b']');
        });
        choice.raw("finish_reason", "null");
    });
}

impl Spelling for Chat {
    const CHOICES: &str = "choices";
    const FINISH_REASON: &str = "finish_reason";
    const USAGE: &str = "usage";
    const TAKES_DONE: bool = true;

    fn is_sound(block: &Block) -> bool {
        block.standard
    }

    fn event<'a>(block: &Block<'a>) -> &'a [u8] {
        block.event
    }

    fn choice_index(choice: Value, _place: i64) -> i64 {
        choice.get("index").int().unwrap_or(0)
    }

    fn has_content(choice: Value) -> bool {
        let is_content = |field: Value| !field.is_empty() && !field.key_in(&CALLS) && !field.key_in(&["role", "index"]);
        choice.get("delta").members().any(is_content)
    }

    fn cut_out_calls(choice: Value, edits: &mut Edits) {
        for part in choice.pick(["delta", "message"]) {
            if part.members().any(|field| field.key_in(&CALLS) && !field.is_empty()) {
                edits.push((part.range(), new_object(|rest| _ = rest.copy(part, &[CALLS[0], CALLS[1], "role"]))));
            }
        }
    }

    fn complete(chunk: Value, edits: &mut Edits) {
        let choices = chunk.get("choices");
        if choices.is_null() && chunk.get("object").is("chat.completion.chunk") {
            edits.push(write::set_member(chunk, "choices", b"[]".into()));
        }
        let lacking = choices.items().filter(|choice| choice.is_object() && choice.get("delta").is_null());
        edits.extend(lacking.map(|choice| write::set_member(choice, "delta", b"{}".into())));
    }

    fn copy_envelope(chunk: Value, envelope: &mut Members) {
        copy_what_fits(chunk, &["choices", "usage", "obfuscation", "object", "error"], envelope);
        // The SDK passes over a chunk that is not marked as one.
        envelope.string("object", "chat.completion.chunk");
    }

    fn sent(&mut self, choice: Value, index: i64) {
        if !choice.get("delta").get("role").is_empty() {
            self.introduced.insert(index);
        }
    }

    fn withheld(&mut self, index: i64, writer: &mut ChunkWriter) {
        if self.introduced.insert(index) {
            writer
                .chunk(index, |choice| _ = choice.raw("delta", r#"{"role":"assistant"}"#).raw("finish_reason", "null"));
        }
    }

    fn write_call(call: &Call, number: i64, writer: &mut ChunkWriter) {
        let (kind, key) = chat::call_words(call);
        write_entry(call, number, writer, |entry| chat::write_call(call, false, entry));
        write_entry(call, number, writer, |entry| {
            _ = entry.object(kind, |body| _ = body.string(key, call.arguments.settled()))
        });
    }

    fn write_no_content(choice: &mut Members) {
        choice.raw("delta", "{}");
    }

    fn finish_reason(choice: &Choice) -> &str {
        if choice.reason() == Reason::Other { &choice.provider_reason } else { choice.reason().name() }
    }

    fn write_error(failure: &Failure, error: &mut Members) {
        write_openai_error(failure, error);
    }
}

//! A whole Converse reply, where a stream was expected.

use crate::fault::Fault;
use crate::json::Value;
use crate::json::write::Members;
use crate::limits::Limits;
use crate::model::Piece;
use crate::wires::decoder::{Read, Unfolding};

/// The events that a whole reply would have been streamed as.
pub fn unfold(reply: Value, limits: Limits) -> Result<Read, Fault> {
    const STOP_MEMBERS: [&str; 2] = ["stopReason", "additionalModelResponseFields"];
    let mut events = Unfolding::new(limits);
    events.add("messageStart", |event| _ = event.string("role", "assistant"));
    let content = reply.get("output").get("message").get("content");
    for (block, index) in content.items().filter(|block| block.is_object()).zip(0..) {
        unfold_block(block, index, &mut events);
        events.add("contentBlockStop", |event| _ = event.int("contentBlockIndex", index));
    }
    events.add("messageStop", |event| {
        for member in reply.members().filter(|member| member.key_in(&STOP_MEMBERS)) {
            event.raw(member.key_body(), member.raw());
        }
    });
    events.add("metadata", |event| _ = event.copy(reply, &["output", STOP_MEMBERS[0], STOP_MEMBERS[1]]));
    events.finish()
}

fn unfold_block(block: Value, index: i64, events: &mut Unfolding) {
    let [text, tool_use, result, reasoning, cited, image] =
        block.pick(["text", "toolUse", "toolResult", "reasoningContent", "citationsContent", "image"]);
    let mut add = |name: &str, key: &str, fill: &dyn Fn(&mut Members)| {
        events.add(name, |event| _ = event.int("contentBlockIndex", index).object(key, fill));
    };
    // Each of these starts with all but one member, which then comes as a delta.
    let started = [("toolUse", tool_use, "input"), ("toolResult", result, "content"), ("image", image, "source")];
    if let Some((key, part, late)) = started.into_iter().find(|(_, part, _)| part.is_object()) {
        add("contentBlockStart", "start", &|start| _ = start.object(key, |inner| _ = inner.copy(part, &[late])));
        let value = part.get(late);
        if !value.is_null() {
            add("contentBlockDelta", "delta", &|delta| match key {
                "toolUse" if !value.is_string() => {
                    _ = delta.object(key, |it| _ = it.string(late, Piece::of(value).spelling))
                }
                "toolResult" => _ = delta.raw(key, value.raw()),
                _ => _ = delta.object(key, |inner| _ = inner.raw(late, value.raw())),
            });
        }
        return;
    }
    let texts = std::iter::once(text).chain(cited.get("content").items().map(|part| part.get("text")));
    for text in texts.filter(|text| text.is_string()) {
        add("contentBlockDelta", "delta", &|delta| _ = delta.raw("text", text.raw()));
    }
    for citation in cited.get("citations").items() {
        add("contentBlockDelta", "delta", &|delta| _ = delta.raw("citation", citation.raw()));
    }
    let [thought, redacted] = reasoning.pick(["reasoningText", "redactedContent"]);
    for member in thought.members().chain([redacted]).filter(|member| member.is_string()) {
        add("contentBlockDelta", "delta", &|delta| {
            delta.object("reasoningContent", |inner| _ = inner.raw(member.key_body(), member.raw()));
        });
    }
}

//! A whole message, where a stream was expected.

use crate::fault::Fault;
use crate::json::Value;
use crate::json::write::{Members, new_object};
use crate::limits::Limits;
use crate::wires::decoder::{Read, Unfolding};

/// The events that a message with content would have been streamed as.
pub fn unfold(message: Value, is_whole: bool, limits: Limits) -> Result<Read, Fault> {
    const LATE: [&str; 4] = ["content", "stop_reason", "stop_sequence", "stop_details"];
    let mut events = Unfolding::new(limits);
    let mut add = |kind: &str, fill: &dyn Fn(&mut Members)| events.add("", |event| fill(event.string("type", kind)));
    add("message_start", &|event| {
        event.object("message", |start| _ = start.copy(message, &LATE).raw("content", "[]").raw("stop_reason", "null"));
    });
    for (block, index) in message.get("content").items().filter(|block| block.is_object()).zip(0..) {
        let text = block.get("text");
        let empty = new_object(|empty| _ = empty.copy(block, &["text"]).string("text", ""));
        let is_text = text.is_string() && !block.get("type").is("tool_use");
        let start = if is_text { &empty[..] } else { block.raw() };
        add("content_block_start", &|event| _ = event.int("index", index).raw("content_block", start));
        if is_text {
            let delta = new_object(|delta| _ = delta.string("type", "text_delta").raw("text", text.raw()));
            add("content_block_delta", &|event| _ = event.int("index", index).raw("delta", &delta));
        }
        add("content_block_stop", &|event| _ = event.int("index", index));
    }
    if !message.get("stop_reason").is_null() {
        add("message_delta", &|event| {
            event.object("delta", |delta| {
                for member in message.members().filter(|member| member.key_in(&LATE[1..])) {
                    delta.raw(member.key_body(), member.raw());
                }
            });
            event.object("usage", |usage| _ = usage.copy(message.get("usage"), &[]));
        });
    }
    if is_whole {
        add("message_stop", &|_| {});
    }
    events.finish()
}

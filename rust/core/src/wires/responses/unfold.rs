//! A whole response, where a stream was expected.

use crate::fault::Fault;
use crate::json::Value;
use crate::json::write::{self, new_object};
use crate::limits::Limits;
use crate::wires::decoder::{Read, Unfolding};

/// A longer item ID is left out of the events of the item's parts, where it would multiply the size.
const LONGEST_REPEATED_ID: usize = 128;

/// The events that a whole response would have been streamed as.
pub fn unfold(response: Value, limits: Limits) -> Result<Read, Fault> {
    let mut events = Unfolding::new(limits);
    let mut add = |kind: &str, fill: &dyn Fn(&mut write::Members)| {
        let number = events.count() as i64;
        events.add("", |event| fill(event.string("type", format!("response.{kind}")).int("sequence_number", number)));
    };
    let status = response.get("status");
    let start = new_object(|start| {
        _ = start.copy(response, &["output", "status", "usage"]).raw("output", "[]").string("status", "in_progress")
    });
    add("created", &|event| _ = event.raw("response", &start));
    for (item, index) in response.get("output").items().filter(|item| item.is_object()).zip(0..) {
        let item_id = Some(item.get("id")).filter(|id| (1..=LONGEST_REPEATED_ID).contains(&id.body().len()));
        let is_message = item.get("type").is("message");
        let empty_message = new_object(|message| _ = message.copy(item, &["content"]).raw("content", "[]"));
        let header = if is_message { &empty_message[..] } else { item.raw() };
        add("output_item.added", &|event| _ = event.int("output_index", index).raw("item", header));
        for (part, place) in item.get("content").items().zip(0..).filter(|_| is_message) {
            let (kind, key) =
                if part.get("type").is("refusal") { ("refusal", "refusal") } else { ("output_text", "text") };
            let mut add_for_part = |kind: &str, key: &str, json: &[u8]| {
                add(kind, &|event| {
                    item_id.into_iter().for_each(|id| _ = event.raw("item_id", id.raw()));
                    event.int("output_index", index).int("content_index", place).raw(key, json);
                });
            };
            let text = [b"\"", part.get(key).body(), b"\""].concat();
            add_for_part(
                "content_part.added",
                "part",
                &new_object(|empty| _ = empty.copy(part, &[key]).string(key, "")),
            );
            add_for_part(&format!("{kind}.delta"), "delta", &text);
            add_for_part(&format!("{kind}.done"), key, &text);
            add_for_part("content_part.done", "part", part.raw());
        }
        if !item.get("status").is("in_progress") || !status.is_string() || status.is("completed") {
            add("output_item.done", &|event| _ = event.int("output_index", index).raw("item", item.raw()));
        }
    }
    let last = ["incomplete", "failed"].into_iter().find(|word| status.is(word)).unwrap_or("completed");
    add(last, &|event| _ = event.raw("response", response.raw()));
    events.finish()
}

//! A whole interaction, where a stream was expected.

use crate::fault::Fault;
use crate::json::Value;
use crate::json::write::Members;
use crate::limits::Limits;
use crate::wires::decoder::{Read, Unfolding};

/// The events that a whole interaction would have been streamed as.
pub fn unfold(interaction: Value, limits: Limits) -> Result<Read, Fault> {
    let mut events = Unfolding::new(limits);
    let mut add =
        |kind: &str, fill: &dyn Fn(&mut Members)| events.add(kind, |event| fill(event.string("event_type", kind)));
    add("interaction.created", &|event| {
        event.object("interaction", |start| {
            start.copy(interaction, &["steps", "status", "usage"]).string("status", "in_progress");
        });
    });
    for (step, index) in interaction.get("steps").items().filter(|step| step.is_object()).zip(0..) {
        let [kind, content, summary, signature] = step.pick(["type", "content", "summary", "signature"]);
        let (is_output, is_thought) = (kind.is("model_output"), kind.is("thought"));
        let streamed: &[&str] = if is_output || is_thought { &["content", "summary", "signature"] } else { &[] };
        add("step.start", &|event| {
            _ = event.int("index", index).object("step", |start| _ = start.copy(step, streamed))
        });
        let mut add_delta = |fill: &dyn Fn(&mut Members)| {
            add("step.delta", &|event| _ = event.int("index", index).object("delta", fill));
        };
        for part in content.items().filter(|_| is_output) {
            add_delta(&|delta| _ = delta.copy(part, &["annotations"]));
            let annotations = part.get("annotations");
            if !annotations.is_empty() {
                add_delta(&|delta| {
                    _ = delta.string("type", "text_annotation_delta").raw("annotations", annotations.raw())
                });
            }
        }
        for part in summary.items().filter(|_| is_thought) {
            add_delta(&|delta| _ = delta.string("type", "thought_summary").raw("content", part.raw()));
        }
        if is_thought && signature.is_string() {
            add_delta(&|delta| _ = delta.string("type", "thought_signature").raw("signature", signature.raw()));
        }
        add("step.stop", &|event| _ = event.int("index", index));
    }
    add("interaction.completed", &|event| _ = event.object("interaction", |end| _ = end.copy(interaction, &["steps"])));
    events.finish()
}

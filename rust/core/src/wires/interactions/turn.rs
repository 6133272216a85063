//! The steps that go back into a history.

use crate::calls::Call;
use crate::json::Draft;
use crate::json::write::{self, Members, new_object};
use crate::turn::{Part, Turn};

/// The members of a `function_call` step with these arguments.
pub fn write_call(call: &Call, arguments: &[u8], step: &mut Members) {
    step.string("type", "function_call").string("id", call.client_id()).string("name", call.tool_name());
    call.extra[0].write_members(step.raw("arguments", arguments), &[]);
}

pub fn write(turn: &Turn, calls: &[Call]) -> Vec<u8> {
    write::new_array(turn.parts(calls).map(|part| match part {
        Part::Call(call) => new_object(|step| write_call(call, call.arguments.settled(), step)),
        Part::Block(step) => write_step(step),
    }))
}

/// The decoder keeps streamed text and its annotations on the step itself. Here they become a part of its content.
fn write_step(step: &Draft) -> Vec<u8> {
    const STREAMED: [&str; 2] = ["text", "annotations"];
    if step.get("text").is_none() {
        return step.to_json();
    }
    let key = if step.spelling("type") == b"thought" { "summary" } else { "content" };
    let text = new_object(|part| {
        part.string("type", "text");
        for (key, member) in step.members().filter(|(key, _)| STREAMED.contains(&key.as_str())) {
            member.write(part.key(key));
        }
    });
    let earlier = if let Some(Draft::List(parts)) = step.get(key) { &parts[..] } else { &[] };
    new_object(|whole| {
        step.write_members(whole, &[STREAMED[0], STREAMED[1], key]);
        whole.raw(key, write::new_array(earlier.iter().map(Draft::to_json).chain([text])));
    })
}

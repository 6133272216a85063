//! The assistant message that goes back into a history.

use crate::Set;
use crate::calls::Call;
use crate::json::write::{Members, new_object};
use crate::turn::{Part, Turn};

/// The members of a `tool_use` block with this input.
pub fn write_call(call: &Call, input: &[u8], block: &mut Members) {
    block.string("type", "tool_use").string("id", call.client_id()).string("name", call.tool_name());
    call.extra[0].write_members(block.raw("input", input), &[]);
}

/// The API refuses empty text and, from before a fallback, thinking and unanswered tools, so those are left out.
pub fn write(turn: &Turn, calls: &[Call]) -> Vec<u8> {
    fn spelled<'a>(part: &Part<'a>, key: &str) -> &'a [u8] {
        if let Part::Block(block) = part { block.spelling(key) } else { b"" }
    }
    let parts: Vec<_> = turn.parts(calls).collect();
    let fallback = parts.iter().rposition(|part| spelled(part, "type") == b"fallback").unwrap_or(0);
    let answered: Set<_> = parts.iter().map(|part| spelled(part, "tool_use_id")).collect();
    let is_refused = |place: usize, part: &Part| match spelled(part, "type") {
        b"text" => spelled(part, "text").is_empty(),
        b"thinking" | b"redacted_thinking" | b"connector_text" => place < fallback,
        b"server_tool_use" => place < fallback && !answered.contains(spelled(part, "id")),
        _ => false,
    };
    let mut blocks = Vec::new();
    for (_, part) in parts.iter().enumerate().filter(|&(place, part)| !is_refused(place, part)) {
        blocks.push(match part {
            Part::Block(block) => block.to_json(),
            Part::Call(call) => new_object(|block| write_call(call, call.arguments.settled(), block)),
        });
    }
    crate::turn::one_message("assistant", "content", &blocks)
}

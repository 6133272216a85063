//! The assistant message that goes back into a history.

use crate::calls::Call;
use crate::json::Draft;
use crate::json::write::{Members, new_object};
use crate::turn::{Part, Turn, one_message};

/// The `toolUse` member of a block, or with no `input` that of a block's start.
pub fn write_call(call: &Call, input: Option<&[u8]>, block: &mut Members) {
    block.object("toolUse", |tool_use| {
        tool_use.string("toolUseId", call.client_id()).string("name", call.tool_name());
        if let Some(input) = input {
            tool_use.raw("input", input);
        }
        call.extra[0].write_members(tool_use, &[]);
    });
}

pub fn write(turn: &Turn, calls: &[Call]) -> Vec<u8> {
    let blocks = turn.parts(calls).filter_map(|part| match part {
        Part::Call(call) => Some(new_object(|block| write_call(call, Some(call.arguments.settled()), block))),
        Part::Block(block) => write_block(block),
    });
    one_message("assistant", "content", &blocks.collect::<Vec<_>>())
}

/// The decoder keeps a block's pieces side by side, and here they get their nesting. Bedrock refuses empty text.
fn write_block(kept: &Draft) -> Option<Vec<u8>> {
    let json = |key| kept.get(key).map(Draft::to_json);
    let block = |key, fill: &dyn Fn(&mut Members)| Some(new_object(|block| _ = block.object(key, fill)));
    if let Some(redacted) = json("redactedContent") {
        return block("reasoningContent", &|reasoning| _ = reasoning.raw("redactedContent", &redacted));
    }
    if kept.get("reasoning").or(kept.get("signature")).is_some() {
        return block("reasoningContent", &|reasoning| {
            reasoning.object("reasoningText", |thought| {
                thought.raw("text", json("reasoning").unwrap_or(b"\"\"".into()));
                json("signature").into_iter().for_each(|signature| _ = thought.raw("signature", signature));
            });
        });
    }
    match (json("text"), json("citations")) {
        (None, None) => Some(kept.to_json()),
        _ if kept.spelling("text").is_empty() => None,
        (Some(text), Some(citations)) => block("citationsContent", &|cited| {
            cited.list_of_one("content", |part| _ = part.raw("text", &text)).raw("citations", &citations);
        }),
        _ => Some(kept.to_json()),
    }
}

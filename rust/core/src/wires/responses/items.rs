//! The kinds of event and of output item.

use std::borrow::Cow;

use crate::framing::Payload;
use crate::json::Value;

/// An event's type, without `response.`.
#[inline(always)]
pub fn event_type<'a>(payload: Payload<'a>, kind: Value<'a>) -> Cow<'a, [u8]> {
    let name = if kind.is_string() { kind.word() } else { Cow::Borrowed(payload.frame.event) };
    let start = if name.starts_with(b"response.") { b"response.".len() } else { 0 };
    match name {
        Cow::Borrowed(name) => Cow::Borrowed(&name[start..]),
        Cow::Owned(name) => Cow::Owned(name[start..].to_vec()),
    }
}

/// Whether events of this type have a `content_index`.
#[inline]
pub fn is_about_a_part(event: &[u8]) -> bool {
    event.starts_with(b"content_part.")
        || event.starts_with(b"output_text.")
        || event.starts_with(b"refusal.")
        || event.starts_with(b"reasoning_text.")
}

pub fn is_call(item: Value) -> bool {
    matches!(&*item.get("type").word(), b"function_call" | b"custom_tool_call")
}

/// Whether an item is a built-in tool that the client runs and answers.
pub fn needs_result(item: Value) -> bool {
    let [kind, environment, execution] = item.pick(["type", "environment", "execution"]);
    match &*kind.word() {
        b"apply_patch_call" | b"local_shell_call" | b"computer_call" | b"mcp_approval_request" => true,
        b"shell_call" => !environment.get("type").word().starts_with(b"container"),
        other => other.ends_with(b"_call") && execution.is("client"),
    }
}

/// Whether an item that is not a call belongs to a built-in tool.
pub fn is_built_in(kind: &[u8]) -> bool {
    kind.ends_with(b"_call") || kind.ends_with(b"_output") || kind.starts_with(b"mcp_") || kind == b"program"
}

/// A built-in that the client would run, had it not been cut off.
pub fn is_cut_built_in(item: Value) -> bool {
    needs_result(item) && item.get("status").is("incomplete")
}

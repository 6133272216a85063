//! The items that go back into a history.

use crate::calls::Call;
use crate::json::write::{self, Members, new_object};
use crate::model::CallKind;
use crate::turn::{Part, Turn};

/// A call's type, and the key of its arguments.
pub fn call_words(call: &Call) -> (&'static str, &'static str) {
    if call.kind == CallKind::Custom { ("custom_tool_call", "input") } else { ("function_call", "arguments") }
}

/// The members of a call's item. `item_id` is JSON, and is left out if it is empty.
pub fn write_call(call: &Call, item_id: &[u8], arguments: &[u8], status: &str, item: &mut Members) {
    let (kind, key) = call_words(call);
    item.string("type", kind);
    if !item_id.is_empty() {
        item.raw("id", item_id);
    }
    call.extra[0].write_members(item, &["id"]);
    item.string("call_id", call.client_id()).string("name", call.tool_name());
    item.string(key, arguments).string("status", status);
}

/// The provider's item ID for a call, as JSON.
pub fn item_id(call: &Call) -> &[u8] {
    call.extra[0].spelling("id")
}

pub fn write(turn: &Turn, calls: &[Call]) -> Vec<u8> {
    write::new_array(turn.parts(calls).map(|part| match part {
        Part::Call(call) => new_object(|it| write_call(call, item_id(call), call.arguments.settled(), "completed", it)),
        Part::Block(item) => item.to_json(),
    }))
}

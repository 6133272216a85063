//! The assistant message that a Chat stream's deltas add up to.

use crate::OrderedMap;
use crate::calls::Call;
use crate::fault::Fault;
use crate::json::write::{self, Members, new_object};
use crate::json::{Draft, Kind, Value};
use crate::model::{BlockId, CallKind, Op};
use crate::turn::{Part, Turn};
use crate::wires::decoder::Sink;

/// The turn has two blocks: the message, and what Mistral sends as a list of content parts.
pub const MESSAGE: BlockId = BlockId(0);
pub const LISTED: BlockId = BlockId(1);
/// Strings that are sent whole, and may be sent again. Any other comes in pieces.
const LABELS: [&str; 7] = ["role", "type", "id", "name", "format", "channel", "signature"];
const DEEPEST_MERGE: usize = 8;

/// Adds a delta's fields to the message, but for its calls and a list of content parts.
pub fn add(delta: Value, sink: &mut Sink) -> Result<(), Fault> {
    for field in distinct_members(delta).filter(|field| is_merged(*field)) {
        let (key, mut bytes) = (field.key_text(), 0);
        sink.edit_turn(MESSAGE, 0, |message| {
            let kept = message.member(&key);
            if matches!(kept, Draft::Unset) {
                bytes = key.len() + field.raw().len();
            } else if !is_idle(field) {
                bytes = growth(field);
            }
            merge(kept, field, DEEPEST_MERGE);
        })?;
        sink.apply(Op::Hold(bytes))?;
    }
    Ok(())
}

/// Of a repeated key the last counts, as in the SDKs.
fn distinct_members(object: Value) -> impl Iterator<Item = Value> {
    object.members().map(|member| (member.key(), member)).collect::<OrderedMap<_, _>>().into_values()
}

fn growth(field: Value) -> usize {
    if field.is_string() { field.body().len() } else { field.raw().len() }
}

fn is_merged(field: Value) -> bool {
    let listed_content = field.kind() == Kind::Array && field.key_in(&["content"]);
    !field.is_null() && !listed_content && !field.key_in(&["role", "index", "tool_calls", "function_call"])
}

/// Whether adding a field a second time would change nothing.
pub fn is_idle(field: Value) -> bool {
    !is_merged(field) || field.is_empty() || field.is_string() && field.key_in(&LABELS)
}

fn merge(draft: &mut Draft, value: Value, levels: usize) {
    match value.kind() {
        Kind::Null => {}
        Kind::String if !value.key_in(&LABELS) || value.is_empty() => draft.append(value.body()),
        Kind::Object if levels > 0 && !value.is_empty() => {
            for member in distinct_members(value).filter(|member| !member.is_null()) {
                merge(draft.member(&member.key_text()), member, levels - 1);
            }
        }
        Kind::Array if levels > 0 => {
            let list = draft.list();
            for item in value.items() {
                match list.last_mut().filter(|last| continues(last, item)) {
                    Some(last) => merge(last, item, levels - 1),
                    None => list.push(Draft::of(item, levels - 1)),
                }
            }
        }
        Kind::Object if !matches!(draft, Draft::Unset) && value.is_empty() => {}
        _ => *draft = Draft::of(value, 0),
    }
}

/// Whether a list item is more of the one before it, as OpenRouter's `reasoning_details` are.
fn continues(last: &Draft, item: Value) -> bool {
    let [index, kind, id, text, summary, signature] =
        item.pick(["index", "type", "id", "text", "summary", "signature"]);
    let same_id = id.is_empty() || matches!(last.spelling("id"), b"" | b"null") || last.spelling("id") == id.body();
    let is_piece = text.is_string() || summary.is_string() || signature.is_string();
    is_piece
        && !index.is_null()
        && last.spelling("index") == index.raw()
        && last.spelling("type") == kind.body()
        && same_id
}

/// The members of a `tool_calls` entry with these arguments.
pub fn write_call(call: &Call, arguments: &[u8], entry: &mut Members) {
    let (kind, _) = call_words(call);
    entry.string("id", call.client_id()).string("type", kind);
    entry.object(kind, |function| write_function(call, arguments, function));
    call.extra[0].write_members(entry, &[]);
}

/// The members of an entry's `function` or `custom`, and of a legacy `function_call`.
pub fn write_function(call: &Call, arguments: &[u8], function: &mut Members) {
    function.string("name", call.tool_name()).string(call_words(call).1, arguments);
    call.extra[1].write_members(function, &[]);
}

/// A call's type, and the key of its arguments.
pub fn call_words(call: &Call) -> (&'static str, &'static str) {
    if call.kind == CallKind::Custom { ("custom", "input") } else { ("function", "arguments") }
}

pub fn write(turn: &Turn, calls: &[Call]) -> Vec<u8> {
    let (message, listed) = (turn.block(MESSAGE), turn.block(LISTED));
    let write_entry = |part| match part {
        Part::Call(call) => Some(new_object(|entry| write_call(call, call.arguments.settled(), entry))),
        Part::Block(_) => None,
    };
    let calls: Vec<_> = turn.parts(calls).filter_map(write_entry).collect();
    let content = write_content(message, listed);
    let said = |(_, field): (_, &Draft)| !matches!(field, Draft::Text(text) if text.is_empty());
    let anything = !calls.is_empty() || message.members().chain(listed.members()).any(said);
    write::new_array(anything.then(|| {
        new_object(|object| {
            message.write_members(object.string("role", "assistant").raw("content", content), &["content"]);
            if !calls.is_empty() {
                object.raw("tool_calls", write::new_array(&calls));
            }
        })
    }))
}

fn write_content(message: &Draft, listed: &Draft) -> Vec<u8> {
    let text = message.members().find(|(key, _)| *key == "content").map_or(b"null".into(), |(_, text)| text.to_json());
    if listed.members().next().is_none() {
        return text;
    }
    let text_part = |json: Vec<u8>| new_object(|part| _ = part.string("type", "text").raw("text", json));
    let mut parts = Vec::new();
    for (_, draft) in listed.members() {
        match draft {
            Draft::List(others) => parts.extend(others.iter().map(Draft::to_json)),
            thinking => {
                let inner = write::new_array([text_part(thinking.to_json())]);
                parts.push(new_object(|part| _ = part.string("type", "thinking").raw("thinking", inner)));
            }
        }
    }
    parts.extend((!message.spelling("content").is_empty()).then(|| text_part(text)));
    write::new_array(parts)
}

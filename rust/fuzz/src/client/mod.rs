//! A strict client for each wire, on serde_json. It shares no code with the core, and is the judge of what the relay writes.
//!
//! Frames that the relay does not know pass as they came, so a grammar covers the framing, the calls, and the indexes
//! that keep blocks apart. It says nothing of other fields.

mod blocks;
mod chat;
mod gemini;
pub mod json;
mod responses;
mod sse;
pub mod whole;

use serde_json::Value;

use crate::eventstream;

/// The rule that a stream breaks.
pub type Checked<T = ()> = Result<T, String>;

fn require(holds: bool, rule: &str) -> Checked {
    if holds { Ok(()) } else { Err(rule.into()) }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    pub choice: i64,
    /// Gemini's calls and Chat's legacy ones may have none.
    pub id: Option<String>,
    pub name: String,
    pub arguments: String,
    pub is_custom: bool,
    /// Anthropic's mark on a block that is not to be run.
    pub is_incomplete: bool,
}

/// What a client that appends deltas has at the end.
#[derive(Debug, Default)]
pub struct Reading {
    pub calls: Vec<Call>,
    /// The built-in tools that it would run.
    pub tools: Vec<Value>,
    /// Whether a call has its header, and not its end.
    pub has_open_call: bool,
}

/// A frame's `event:` line or event type, and its payload.
pub struct Frame {
    pub name: String,
    pub payload: Value,
}

fn label(value: &Value, rule: &str) -> Checked<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from).ok_or_else(|| rule.into())
}

/// Whether Python takes the value for true, which is how the SDKs test a member.
fn is_given(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(truth) => *truth,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
    }
}

/// Whether the arguments are what the relay sends for a broken call: plain words that no parser makes an object of.
pub fn is_sentence(arguments: &str) -> bool {
    arguments.trim_matches('"').ends_with('.') && !arguments.contains(['{', '['])
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// What the relay's options promise beyond the grammar.
#[derive(Clone, Copy)]
pub struct Promises {
    /// All but live mode send a call only once the one before it has ended.
    pub calls_in_turn: bool,
    /// With a hook, no call stands in a place that toolwire does not read.
    pub no_stray_calls: bool,
}

pub fn read(wire: &str, stream: &[u8], is_binary: bool, promises: Promises) -> Checked<Reading> {
    let frames = if is_binary {
        eventstream::frames(stream, wire == "anthropic")?
    } else {
        sse::frames(stream, wire == "gemini")?
    };
    let reading = match wire {
        "responses" => responses::read(&frames),
        "chat" => chat::read(&frames, promises),
        "anthropic" => blocks::read_anthropic(&frames, promises),
        "gemini" => gemini::read(&frames),
        "converse" => blocks::read_converse(&frames, promises),
        "interactions" => blocks::read_interactions(&frames, promises),
        _ => unreachable!("{wire} has no grammar"),
    }?;
    let mut ids = std::collections::BTreeSet::new();
    let ids_are_unique =
        reading.calls.iter().all(|call| call.id.as_ref().is_none_or(|id| ids.insert((call.choice, id))));
    require(ids_are_unique, "each call of a choice has its own ID")?;
    Ok(reading)
}

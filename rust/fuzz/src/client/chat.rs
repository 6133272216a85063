//! Chat: a call is a header at the next index of its choice, and then entries with nothing but arguments.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Call, Checked, Frame, Promises, Reading, is_given, label, list, require};

#[derive(Default)]
struct Choice {
    legacy: Option<Call>,
    calls: Vec<Call>,
}

fn piece(body: &Value, is_custom: bool) -> Checked<&str> {
    body[if is_custom { "input" } else { "arguments" }].as_str().ok_or_else(|| "arguments are a string".into())
}

fn read_entry(entry: &Value, choice: i64, calls: &mut Vec<Call>, promises: Promises) -> Checked {
    let is_custom = !is_given(&entry["function"]);
    let kind = if is_custom { "custom" } else { "function" };
    require(is_custom || entry["custom"].is_null(), "an entry is of one kind")?;
    let index = entry["index"].as_u64().ok_or("an entry has an index")? as usize;
    if index == calls.len() {
        require(entry["type"] == kind, "a header has its type")?;
        let id = Some(label(&entry["id"], "a header has an ID")?);
        let name = label(&entry[kind]["name"], "a header has a name")?;
        calls.push(Call { choice, id, name, is_custom, ..Call::default() });
    } else {
        require(index < calls.len(), "calls are counted from 0")?;
        require(index + 1 == calls.len() || !promises.calls_in_turn, "calls come one after another")?;
        require(entry["id"].is_null() && entry[kind]["name"].is_null(), "only a header has an ID and a name")?;
    }
    require(calls[index].is_custom == is_custom, "a call keeps its kind")?;
    calls[index].arguments += piece(&entry[kind], is_custom)?;
    Ok(())
}

fn read_legacy(function: &Value, choice: i64, legacy: &mut Option<Call>) -> Checked {
    let arguments = piece(function, false)?;
    if let Some(call) = legacy {
        call.arguments += arguments;
        return require(function["name"].is_null(), "a legacy call is named once");
    }
    let name = label(&function["name"], "a legacy call has a name")?;
    *legacy = Some(Call { choice, name, arguments: arguments.into(), ..Call::default() });
    Ok(())
}

pub fn read(frames: &[Frame], promises: Promises) -> Checked<Reading> {
    let mut choices = BTreeMap::<i64, Choice>::new();
    for choice in frames.iter().flat_map(|frame| list(&frame.payload["choices"])) {
        let (delta, message) = (&choice["delta"], &choice["message"]);
        let message_has_call = !list(&message["tool_calls"]).is_empty() || is_given(&message["function_call"]);
        require(!(message_has_call && promises.no_stray_calls), "no call is in a `message`")?;
        let index = choice["index"].as_i64().unwrap_or(0);
        let seen = choices.entry(index).or_default();
        if is_given(&delta["function_call"]) {
            read_legacy(&delta["function_call"], index, &mut seen.legacy)?;
        }
        for entry in list(&delta["tool_calls"]) {
            read_entry(entry, index, &mut seen.calls, promises)?;
        }
    }
    let calls = choices.into_values().flat_map(|choice| choice.legacy.into_iter().chain(choice.calls)).collect();
    Ok(Reading { calls, ..Reading::default() })
}

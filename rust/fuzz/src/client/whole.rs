//! The calls that a client finds in a reply that is not streamed.

use serde_json::Value;

use super::{Call, Checked, Frame, Reading, gemini, label, list, responses};

/// A call with its arguments as JSON under `key`.
fn with_object(block: &Value, id_key: &str, key: &str) -> Checked<Call> {
    let (id, name) = (label(&block[id_key], "a call has an ID")?, label(&block["name"], "a call has a name")?);
    Ok(Call { id: Some(id), name, arguments: block[key].to_string(), ..Call::default() })
}

fn chat_calls(reply: &Value) -> Checked<Vec<Call>> {
    let mut calls = Vec::new();
    for (entry, place) in list(&reply["choices"]).iter().zip(0..) {
        let (choice, message) = (entry["index"].as_i64().unwrap_or(place), &entry["message"]);
        let entries = list(&message["tool_calls"]).iter().map(|entry| {
            let is_custom = !super::is_given(&entry["function"]);
            (&entry[if is_custom { "custom" } else { "function" }], entry["id"].as_str(), is_custom)
        });
        let legacy = Some((&message["function_call"], None, false)).filter(|(body, ..)| super::is_given(body));
        for (body, id, is_custom) in entries.chain(legacy) {
            let arguments = body[if is_custom { "input" } else { "arguments" }].as_str();
            let (name, arguments) =
                (label(&body["name"], "a call has a name")?, arguments.ok_or("arguments are a string")?);
            let (id, arguments) = (id.map(String::from), arguments.into());
            calls.push(Call { choice, id, name, arguments, is_custom, is_incomplete: false });
        }
    }
    Ok(calls)
}

pub fn read(wire: &str, reply: Value) -> Checked<Reading> {
    let of_type = |blocks, kind| list(blocks).iter().filter(move |block: &&Value| block["type"] == kind);
    let calls = match wire {
        "responses" => {
            let items = list(&reply["output"]);
            let calls = items.iter().filter(|item| responses::is_call(item)).map(responses::read_call);
            let tools = items.iter().filter(|item| responses::is_client_tool(item)).cloned().collect();
            return Ok(Reading { calls: calls.collect::<Checked<_>>()?, tools, has_open_call: false });
        }
        "gemini" => {
            let chunks = if let Value::Array(chunks) = reply { chunks } else { vec![reply] };
            let frames = chunks.into_iter().map(|payload| Frame { name: String::new(), payload });
            return gemini::read(&frames.collect::<Vec<_>>());
        }
        "chat" => chat_calls(&reply),
        "anthropic" => of_type(&reply["content"], "tool_use").map(|block| with_object(block, "id", "input")).collect(),
        "interactions" => {
            of_type(&reply["steps"], "function_call").map(|step| with_object(step, "id", "arguments")).collect()
        }
        _ => {
            let uses = list(&reply["output"]["message"]["content"]).iter().map(|block| &block["toolUse"]);
            let calls = uses.filter(|tool| tool.is_object() && tool["type"] != "server_tool_use");
            calls.map(|tool| with_object(tool, "toolUseId", "input")).collect()
        }
    };
    Ok(Reading { calls: calls?, ..Reading::default() })
}

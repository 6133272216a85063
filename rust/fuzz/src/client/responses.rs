//! Responses: a call is `added`, deltas that go on from it, the arguments' `done` and the item's `done`, which all agree.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Call, Checked, Frame, Reading, is_given, is_sentence, label, list, require};

struct CallItem {
    call: Call,
    output_index: i64,
    item_id: String,
    is_done: bool,
}

#[derive(Default)]
struct Client {
    items: Vec<CallItem>,
    indexes: BTreeSet<i64>,
    has_ended: bool,
}

pub fn is_call(item: &Value) -> bool {
    item["type"] == "function_call" || item["type"] == "custom_tool_call"
}

pub fn is_client_tool(item: &Value) -> bool {
    let kinds = ["apply_patch_call", "local_shell_call", "computer_call", "mcp_approval_request"];
    let is_local_shell = item["type"] == "shell_call" && item["environment"]["type"] == "local";
    is_local_shell || kinds.iter().any(|kind| item["type"] == *kind)
}

pub fn read_call(item: &Value) -> Checked<Call> {
    let is_custom = item["type"] == "custom_tool_call";
    let arguments = item[if is_custom { "input" } else { "arguments" }].as_str().ok_or("arguments are a string")?;
    Ok(Call {
        id: Some(label(&item["call_id"], "a call has an ID")?),
        name: label(&item["name"], "a call has a name")?,
        arguments: arguments.into(),
        is_custom,
        ..Call::default()
    })
}

impl Client {
    fn add(&mut self, event: &Value) -> Checked {
        let item = &event["item"];
        let output_index = event["output_index"].as_i64().ok_or("an item has an index")?;
        require(self.indexes.insert(output_index), "each item has its own index")?;
        if is_call(item) {
            let (call, item_id) = (read_call(item)?, label(&item["id"], "a call has an item ID")?);
            require(self.items.iter().all(|other| other.item_id != item_id), "each call has its own item ID")?;
            self.items.push(CallItem { call, output_index, item_id, is_done: false });
        }
        Ok(())
    }

    fn open_item(&mut self, event: &Value, item_id: &Value) -> Checked<&mut CallItem> {
        let is_named = |item: &&mut CallItem| event["output_index"] == item.output_index && *item_id == item.item_id;
        let item = self.items.iter_mut().find(is_named).filter(|item| !item.is_done);
        item.ok_or_else(|| "a call's event has the index and the item ID of an open call".into())
    }

    fn check_listed(&self, output: &Value, must_list_all: bool) -> Checked {
        let listed = list(output).iter().filter(|item| is_call(item)).map(read_call).collect::<Checked<Vec<_>>>()?;
        let sent: Vec<_> = self.items.iter().filter(|item| item.is_done).map(|item| &item.call).collect();
        require(listed.iter().all(|call| sent.contains(&call)), "a response lists only calls that were sent")?;
        require(!must_list_all || listed.len() == sent.len(), "the terminal event lists each call once")
    }

    fn read(&mut self, frame: &Frame) -> Checked {
        let event = &frame.payload;
        let kind = event["type"].as_str().unwrap_or_default();
        let has_error = frame.name == "error" || is_given(&event["error"]) || is_given(&event["response"]["error"]);
        let has_failed = has_error || event["response"]["status"] == "failed";
        let is_terminal = (kind == "response.completed" || kind == "response.incomplete") && !has_failed;
        require(!self.has_ended || event.is_null(), "nothing follows the terminal event")?;
        self.has_ended |= is_terminal;
        self.check_listed(&event["response"]["output"], is_terminal && event["response"].is_object())?;
        match kind {
            _ if frame.name == "error" || is_given(&event["error"]) => Ok(()),
            "response.output_item.added" if event["item"].is_object() => self.add(event),
            "response.function_call_arguments.delta" | "response.custom_tool_call_input.delta" => {
                let piece = event["delta"].as_str().ok_or("a delta is a string")?;
                self.open_item(event, &event["item_id"])?.call.arguments += piece;
                Ok(())
            }
            "response.function_call_arguments.done" | "response.custom_tool_call_input.done" => {
                let call = &self.open_item(event, &event["item_id"])?.call;
                let whole = &event[if call.is_custom { "input" } else { "arguments" }];
                require(*whole == call.arguments, "the final arguments are the deltas, joined")
            }
            "response.output_item.done" if is_call(&event["item"]) => {
                let item = self.open_item(event, &event["item"]["id"])?;
                item.is_done = true;
                let done = read_call(&event["item"])?;
                // A call that the provider renamed after its header went out ends in the sentence, under its last name.
                if is_sentence(&done.arguments) {
                    item.call.name.clone_from(&done.name);
                }
                require(done == item.call, "the done item is the header with the deltas")
            }
            _ => Ok(()),
        }
    }
}

pub fn read(frames: &[Frame]) -> Checked<Reading> {
    let mut client = Client::default();
    frames.iter().try_for_each(|frame| client.read(frame))?;
    let has_open_call = client.items.iter().any(|item| !item.is_done);
    let events = frames.iter().map(|frame| &frame.payload);
    let items = events.flat_map(|event| list(&event["response"]["output"]).iter().chain([&event["item"]]));
    let tools = items.filter(|item| is_client_tool(item)).cloned().collect();
    Ok(Reading { calls: client.items.into_iter().map(|item| item.call).collect(), tools, has_open_call })
}

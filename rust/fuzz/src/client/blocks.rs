//! Anthropic, Converse and Interactions: a call is a start, deltas and a stop, at an index that no other block has.

use serde_json::{Value, json};

use super::{Call, Checked, Frame, Promises, Reading, label, list, require};

struct Block {
    index: i64,
    call: Option<Call>,
    is_open: bool,
}

struct Blocks {
    list: Vec<Block>,
    promises: Promises,
}

fn header(id: &Value, name: &Value) -> Checked<Call> {
    Ok(Call { id: Some(label(id, "a call has an ID")?), name: label(name, "a call has a name")?, ..Call::default() })
}

impl Blocks {
    fn start(&mut self, index: &Value, call: Option<Call>) -> Checked {
        let index = index.as_i64().ok_or("a start has an index")?;
        let is_open_call = |block: &Block| block.is_open && block.call.is_some();
        let overlaps = call.is_some() && self.list.iter().any(is_open_call);
        require(!(overlaps && self.promises.calls_in_turn), "calls come one after another")?;
        self.list.push(Block { index, call, is_open: true });
        Ok(())
    }

    fn start_at_new_index(&mut self, index: &Value, call: Option<Call>) -> Checked {
        require(self.list.iter().all(|block| *index != block.index), "each block has its own index")?;
        self.start(index, call)
    }

    fn at(&mut self, index: &Value) -> Option<&mut Block> {
        self.list.iter_mut().rfind(|block| *index == block.index)
    }

    fn add_arguments(&mut self, index: &Value, piece: &Value) -> Checked {
        let block = self.at(index).ok_or("arguments are for a block that has started")?;
        if let Some(call) = &mut block.call {
            require(block.is_open, "no arguments follow a call's stop")?;
            call.arguments += piece.as_str().ok_or("arguments are a string")?;
        }
        Ok(())
    }

    fn add_other_delta(&mut self, index: &Value) -> Checked {
        require(self.at(index).is_none_or(|block| block.call.is_none()), "a call has no delta but its arguments")
    }

    fn stop(&mut self, index: &Value, is_incomplete: bool) -> Checked {
        let Some(block) = self.at(index) else { return Ok(()) };
        if let Some(call) = &mut block.call {
            require(block.is_open, "a call stops once")?;
            call.is_incomplete = is_incomplete;
        }
        block.is_open = false;
        Ok(())
    }

    fn reading(self) -> Reading {
        let has_open_call = self.list.iter().any(|block| block.is_open && block.call.is_some());
        Reading {
            calls: self.list.into_iter().filter_map(|block| block.call).collect(),
            has_open_call,
            tools: Vec::new(),
        }
    }
}

pub fn read_anthropic(frames: &[Frame], promises: Promises) -> Checked<Reading> {
    // The SDK appends each block to a list, and takes out one that is incomplete.
    let (mut blocks, mut listed) = (Blocks { list: Vec::new(), promises }, 0);
    // The SDK raises at an `error` line, whatever the payload is.
    for Frame { name, payload: event } in frames.iter().take_while(|frame| frame.name != "error") {
        let kind = event["type"].as_str().unwrap_or(name);
        let is_routed = kind.starts_with("content_block_") && name != "chunk";
        require(!is_routed || name == kind, "the `event:` line is the type")?;
        let index = &event["index"];
        match kind {
            "message_start" => {
                let content = list(&event["message"]["content"]);
                require(content.iter().all(|block| block["type"] != "tool_use"), "no call is in `message_start`")?;
                listed += content.len();
            }
            "content_block_start" => {
                let block = &event["content_block"];
                require(*index == listed, "a block's index is its position")?;
                listed += 1;
                let is_call = block["type"] == "tool_use";
                require(!is_call || block["input"] == json!({}), "a header has no arguments")?;
                blocks.start(index, is_call.then(|| header(&block["id"], &block["name"])).transpose()?)?;
            }
            "content_block_delta" if event["delta"]["type"] == "input_json_delta" => {
                blocks.add_arguments(index, &event["delta"]["partial_json"])?;
            }
            "content_block_delta" => blocks.add_other_delta(index)?,
            "content_block_stop" => {
                let is_incomplete = event["incomplete"] == true;
                listed -= usize::from(is_incomplete && blocks.at(index).is_some_and(|block| block.is_open));
                blocks.stop(index, is_incomplete)?;
            }
            _ => {}
        }
    }
    Ok(blocks.reading())
}

pub fn read_converse(frames: &[Frame], promises: Promises) -> Checked<Reading> {
    let mut blocks = Blocks { list: Vec::new(), promises };
    for Frame { name, payload: event } in frames {
        let (index, tool) = (&event["contentBlockIndex"], &event["start"]["toolUse"]);
        match name.as_str() {
            "contentBlockStart" => {
                let is_call = tool.is_object() && tool["type"] != "server_tool_use";
                let call = is_call.then(|| header(&tool["toolUseId"], &tool["name"])).transpose()?;
                blocks.start_at_new_index(index, call)?;
            }
            "contentBlockDelta" if event["delta"]["toolUse"].is_object() => {
                blocks.add_arguments(index, &event["delta"]["toolUse"]["input"])?;
            }
            "contentBlockDelta" => blocks.add_other_delta(index)?,
            "contentBlockStop" => blocks.stop(index, false)?,
            _ => {}
        }
    }
    Ok(blocks.reading())
}

pub fn read_interactions(frames: &[Frame], promises: Promises) -> Checked<Reading> {
    let mut blocks = Blocks { list: Vec::new(), promises };
    for Frame { name, payload: event } in frames {
        let (index, step) = (&event["index"], &event["step"]);
        for step in list(&event["interaction"]["steps"]).iter().filter(|step| step["type"] == "function_call") {
            let is_listed = |call: &Call| {
                let arguments = super::json::parse(call.arguments.as_bytes());
                step["id"].as_str() == call.id.as_deref()
                    && step["name"] == call.name
                    && Some(&step["arguments"]) == arguments.as_ref()
            };
            let was_sent = blocks.list.iter().filter_map(|block| block.call.as_ref()).any(is_listed);
            let may_be_stray = !promises.no_stray_calls && event["event_type"] != "interaction.completed";
            require(was_sent || may_be_stray, "an interaction lists only calls that were sent")?;
        }
        match event["event_type"].as_str().unwrap_or(name) {
            "step.start" => {
                let is_call = step["type"] == "function_call";
                require(!is_call || step["arguments"] == json!({}), "a header has no arguments")?;
                blocks.start_at_new_index(index, is_call.then(|| header(&step["id"], &step["name"])).transpose()?)?;
            }
            "step.delta" if event["delta"]["type"] == "arguments_delta" => {
                blocks.add_arguments(index, &event["delta"]["arguments"])?;
            }
            "step.delta" => blocks.add_other_delta(index)?,
            "step.stop" => blocks.stop(index, false)?,
            _ => {}
        }
    }
    Ok(blocks.reading())
}

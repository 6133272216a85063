//! What Anthropic's events mean.

use std::borrow::Cow;

use super::unfold::unfold;
use super::usage::UsageMerger;
use crate::fault::Fault;
use crate::framing::{Content, Payload, eventstream};
use crate::json::{Draft, Value};
use crate::model::{BlockStart, CallOp, Certainty, Op, Piece, Reason, Stage, TextKind};
use crate::wires::blocks::{Blocks, give_tool};
use crate::wires::decoder::{Decoder, Read, Sink, check_for_error, read_index};

/// `kind` is the payload's `type`.
pub fn event_type<'a>(payload: Payload<'a>, kind: Value<'a>) -> Cow<'a, [u8]> {
    if kind.is_string() { kind.name() } else { Cow::Borrowed(payload.frame.event) }
}

fn reason(word: &[u8]) -> Reason {
    match word {
        b"end_turn" | b"stop_sequence" => Reason::Stop,
        b"tool_use" => Reason::ToolCalls,
        b"max_tokens" | b"model_context_window_exceeded" => Reason::Length,
        b"refusal" => Reason::ContentFilter,
        _ => Reason::Other,
    }
}

#[derive(Default)]
pub struct AnthropicDecoder {
    started: bool,
    blocks: Blocks,
    usage: UsageMerger,
    /// The calls before this position have been withdrawn.
    withdrawn: usize,
}

impl Decoder for AnthropicDecoder {
    fn read(&mut self, payload: Payload, sink: &mut Sink) -> Result<Read, Fault> {
        let root = payload.root;
        let [kind, index, delta, block, message, usage, error, incomplete, replayed] = root.pick([
            "type",
            "index",
            "delta",
            "content_block",
            "message",
            "usage",
            "error",
            "incomplete",
            "replayed",
        ]);
        check_for_error(payload, error, kind)?;
        let index = read_index(index)?;
        match &*event_type(payload, kind) {
            b"content_block_delta" => self.add_delta(root, index, delta, replayed.is_true(), sink)?,
            b"content_block_start" => self.start_block(index, block, sink)?,
            b"content_block_stop" => self.stop_block(index, incomplete, sink)?,
            b"message_start" => return self.start_message(message, sink),
            b"message_delta" => {
                self.usage.add(usage, sink)?;
                self.stop_message(delta, sink)?;
            }
            b"message_stop" => return Ok(Read::Terminal),
            b"message" => return unfold(root, true, sink.limits()),
            // boto3 gives each event of InvokeModelWithResponseStream like this.
            b"" if payload.frame.content == Content::Bare && root.get("chunk").is_object() => {
                return Ok(Read::Unfolded(vec![(Vec::new(), eventstream::unwrap_chunk(root.get("chunk"))?)]));
            }
            _ => {}
        }
        Ok(Read::Done)
    }
}

impl AnthropicDecoder {
    fn start_message(&mut self, message: Value, sink: &mut Sink) -> Result<Read, Fault> {
        let [id, model, usage, content, word] = message.pick(["id", "model", "usage", "content", "stop_reason"]);
        if self.started {
            if id.text() != sink.reply().response_id {
                return Err(Fault::protocol("a second message started in the same stream"));
            }
            sink.drop_frame()?;
        } else if content.items().next().is_some() {
            return unfold(message, false, sink.limits());
        } else {
            self.started = true;
            sink.apply(Op::Start { id, model })?;
            sink.usage(usage)?;
            if !word.body().is_empty() && sink.reply().first_choice().given_reason.is_none() {
                let (reason, word) = (reason(&word.word()), &word.text());
                sink.apply(Op::Reason { choice: 0, reason, word, certainty: Certainty::Final, place: 0..0 })?;
            }
        }
        Ok(Read::Done)
    }

    fn stop_message(&mut self, delta: Value, sink: &mut Sink) -> Result<(), Fault> {
        let [word, details] = delta.pick(["stop_reason", "stop_details"]);
        match &*word.word() {
            b"" => return Ok(()),
            b"schema_enforcement_failed" => self.withdraw_all(sink)?,
            b"pause_turn" | b"server_timeout" | b"compaction" => sink.apply(Op::Pause)?,
            _ if !details.get("resumption").get("token").is_empty() => sink.apply(Op::Pause)?,
            _ => {}
        }
        sink.final_reason(0, reason(&word.word()), word)
    }

    fn withdraw_all(&mut self, sink: &mut Sink) -> Result<(), Fault> {
        let calls = std::mem::replace(&mut self.withdrawn, sink.calls().len())..sink.calls().len();
        calls.into_iter().try_for_each(|call| sink.call(call, CallOp::Withdraw))
    }

    fn start_block(&mut self, index: Option<i64>, block: Value, sink: &mut Sink) -> Result<(), Fault> {
        const CALL_MEMBERS: [&str; 4] = ["type", "id", "name", "input"];
        let [kind, id, name, input, text, thinking] = block.pick(["type", "id", "name", "input", "text", "thinking"]);
        let kind = kind.text();
        if kind == "tool_use" {
            let call = self.blocks.start_call(index, Stage::Header, sink)?;
            sink.call(call, CallOp::Provisional)?;
            sink.call(call, CallOp::Label { id: &id.text(), name: &name.text() })?;
            sink.call(call, CallOp::Fields { level: 0, object: block, known: &CALL_MEMBERS })?;
            return sink.call(call, CallOp::Opening(Piece::of(input)));
        }
        if kind.ends_with("_tool_use") {
            return self.blocks.start(index, Some(block), sink).map(drop);
        }
        if kind == "fallback" {
            sink.apply(Op::Model(block.get("to").get("model")))?;
            self.withdraw_all(sink)?;
        }
        let id = self.blocks.start(index, None, sink)?;
        if kind.ends_with("_tool_result") {
            sink.apply(Op::Item { kind: &kind, json: block.raw(), needs_result: false })?;
        }
        if block.is_object() {
            sink.edit_turn(id, block.raw().len(), |kept| *kept = Draft::of(block, 2))?;
        }
        sink.text(TextKind::Text, 0, None, text)?;
        sink.text(TextKind::Reasoning, 0, None, thinking).map(drop)
    }

    fn add_delta(
        &mut self,
        root: Value,
        index: Option<i64>,
        delta: Value,
        replayed: bool,
        sink: &mut Sink,
    ) -> Result<(), Fault> {
        let [kind, text, thinking, json] = delta.pick(["type", "text", "thinking", "partial_json"]);
        let (kind, key, piece) = match &*kind.word() {
            b"text_delta" => (TextKind::Text, "text", text),
            b"thinking_delta" => (TextKind::Reasoning, "thinking", thinking),
            b"input_json_delta" => {
                let stage = if replayed { Stage::Replayed } else { Stage::Arguments };
                if let Some(target) = self.blocks.add_input(index, Piece::of(json), stage, sink)?.filter(|_| !replayed)
                {
                    sink.variables.piece(json, target).padding(root);
                }
                return Ok(());
            }
            _ => return self.add_other_delta(index, delta, sink),
        };
        // Text is kept even if its block never started.
        let block = self.blocks.continue_block(index, sink)?;
        if block.start == Some(BlockStart::Implied) {
            sink.edit_turn(block.id, 0, |kept| kept.member("type").append(key.as_bytes()))?;
        }
        let target = sink.text(kind, 0, Some((block.id, key)), piece)?;
        sink.variables.piece(piece, target).padding(root);
        Ok(())
    }

    /// A citation is added to its block; a signature, a compaction and the like replace what it has.
    fn add_other_delta(&mut self, index: Option<i64>, delta: Value, sink: &mut Sink) -> Result<(), Fault> {
        if self.blocks.block_at(index).is_none() {
            // The SDK would look for a block that it does not have, or take it for a call's.
            return sink.drop_frame();
        }
        let block = self.blocks.continue_block(index, sink)?;
        sink.edit_turn(block.id, delta.raw().len(), |kept| {
            for member in delta.members().filter(|member| !member.key_in(&["type"])) {
                match &*member.key_text() {
                    "citation" => kept.member("citations").list().push(Draft::of(member, 0)),
                    key => *kept.member(key) = Draft::of(member, 0),
                }
            }
        })
    }

    fn stop_block(&mut self, index: Option<i64>, incomplete: Value, sink: &mut Sink) -> Result<(), Fault> {
        if !self.blocks.has(index) {
            return sink.drop_frame();
        }
        let stopped = self.blocks.stop(index, incomplete.is_true(), "input", sink)?;
        if let Some(call) = self.blocks.call_at(index).filter(|_| incomplete.raw() == b"false") {
            sink.call(call, CallOp::End)?;
        }
        if let Some(stopped) = stopped
            && let Some(tool) = &stopped.tool
        {
            give_tool(stopped.id, &tool.text("type"), tool, sink)?;
        }
        Ok(())
    }
}

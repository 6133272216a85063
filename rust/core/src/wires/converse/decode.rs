//! What ConverseStream's events mean.

use super::unfold::unfold;
use crate::fault::Fault;
use crate::framing::Payload;
use crate::json::{Draft, Value};
use crate::model::{CallOp, Piece, Reason, Stage, TextKind, Tokens};
use crate::wires::blocks::{Blocks, give_tool};
use crate::wires::decoder::{Decoder, Read, Sink, check_for_error, count, read_index};

/// Whether a `toolUse` is for the client to run.
pub fn is_call(tool_use: Value) -> bool {
    tool_use.is_object() && !tool_use.get("type").is("server_tool_use")
}

#[derive(Default)]
pub struct ConverseDecoder {
    blocks: Blocks,
}

impl Decoder for ConverseDecoder {
    fn read(&mut self, payload: Payload, sink: &mut Sink) -> Result<Read, Fault> {
        let root = payload.root;
        let [index, delta, padding, error] = root.pick(["contentBlockIndex", "delta", "p", "error"]);
        let index = read_index(index)?;
        match payload.frame.event {
            b"contentBlockDelta" => {
                self.add_delta(index, delta, sink)?;
                sink.variables.ignoring([padding]);
            }
            b"contentBlockStart" => self.start_block(index, root.get("start"), sink)?,
            b"contentBlockStop" => self.stop_block(index, sink)?,
            b"messageStop" => stop_message(root.get("stopReason"), sink)?,
            b"metadata" => _ = sink.usage(root.get("usage"))?,
            b"" if root.get("output").is_object() => return unfold(root, sink.limits()),
            name if name.ends_with(b"Exception") => {
                return Err(Fault::described(Some(&String::from_utf8_lossy(name)), &root.get("message").text()));
            }
            name => {
                check_for_error(payload, error, Value::default())?;
                // boto3 gives an event as an object with its type for the only key.
                if let Some(event) = root.members().find(|member| name.is_empty() && member.is_object()) {
                    let name = if event.key_body().is_empty() { "unknown".into() } else { event.key_text() };
                    return Ok(Read::Unfolded(vec![(name.as_bytes().into(), event.raw().into())]));
                }
            }
        }
        Ok(Read::Done)
    }
}

impl ConverseDecoder {
    fn start_block(&mut self, index: Option<i64>, start: Value, sink: &mut Sink) -> Result<(), Fault> {
        let [tool_use, tool_result] = start.pick(["toolUse", "toolResult"]);
        if is_call(tool_use) {
            const CALL_MEMBERS: [&str; 3] = ["toolUseId", "name", "input"];
            let [id, name, input] = tool_use.pick(CALL_MEMBERS);
            let call = self.blocks.start_call(index, Stage::Header, sink)?;
            sink.call(call, CallOp::Label { id: &id.text(), name: &name.text() })?;
            sink.call(call, CallOp::Fields { level: 0, object: tool_use, known: &CALL_MEMBERS })?;
            return sink.call(call, CallOp::Opening(Piece::of(input)));
        }
        let tool = [tool_use, tool_result].into_iter().find(|tool| tool.is_object());
        let id = self.blocks.start(index, tool, sink)?;
        if tool.is_none() && start.is_object() && !start.is_empty() {
            sink.edit_turn(id, start.raw().len(), |kept| *kept = Draft::of(start, 2))?;
        }
        Ok(())
    }

    fn add_delta(&mut self, index: Option<i64>, delta: Value, sink: &mut Sink) -> Result<(), Fault> {
        let [text, reasoning, tool_use] = delta.pick(["text", "reasoningContent", "toolUse"]);
        if tool_use.is_object() {
            let input = tool_use.get("input");
            if let Some(target) = self.blocks.add_input(index, Piece::of(input), Stage::Arguments, sink)? {
                sink.variables.piece(input, target);
            }
            return Ok(());
        }
        let id = self.blocks.continue_block(index, sink)?.id;
        let thought = reasoning.get("text");
        let texts = [(TextKind::Text, "text", text), (TextKind::Reasoning, "reasoning", thought)];
        for (kind, key, piece) in texts.into_iter().filter(|(.., piece)| piece.is_string()) {
            let target = sink.text(kind, 0, Some((id, key)), piece)?;
            if delta.members().count() == 1 && reasoning.members().count() <= 1 {
                sink.variables.piece(piece, target);
                return Ok(());
            }
        }
        let [result, citation, image] = delta.pick(["toolResult", "citation", "image"]);
        if let Some(block) = self.blocks.block_at(index).filter(|_| !result.is_empty()) {
            let parts = result.items().map(|part| Draft::of(part, 0));
            block.extend_tool(result, sink, |tool| tool.member("content").list().extend(parts))?;
        }
        sink.edit_turn(id, delta.raw().len(), |kept| {
            for member in reasoning.members().filter(|member| member.key_in(&["signature", "redactedContent"])) {
                kept.member(&member.key_text()).append(member.body());
            }
            if citation.is_object() {
                kept.member("citations").list().push(Draft::of(citation, 0));
            }
            for member in image.members() {
                *kept.member("image").member(&member.key_text()) = Draft::of(member, 0);
            }
        })
    }

    fn stop_block(&mut self, index: Option<i64>, sink: &mut Sink) -> Result<(), Fault> {
        let Some(stopped) = self.blocks.stop(index, false, "input", sink)? else { return Ok(()) };
        let Some(mut tool) = stopped.tool else { return Ok(()) };
        let is_use = tool.spelling("type") == b"server_tool_use";
        if is_use && tool.get("input").is_none() {
            *tool.member("input") = Draft::Raw(b"{}".into());
        }
        let (kind, key) = if is_use { ("server_tool_use", "toolUse") } else { ("tool_result", "toolResult") };
        let mut block = Draft::Unset;
        *block.member(key) = tool;
        give_tool(stopped.id, kind, &block, sink)
    }
}

fn stop_message(word: Value, sink: &mut Sink) -> Result<(), Fault> {
    let reason = match &*word.word() {
        b"" => return Ok(()),
        b"end_turn" | b"stop_sequence" => Reason::Stop,
        b"tool_use" => Reason::ToolCalls,
        b"max_tokens" | b"model_context_window_exceeded" => Reason::Length,
        b"guardrail_intervened" | b"content_filtered" => Reason::ContentFilter,
        b"malformed_tool_use" | b"malformed_model_output" => Reason::Error,
        _ => Reason::Other,
    };
    sink.final_reason(0, reason, word)?;
    if reason == Reason::Error { Err(Fault::described(Some(&word.text()), &word.text())) } else { Ok(()) }
}

/// `inputTokens` leaves out what the cache read and wrote.
pub fn tokens(usage: Value) -> Tokens {
    let figures = usage.pick(["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"]);
    let [input, output, cached, cache_write] = figures.map(|figure| count([figure]));
    Tokens { input: input + cached + cache_write, output, cached, cache_write, reasoning: 0 }
}

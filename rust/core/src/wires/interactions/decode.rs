//! What the events of an interaction mean.

use std::borrow::Cow;

use super::unfold::unfold;
use crate::fault::Fault;
use crate::framing::Payload;
use crate::json::{Draft, Value};
use crate::model::{BlockId, CallKind, CallOp, Certainty, Op, Piece, Reason, Resumption, Stage, TextKind, Tokens};
use crate::wires::blocks::{Blocks, give_tool};
use crate::wires::decoder::{Decoder, Read, Sink, check_for_error, count, read_index};

pub fn event_type<'a>(payload: Payload<'a>, kind: Value<'a>) -> Cow<'a, [u8]> {
    if kind.is_string() { kind.name() } else { Cow::Borrowed(payload.frame.event) }
}

pub fn is_call(step: Value) -> bool {
    step.get("type").is("function_call")
}

#[derive(Default)]
pub struct InteractionsDecoder {
    started: bool,
    blocks: Blocks,
}

impl Decoder for InteractionsDecoder {
    fn read(&mut self, payload: Payload, sink: &mut Sink) -> Result<Read, Fault> {
        let root = payload.root;
        let [kind, index, delta, step, interaction, event_id, error, usage, metadata] = root.pick([
            "event_type",
            "index",
            "delta",
            "step",
            "interaction",
            "event_id",
            "error",
            "usage",
            "metadata",
        ]);
        if kind.is_null() && payload.frame.event.is_empty() && root.get("status").is_string() && error.is_empty() {
            return unfold(root, sink.limits());
        }
        check_for_error(payload, error, kind)?;
        let (index, event) = (read_index(index)?, event_type(payload, kind));
        if !std::mem::replace(&mut self.started, true) && *event != *b"interaction.created" {
            sink.apply(Op::Resumption(Resumption::Resumed))?;
        } else if !event_id.is_empty() && sink.reply().resumption == Resumption::Impossible {
            sink.apply(Op::Resumption(Resumption::Possible))?;
        }
        let [id, model, totals] = interaction.pick(["id", "model", "usage"]);
        sink.apply(Op::Start { id: id.or(root.get("interaction_id")), model })?;
        let usage = sink.usage(totals.or(usage).or(metadata.get("total_usage")))?;
        match &*event {
            b"step.delta" => self.add_delta(index, delta, event_id, sink).map(|()| _ = sink.variables.usage(usage))?,
            b"step.start" => self.start_step(index, step, sink)?,
            b"step.stop" => self.stop_step(index, sink)?,
            b"interaction.completed" => return self.end(&interaction.get("status").text(), interaction, sink),
            b"interaction.cancelled" => return self.end("cancelled", interaction, sink),
            _ => {}
        }
        Ok(Read::Done)
    }
}

impl InteractionsDecoder {
    fn start_step(&mut self, index: Option<i64>, step: Value, sink: &mut Sink) -> Result<(), Fault> {
        if is_call(step) {
            let call = self.blocks.start_call(index, Stage::Header, sink)?;
            return read_call(call, step, sink);
        }
        let kind = step.get("type").word();
        let is_tool = kind.ends_with(b"_call") || kind.ends_with(b"_result");
        let id = self.blocks.start(index, is_tool.then_some(step), sink)?;
        if is_tool || !step.is_object() {
            return Ok(());
        }
        sink.edit_turn(id, step.raw().len(), |kept| *kept = Draft::of(step, 2))?;
        let (kind, parts) = match &*kind {
            b"model_output" => (TextKind::Text, step.get("content")),
            b"thought" => (TextKind::Reasoning, step.get("summary")),
            _ => return Ok(()),
        };
        parts.items().try_for_each(|part| sink.text(kind, 0, None, part.get("text")).map(drop))
    }

    fn add_delta(&mut self, index: Option<i64>, delta: Value, event_id: Value, sink: &mut Sink) -> Result<(), Fault> {
        let [kind, text, content, arguments] = delta.pick(["type", "text", "content", "arguments"]);
        let (kind, step, piece) = match &*kind.word() {
            b"arguments_delta" => return self.add_arguments(index, arguments, sink),
            b"text" => (TextKind::Text, "model_output", text),
            b"thought_summary" => (TextKind::Reasoning, "thought", content.get("text")),
            _ => return self.add_other_delta(index, delta, sink),
        };
        let block = self.blocks.continue_block(index, sink)?;
        if block.start.is_some() {
            sink.edit_turn(block.id, 0, |kept| kept.member("type").append(step.as_bytes()))?;
        }
        let target = sink.text(kind, 0, Some((block.id, "text")), piece)?;
        sink.variables.piece(piece, target).ignoring(Some(event_id).filter(|id| !id.is_empty()));
        Ok(())
    }

    fn add_arguments(&mut self, index: Option<i64>, arguments: Value, sink: &mut Sink) -> Result<(), Fault> {
        if sink.reply().resumption == Resumption::Resumed && !self.blocks.has(index) {
            self.blocks.start_call(index, Stage::Arguments, sink)?;
        }
        if let Some(target) = self.blocks.add_input(index, Piece::of(arguments), Stage::Arguments, sink)? {
            sink.variables.piece(arguments, target);
        }
        Ok(())
    }

    fn add_other_delta(&mut self, index: Option<i64>, delta: Value, sink: &mut Sink) -> Result<(), Fault> {
        let fields = || delta.members().filter(|member| !member.key_in(&["type"]));
        if let Some(call) = self.blocks.call_at(index) {
            // A signature, for one, belongs to the call.
            sink.drop_frame()?;
            return sink.call(call, CallOp::Fields { level: 0, object: delta, known: &CALL_MEMBERS });
        }
        let id = self.blocks.continue_block(index, sink)?.id;
        let set_fields = |step: &mut Draft| fields().for_each(|it| *step.member(&it.key_text()) = Draft::of(it, 0));
        if let Some(block) = self.blocks.block_at(index)
            && block.extend_tool(delta, sink, set_fields)?
        {
            return Ok(());
        }
        keep_delta(id, delta, sink)
    }

    fn stop_step(&mut self, index: Option<i64>, sink: &mut Sink) -> Result<(), Fault> {
        if let Some(stopped) = self.blocks.stop(index, false, "arguments", sink)?
            && let Some(tool) = &stopped.tool
        {
            give_tool(stopped.id, &tool.text("type"), tool, sink)?;
        }
        Ok(())
    }

    fn end(&mut self, status: &str, interaction: Value, sink: &mut Sink) -> Result<Read, Fault> {
        let steps_were_streamed = self.blocks.has_had_others() || sink.reply().resumption == Resumption::Resumed;
        let steps = interaction.get("steps").items();
        // If a streamed call is not listed under its own ID, a call under a new one may be that call.
        let known = steps.clone().filter(|&step| is_call(step) && was_streamed(step, sink)).count();
        let may_have_new_calls = known >= sink.calls().len();
        for (step, index) in steps.zip(0..).filter(|(step, _)| step.is_object()) {
            if !is_call(step) {
                if !steps_were_streamed {
                    self.start_step(Some(index), step, sink)?;
                    self.stop_step(Some(index), sink)?;
                }
            } else if may_have_new_calls && !was_streamed(step, sink) {
                let call = sink.open_call(0, CallKind::Function)?;
                sink.call(call, CallOp::Index(index))?;
                read_call(call, step, sink)?;
            }
        }
        let reason = match status {
            "" | "completed" | "idle" => Reason::Stop,
            "requires_action" => Reason::ToolCalls,
            "incomplete" | "budget_exceeded" => Reason::Length,
            _ => Reason::Other,
        };
        if status == "requires_continuation" {
            sink.apply(Op::Pause)?;
        }
        sink.apply(Op::Reason { choice: 0, reason, word: status, certainty: Certainty::Final, place: 0..0 })?;
        match (status, interaction.get("errors").items().next()) {
            ("failed", Some(error)) => Err(Fault::provider(error.raw())),
            ("failed", None) => Err(Fault::described(None, "the interaction failed")),
            _ => Ok(Read::Terminal),
        }
    }
}

const CALL_MEMBERS: [&str; 4] = ["type", "id", "name", "arguments"];

fn read_call(call: usize, step: Value, sink: &mut Sink) -> Result<(), Fault> {
    let [_, id, name, arguments] = step.pick(CALL_MEMBERS);
    sink.call(call, CallOp::Label { id: &id.text(), name: &name.text() })?;
    sink.call(call, CallOp::Fields { level: 0, object: step, known: &CALL_MEMBERS })?;
    sink.call(call, CallOp::Opening(Piece::of(arguments)))
}

/// Whether a call in the terminal event has come before. One with no ID is taken to have, if any call has.
fn was_streamed(step: Value, sink: &Sink) -> bool {
    let id = step.get("id").text();
    if id.is_empty() { !sink.calls().is_empty() } else { sink.calls().latest_with_id(0, &id).is_some() }
}

/// Adds a delta that is no text to its step in the turn.
fn keep_delta(id: BlockId, delta: Value, sink: &mut Sink) -> Result<(), Fault> {
    let [kind, signature, annotations] = delta.pick(["type", "signature", "annotations"]);
    sink.edit_turn(id, delta.raw().len(), |kept| match &*kind.word() {
        b"thought_signature" => *kept.member("signature") = Draft::of(signature, 0),
        b"image" | b"audio" | b"video" | b"document" => kept.member("content").list().push(Draft::of(delta, 0)),
        _ if annotations.is_empty() => {}
        _ => kept.member("annotations").list().extend(annotations.items().map(|each| Draft::of(each, 0))),
    })
}

pub fn tokens(usage: Value) -> Tokens {
    let figures = usage.pick([
        "total_input_tokens",
        "total_tool_use_tokens",
        "total_output_tokens",
        "total_thought_tokens",
        "total_cached_tokens",
    ]);
    let [input, tool_use, output, reasoning, cached] = figures.map(|figure| count([figure]));
    Tokens { input: input + tool_use, output: output + reasoning, cached, cache_write: 0, reasoning }
}

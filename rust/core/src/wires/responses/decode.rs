//! What the events of a response mean.

use super::items::{event_type, is_about_a_part, is_call};
use super::lookup::{Keys, Lookup};
use super::other_items::{ItemKeys, OtherItems};
use super::{terminal, turn, unfold};
use crate::calls::is_empty_object;
use crate::fault::Fault;
use crate::framing::Payload;
use crate::json::Value;
use crate::model::{Broken, CallOp, Certainty, Op, Piece, Reason, Resumption, Source, Stage, Target, TextKind};
use crate::wires::decoder::{Decoder, Read, Sink, check_for_error, read_index};

/// The members of a call's item that are no part of its `extra`.
const CALL_MEMBERS: [&str; 6] = ["type", "call_id", "name", "arguments", "input", "status"];
const CALL_MEMBERS_AND_ID: [&str; 7] = ["type", "call_id", "name", "arguments", "input", "status", "id"];

/// A call item's keys and arguments.
fn call_keys(item: Value, index: Option<i64>) -> (Keys, Value) {
    let [kind, call_id, id, name, arguments, input] =
        item.pick(["type", "call_id", "id", "name", "arguments", "input"]);
    let custom = kind.is("custom_tool_call");
    let keys = Keys { call_id: call_id.text(), item_id: id.text(), index, name: name.text(), custom };
    (keys, if custom { input } else { arguments })
}

#[derive(Default)]
pub struct ResponsesDecoder {
    started: bool,
    /// It is large, and a reply of text needs none.
    lookup: Option<Box<Lookup>>,
    others: OtherItems,
}

impl Decoder for ResponsesDecoder {
    fn read(&mut self, payload: Payload, sink: &mut Sink) -> Result<Read, Fault> {
        let root = payload.root;
        let [kind, delta, item_id, call_id, index, item, response, error, sequence, obfuscation, logprobs] =
            root.pick([
                "type",
                "delta",
                "item_id",
                "call_id",
                "output_index",
                "item",
                "response",
                "error",
                "sequence_number",
                "obfuscation",
                "logprobs",
            ]);
        if kind.is_null() && (root.get("object").is("response") || !root.get("output").is_empty()) {
            return unfold::unfold(root, sink.limits());
        }
        sink.apply(Op::Number(sequence.int()))?;
        check_for_error(payload, error, kind)?;
        let (index, event) = (read_index(index)?, event_type(payload, kind));
        if !std::mem::replace(&mut self.started, true) {
            if *event != *b"created" && sequence.int().is_some_and(|number| number > 0) {
                sink.apply(Op::Resumption(Resumption::Resumed))?;
            } else if response.get("background").is_true() && sequence.int().is_some() {
                sink.apply(Op::Resumption(Resumption::Possible))?;
            }
        }
        if index.is_none() || item_id.is_empty() && item.get("id").body().is_empty() {
            sink.apply(Op::LacksKeys)?;
        }
        let item_keys = ItemKeys { id: item_id, index };
        let keys = |name| Keys {
            call_id: call_id.text(),
            item_id: item_id.text(),
            index,
            name,
            custom: event.starts_with(b"custom"),
        };
        let target = match &*event {
            b"output_text.delta" => self.others.add_text(TextKind::Text, item_keys, delta, sink)?,
            b"refusal.delta" => self.others.add_text(TextKind::Refusal, item_keys, delta, sink)?,
            b"reasoning_summary_text.delta" | b"reasoning_text.delta" | b"reasoning.delta" => {
                self.others.add_text(TextKind::Reasoning, item_keys, delta, sink)?
            }
            b"function_call_arguments.delta" | b"custom_tool_call_input.delta" => {
                let piece = Piece::of(delta);
                let call = if piece.is_empty() { None } else { self.lookup().for_delta(&keys("".into()), sink)? };
                let Some(call) = call else { return sink.drop_frame().map(|()| Read::Done) };
                sink.call_frame(call, Stage::Arguments)?;
                sink.delta(Target::Call(call), piece).map(|()| Target::Call(call))?
            }
            b"function_call_arguments.done" | b"custom_tool_call_input.done" => {
                let [name, arguments, input] = root.pick(["name", "arguments", "input"]);
                let call = self.lookup().for_arguments(&keys(name.text()), sink)?;
                let piece = Piece::of(if arguments.is_null() { input } else { arguments });
                sink.call_frame(call, Stage::FinalValue)?;
                return sink.call(call, CallOp::FinalValue(Source::ArgumentsDone, piece)).map(|()| Read::Done);
            }
            b"output_item.added" => return self.add_item(item, index, sink).map(|()| Read::Done),
            b"output_item.done" => return self.finish_item(item, index, sink).map(|()| Read::Done),
            b"completed" | b"incomplete" | b"failed" | b"cancelled" | b"done" => {
                return self.end(&event, response, sink);
            }
            other => {
                self.read_other(other, item_keys, response, sink)?;
                if !other.ends_with(b".delta") || !response.is_null() {
                    return Ok(Read::Done);
                }
                Target::Nowhere
            }
        };
        sink.variables.piece(delta, target).sequence(sequence).ignoring([obfuscation]);
        sink.variables.ignoring(Some(logprobs).filter(|logprobs| !logprobs.is_empty()));
        if !matches!(target, Target::Call(_)) && self.others.goes_by_index(item_keys) {
            sink.variables.label(item_id);
        }
        Ok(Read::Done)
    }
}

impl ResponsesDecoder {
    fn lookup(&mut self) -> &mut Lookup {
        self.lookup.get_or_insert_default()
    }

    /// An event about the response as a whole, or one that an item has between its start and its end.
    fn read_other(&mut self, event: &[u8], keys: ItemKeys, response: Value, sink: &mut Sink) -> Result<(), Fault> {
        if response.is_object() {
            let [id, model, usage] = response.pick(["id", "model", "usage"]);
            sink.apply(Op::Start { id, model })?;
            sink.usage(usage)?;
        }
        let names_an_item = keys.index.is_some() || !keys.id.is_empty();
        let is_about_a_part = is_about_a_part(event) || event.starts_with(b"reasoning");
        let is_about_a_call = self.lookup.as_ref().zip(keys.index).is_some_and(|(it, index)| it.has_index(index));
        if is_about_a_part || names_an_item && (!is_about_a_call || self.others.knows(keys)) {
            self.others.continue_item(keys, sink)?;
        }
        Ok(())
    }

    /// Another item starts, so the latest call has ended if it has closed.
    fn end_latest_call(sink: &mut Sink) -> Result<(), Fault> {
        let Some(call) = sink.calls().latest_in(0) else { return Ok(()) };
        // Without a final value it waits for the terminal event, which may have one.
        let has_final = sink.calls()[call].arguments.has_final();
        sink.call(call, if has_final { CallOp::End } else { CallOp::Followed })
    }

    fn add_item(&mut self, item: Value, index: Option<i64>, sink: &mut Sink) -> Result<(), Fault> {
        if !item.is_object() {
            return Ok(());
        }
        Self::end_latest_call(sink)?;
        if !is_call(item) {
            return self.others.add(item, index, sink);
        }
        let (keys, arguments) = call_keys(item, index);
        let call = self.lookup().for_header(&keys, sink)?;
        sink.call_frame(call, Stage::Header)?;
        sink.call(call, CallOp::Fields { level: 0, object: item, known: &CALL_MEMBERS })?;
        sink.call(call, CallOp::Opening(Piece::of(arguments)))
    }

    fn finish_item(&mut self, item: Value, index: Option<i64>, sink: &mut Sink) -> Result<(), Fault> {
        if !is_call(item) {
            return if item.is_object() { self.others.finish(item, index, sink) } else { Ok(()) };
        }
        let (keys, arguments) = call_keys(item, index);
        let call = self.lookup().for_item(&keys, arguments, sink)?;
        sink.call_frame(call, Stage::Stop)?;
        take_final(call, Source::ItemDone, item, arguments, sink)?;
        self.lookup().close(call, sink);
        let has_final = sink.calls()[call].arguments.has_final();
        sink.call(call, if has_final { CallOp::Close } else { CallOp::CloseAndWait })
    }

    fn end(&mut self, event: &[u8], response: Value, sink: &mut Sink) -> Result<Read, Fault> {
        let [id, model, usage, status, details, error, output] =
            response.pick(["id", "model", "usage", "status", "incomplete_details", "error", "output"]);
        sink.apply(Op::Start { id, model })?;
        sink.usage(usage)?;
        let vague = matches!(event, b"completed" | b"done");
        let status = if vague && status.is_string() { status.text() } else { String::from_utf8_lossy(event) };
        let cause = details.get("reason").text();
        let reason = match (&*status, &*cause) {
            (_, "max_output_tokens" | "max_tokens") => Reason::Length,
            (_, "content_filter") => Reason::ContentFilter,
            ("completed" | "done", "") => Reason::Stop,
            _ => Reason::Other,
        };
        self.others.stopped_short = reason != Reason::Stop;
        self.read_listed_calls(output, sink)?;
        self.others.read_listed(output, sink)?;
        let word = if cause.is_empty() { &status } else { &cause };
        sink.apply(Op::Reason { choice: 0, reason, word, certainty: Certainty::Final, place: 0..0 })?;
        match &*status {
            _ if !error.is_empty() => Err(Fault::provider(error.raw())),
            "failed" => Err(Fault::described(None, "the response failed")),
            _ => Ok(Read::Terminal),
        }
    }

    fn read_listed_calls(&mut self, output: Value, sink: &mut Sink) -> Result<(), Fault> {
        let placed_calls = || output.items().zip(0..).filter(|&(item, _)| is_call(item));
        let listed: Vec<_> = placed_calls().map(|(item, place)| call_keys(item, Some(place))).collect();
        let entries = self.lookup.as_ref().map_or(&[][..], |lookup| &lookup.entries);
        let pairs = terminal::pair(&listed, entries, sink.calls(), sink.limits().depth)?;
        for (((item, _), (keys, arguments)), pair) in placed_calls().zip(&listed).zip(pairs) {
            let call = match pair {
                Some(call) if sink.calls()[call].is_settled() => continue,
                Some(call) => sink.call(call, CallOp::Label { id: &keys.call_id, name: &keys.name }).map(|()| call)?,
                None => self.lookup().open(keys, sink)?,
            };
            let placeholder = self.others.is_unfinished(item) && is_empty_object(&Piece::of(*arguments).decode());
            take_final(call, Source::Terminal, item, if placeholder { Value::default() } else { *arguments }, sink)?;
        }
        Ok(())
    }
}

fn take_final(call: usize, source: Source, item: Value, arguments: Value, sink: &mut Sink) -> Result<(), Fault> {
    if item.get("status").is("incomplete") {
        sink.call(call, CallOp::Damage(Broken::CutOff))?;
    }
    // What was streamed stands, so a terminal event that renames the item does not change its ID.
    let keeps_id = source == Source::Terminal && !turn::item_id(&sink.calls()[call]).is_empty();
    let known: &[&str] = if keeps_id { &CALL_MEMBERS_AND_ID } else { &CALL_MEMBERS };
    sink.call(call, CallOp::Fields { level: 0, object: item, known })?;
    sink.call(call, CallOp::FinalValue(source, Piece::of(arguments)))
}

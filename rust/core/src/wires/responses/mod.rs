//! OpenAI's Responses wire.

mod lookup;
mod terminal;
mod unfold;

use std::borrow::Cow;

use lookup::{Keys, Lookup};

use super::{Read, check_for_error, read_index, text_piece};
use crate::calls::arguments::is_empty_object;
use crate::calls::{Broken, Call, Piece, Source};
use crate::event::{Fault, Reason, TextKind};
use crate::json::fingerprint::{Fingerprint, digest};
use crate::json::write::{self, new_object};
use crate::json::{Draft, Value};
use crate::reply::{Label, Reply};
use crate::shortcut::{Target, Vouched};
use crate::stream::Payload;
use crate::turn::{Part, TextSlot};
use crate::{Map, Set};

/// All but the first are no part of a call's `extra`.
const ITEM_FIELDS: [&str; 7] = ["id", "type", "call_id", "name", "arguments", "input", "status"];

/// An event's type, without `response.`.
pub(crate) fn event_type<'a>(payload: Payload<'a>, kind: Value<'a>) -> Cow<'a, [u8]> {
    let name = if kind.is_string() { kind.word() } else { Cow::Borrowed(payload.block.event) };
    let start = if name.starts_with(b"response.") { b"response.".len() } else { 0 };
    match name {
        Cow::Borrowed(name) => Cow::Borrowed(&name[start..]),
        Cow::Owned(name) => Cow::Owned(name[start..].to_vec()),
    }
}

pub(crate) fn is_call(item: Value) -> bool {
    matches!(&*item.get("type").word(), b"function_call" | b"custom_tool_call")
}

pub(crate) fn needs_result(item: Value) -> bool {
    let [kind, environment, execution] = item.pick(["type", "environment", "execution"]);
    match &*kind.word() {
        b"apply_patch_call" | b"local_shell_call" | b"computer_call" | b"mcp_approval_request" => true,
        b"shell_call" => !environment.get("type").word().starts_with(b"container"),
        other => other.ends_with(b"_call") && execution.is("client"),
    }
}

/// Whether an item that is not a call belongs to a built-in tool.
pub(crate) fn is_built_in(kind: &[u8]) -> bool {
    kind.ends_with(b"_call") || kind.ends_with(b"_output") || kind.starts_with(b"mcp_") || kind == b"program"
}

/// A call item's keys and arguments.
fn call_keys(item: Value, index: Option<i64>) -> (Keys, Value) {
    let [kind, call_id, id, name, arguments, input] =
        item.pick(["type", "call_id", "id", "name", "arguments", "input"]);
    let custom = kind.is("custom_tool_call");
    let keys = Keys { call_id: call_id.text(), item_id: id.text(), index, name: name.text(), custom };
    (keys, if custom { input } else { arguments })
}

/// Where a kind of text has come from. A later place is read only if no earlier one has given any.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum TextSource {
    Deltas,
    Items,
    #[default]
    Terminal,
}

#[derive(Default)]
pub(crate) struct Decoder {
    /// It is large, and a reply of text needs none.
    lookup: Option<Box<Lookup>>,
    text_sources: [TextSource; 3],
    built_ins: Set<Fingerprint>,
    /// The turn's part for each unfinished item that is not a call.
    parts: Map<Option<i64>, usize>,
    finished_items: usize,
    /// The terminal event has come, and is no success.
    stopped_short: bool,
}

impl Decoder {
    pub fn read(&mut self, payload: Payload, reply: &mut Reply, vouched: &mut Vouched) -> Result<Read, Fault> {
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
            return unfold::unfold(root, reply.budget.limits);
        }
        check_for_error(payload, error, kind)?;
        let index = read_index(index)?;
        let event = event_type(payload, kind);
        let keys = |name| Keys {
            call_id: call_id.text(),
            item_id: item_id.text(),
            index,
            name,
            custom: event.starts_with(b"custom"),
        };
        let target = match &*event {
            b"output_text.delta" => self.add_text(TextKind::Text, index, delta, reply)?,
            b"refusal.delta" => self.add_text(TextKind::Refusal, index, delta, reply)?,
            b"reasoning_summary_text.delta" | b"reasoning_text.delta" | b"reasoning.delta" => {
                self.add_text(TextKind::Reasoning, index, delta, reply)?
            }
            b"function_call_arguments.delta" | b"custom_tool_call_input.delta" => {
                reply.touch_call(0);
                let piece = Piece::of(delta);
                let call = if piece.is_empty() { None } else { self.lookup().for_delta(&keys("".into()), reply)? };
                let Some(call) = call else { return Ok(Read::Done) };
                reply.add_piece(call, piece)?;
                Target::Call(call)
            }
            b"function_call_arguments.done" | b"custom_tool_call_input.done" => {
                reply.touch_call(0);
                let [name, arguments, input] = root.pick(["name", "arguments", "input"]);
                let call = self.lookup().for_arguments(&keys(name.text()), reply)?;
                let value = if arguments.is_null() { input } else { arguments };
                return reply.finalize_arguments(call, Source::ArgumentsDone, value).map(|()| Read::Done);
            }
            b"output_item.added" => return self.add_item(item, index, reply).map(|()| Read::Done),
            b"output_item.done" => return self.finish_item(item, index, reply).map(|()| Read::Done),
            b"completed" | b"incomplete" | b"failed" | b"cancelled" | b"done" => {
                return self.end(&event, response, reply);
            }
            other if other.ends_with(b".delta") => Target::Nowhere,
            _ => {
                let [id, model, usage] = response.pick(["id", "model", "usage"]);
                reply.identify(id, model);
                reply.set_usage(usage);
                return Ok(Read::Done);
            }
        };
        vouched.piece(delta, target).sequence(sequence).ignoring([obfuscation.range()]);
        if !logprobs.is_empty() {
            vouched.ignoring([logprobs.range()]);
        }
        // Copilot gives each event a long item ID of its own.
        if !matches!(target, Target::Call(_)) && item_id.range().len() > 100 {
            vouched.ignoring([item_id.range()]);
        }
        Ok(Read::Done)
    }

    fn lookup(&mut self) -> &mut Lookup {
        self.lookup.get_or_insert_default()
    }

    fn add_text(
        &mut self,
        kind: TextKind,
        index: Option<i64>,
        delta: Value,
        reply: &mut Reply,
    ) -> Result<Target, Fault> {
        if !delta.body().is_empty() {
            self.text_sources[kind as usize] = TextSource::Deltas;
        }
        let slot = if kind == TextKind::Text { self.message_slot(index, reply)? } else { None };
        reply.add_text(kind, 0, text_piece(delta), slot)?;
        Ok(Target::Text { kind, choice: 0, slot })
    }

    /// Where the turn keeps a message's text until its item is done, which may be never.
    fn message_slot(&mut self, index: Option<i64>, reply: &mut Reply) -> Result<Option<TextSlot>, Fault> {
        let Some(part) = self.part_at(index, reply)? else { return Ok(None) };
        let message = reply.grow_part(part, 0)?;
        *message.member("role") = Draft::Text(b"assistant".into());
        Ok(Some((part, "content")))
    }

    fn part_at(&mut self, index: Option<i64>, reply: &mut Reply) -> Result<Option<usize>, Fault> {
        if let Some(&part) = self.parts.get(&index) {
            return Ok(Some(part));
        }
        Ok(reply.keep_part(0, Value::default())?.inspect(|&part| _ = self.parts.insert(index, part)))
    }

    fn add_item(&mut self, item: Value, index: Option<i64>, reply: &mut Reply) -> Result<(), Fault> {
        if !is_call(item) {
            self.parts.remove(&index);
            return self.part_at(index, reply).map(drop);
        }
        reply.touch_call(0);
        let (keys, arguments) = call_keys(item, index);
        let call = self.lookup().for_header(&keys, reply)?;
        reply.keep_extra(call, 0, item, &ITEM_FIELDS[1..])?;
        reply.open_arguments(call, arguments)
    }

    fn finish_item(&mut self, item: Value, index: Option<i64>, reply: &mut Reply) -> Result<(), Fault> {
        if is_call(item) {
            reply.touch_call(0);
            let (keys, arguments) = call_keys(item, index);
            let call = self.lookup().for_item(&keys, arguments, reply)?;
            take_final(call, Source::ItemDone, item, arguments, reply)?;
            self.lookup().close(call, reply);
            reply.calls[call].closed = true;
            if reply.calls[call].arguments.has_final() {
                reply.close_call(call);
            }
            return Ok(());
        }
        if !item.is_object() || !self.is_new(item, reply)? {
            return Ok(());
        }
        self.finished_items += 1;
        if let Some(part) = self.part_at(index, reply)? {
            *reply.grow_part(part, item.raw().len())? = self.kept(item);
            self.parts.remove(&index);
        }
        self.report(item, TextSource::Items, reply)
    }

    /// False for a built-in that has been seen before.
    fn is_new(&mut self, item: Value, reply: &mut Reply) -> Result<bool, Fault> {
        let keys @ [kind, id, call_id] = item.pick(["type", "id", "call_id"]);
        if !is_built_in(&kind.word()) {
            return Ok(true);
        }
        let key = if id.or(call_id).is_empty() { digest([item.raw()]) } else { digest(keys.map(Value::body)) };
        let new = self.built_ins.insert(key);
        reply.budget.charge(usize::from(new) * key.len()).map(|()| new)
    }

    /// Gives the events of a whole item that is not a call.
    fn report(&mut self, item: Value, source: TextSource, reply: &mut Reply) -> Result<(), Fault> {
        let [kind, content, summary] = item.pick(["type", "content", "summary"]);
        if self.is_cut(item) {
            reply.drop_item();
        } else if is_built_in(&kind.word()) {
            reply.add_item(&kind.text(), item.raw(), needs_result(item));
        } else {
            for part in summary.items().chain(content.items()) {
                let [part_kind, text, refusal] = part.pick(["type", "text", "refusal"]);
                let kind = match &*part_kind.word() {
                    b"output_text" => TextKind::Text,
                    b"refusal" => TextKind::Refusal,
                    b"summary_text" | b"reasoning_text" => TextKind::Reasoning,
                    _ => continue,
                };
                if self.text_sources[kind as usize] >= source && !text.or(refusal).is_empty() {
                    self.text_sources[kind as usize] = source;
                    reply.add_text(kind, 0, text_piece(text.or(refusal)), None)?;
                }
            }
        }
        Ok(())
    }

    fn end(&mut self, event: &[u8], response: Value, reply: &mut Reply) -> Result<Read, Fault> {
        let [id, model, usage, status, details, error, output] =
            response.pick(["id", "model", "usage", "status", "incomplete_details", "error", "output"]);
        reply.identify(id, model);
        reply.set_usage(usage);
        let vague = matches!(event, b"completed" | b"done");
        let status = if vague && status.is_string() { status.text() } else { String::from_utf8_lossy(event) };
        let cause = details.get("reason").text();
        let reason = match (&*status, &*cause) {
            (_, "max_output_tokens" | "max_tokens") => Reason::Length,
            (_, "content_filter") => Reason::ContentFilter,
            ("completed" | "done", "") => Reason::Stop,
            _ => Reason::Other,
        };
        self.stopped_short = reason != Reason::Stop;
        self.read_output(output, reply)?;
        reply.set_reason(0, reason, if cause.is_empty() { &status } else { &cause }, Label::Final);
        match &*status {
            _ if !error.is_empty() => Err(Fault::provider(error.raw())),
            "failed" => Err(Fault::described(None, "the response failed")),
            _ => Ok(Read::Terminal),
        }
    }

    fn read_output(&mut self, output: Value, reply: &mut Reply) -> Result<(), Fault> {
        let placed_calls = || output.items().zip(0..).filter(|&(item, _)| is_call(item));
        let listed: Vec<_> = placed_calls().map(|(item, place)| call_keys(item, Some(place))).collect();
        let pairs = terminal::pair(&listed, self.lookup.as_ref().map_or(&[], |lookup| &lookup.entries), reply)?;
        for (((item, _), (keys, arguments)), pair) in placed_calls().zip(&listed).zip(pairs) {
            let call = match pair {
                Some(call) => reply.label_call(call, &keys.call_id, &keys.name).map(|()| call)?,
                None => self.lookup().open(keys, reply)?,
            };
            let placeholder = self.is_unfinished(item) && is_empty_object(&Piece::of(*arguments).decode());
            take_final(call, Source::Terminal, item, if placeholder { Value::default() } else { *arguments }, reply)?;
        }
        let others = || output.items().filter(|&item| item.is_object() && !is_call(item));
        let mut unseen = Vec::new();
        let mut renamed = self.built_ins.len();
        for item in others() {
            if self.is_new(item, reply)? { unseen.push(item) } else { renamed = renamed.saturating_sub(1) }
        }
        for item in unseen {
            // A streamed built-in that is not listed under its own ID is taken to be listed under another.
            if renamed > 0 && is_built_in(&item.get("type").word()) {
                renamed -= 1;
            } else {
                self.report(item, TextSource::Terminal, reply)?;
            }
        }
        if reply.options.turn && others().count() >= self.finished_items.max(1) {
            reply.budget.charge(output.raw().len())?;
            self.relist_turn(output, reply);
        }
        Ok(())
    }

    /// Whether the response stopped short in the middle of this item.
    fn is_unfinished(&self, item: Value) -> bool {
        self.stopped_short && item.get("status").is("in_progress")
    }

    fn is_cut(&self, item: Value) -> bool {
        is_cut_built_in(item) || self.is_unfinished(item) && needs_result(item)
    }

    fn kept(&self, item: Value) -> Draft {
        if self.is_cut(item) { Draft::Unset } else { Draft::Raw(item.raw().into()) }
    }

    /// Makes the turn what the terminal event lists, as the SDK does, with the calls in the order of their indexes.
    fn relist_turn(&self, output: Value, reply: &mut Reply) {
        let mut calls = (0..reply.calls.len()).map(Part::Call);
        let places = output.items().filter(|item| item.is_object());
        reply.turn = places
            .filter_map(|item| if is_call(item) { calls.next() } else { Some(Part::Json(self.kept(item))) })
            .collect();
        reply.turn.extend(calls);
    }
}

/// A built-in that the client would run, had it not been cut off.
pub(crate) fn is_cut_built_in(item: Value) -> bool {
    needs_result(item) && item.get("status").is("incomplete")
}

fn take_final(call: usize, source: Source, item: Value, arguments: Value, reply: &mut Reply) -> Result<(), Fault> {
    if item.get("status").is("incomplete") {
        reply.calls[call].damage = Some(Broken::CutOff);
    }
    // What was streamed stands, so a terminal event that renames the item does not change its ID.
    let keeps_id = source == Source::Terminal && !reply.calls[call].extra[0].spelling("id").is_empty();
    reply.keep_extra(call, 0, item, &ITEM_FIELDS[usize::from(!keeps_id)..])?;
    reply.finalize_arguments(call, source, arguments)
}

/// A call as an item: whole, or as the header that its arguments will follow.
pub(crate) fn write_call(call: &Call, id: &str, whole: bool) -> Vec<u8> {
    let (kind, key) =
        if call.arguments.custom { ("custom_tool_call", "input") } else { ("function_call", "arguments") };
    new_object(|item| {
        call.extra[0].write_members(item.string("type", kind), &[]);
        item.string("call_id", id).string("name", &call.name);
        item.string(key, if whole { call.arguments.settled() } else { b"" });
        item.string("status", if whole { "completed" } else { "in_progress" });
    })
}

pub(super) fn turn(reply: &Reply) -> Vec<u8> {
    write::new_array(reply.write_parts(&reply.turn, |call| write_call(call, &call.id, true)))
}

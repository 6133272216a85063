//! How Chat's chunks are spelled.

use std::collections::VecDeque;

use super::turn::{call_words, write_call, write_function};
use crate::framing::Payload;
use crate::json::write::{self, Edits, Members, new_object};
use crate::json::{Draft, Value};
use crate::maps::PerChoice;
use crate::model::{CallKind, Reason, Summary};
use crate::reply::Reply;
use crate::wires::encoder::{Encoder, Failure, OutCall, PlacedBlock, Step, Writer};
use crate::wires::envelope::Envelope;
use crate::wires::lists::{Entry, by_choice, change_list};
use crate::wires::openai;

const CALLS: [&str; 2] = ["tool_calls", "function_call"];
const NOT_IN_ENVELOPE: [&str; 5] = ["choices", "usage", "obfuscation", "object", "error"];
/// A chunk need not pass for the sake of these: the same, and those that the fast path lets vary.
const NEVER_MISSED: [&str; 7] = ["choices", "usage", "obfuscation", "object", "error", "created", "p"];

#[derive(Default)]
struct ChoiceState {
    /// It has been sent its role. The SDK joins a role that comes twice.
    has_role: bool,
    /// Its first call went out as a `function_call`.
    is_legacy: bool,
    has_header: bool,
    /// Its latest `finish_reason` was `tool_calls`, beside the `native_finish_reason` that counts.
    asks_for_calls: bool,
}

#[derive(Default)]
pub struct ChatEncoder {
    envelope: Envelope,
    choices: PerChoice<ChoiceState>,
    /// For each call, how many of its other fields went out with its header. The SDK joins those that come twice.
    fields_in_header: Vec<[usize; 2]>,
}

fn choices(chunk: Value) -> impl Iterator<Item = (i64, Value)> {
    let listed = chunk.get("choices").items().filter(|choice| choice.is_object());
    listed.map(|choice| (choice.get("index").int().unwrap_or(0), choice))
}

fn has_calls(part: Value) -> bool {
    part.pick(CALLS).iter().any(|calls| !calls.is_empty())
}

impl ChatEncoder {
    fn write_chunk(&self, index: i64, w: &mut Writer, fill: impl FnOnce(&mut Members), usage: &[u8]) {
        w.out.object("", |chunk| {
            // The SDK passes over a chunk that is not marked as one.
            self.envelope.write(chunk).string("object", "chat.completion.chunk");
            chunk.list_of_one("choices", |choice| fill(choice.int("index", index)));
            if !usage.is_empty() {
                chunk.raw("usage", usage);
            }
        });
    }

    fn write_delta(&self, index: i64, w: &mut Writer, fill: impl FnOnce(&mut Members)) {
        self.write_chunk(index, w, |choice| _ = choice.object("delta", fill).raw("finish_reason", "null"), b"");
    }

    fn give_role(&mut self, index: i64, w: &mut Writer) {
        if !std::mem::replace(&mut self.choices.get_or_default(index).has_role, true) {
            self.write_delta(index, w, |delta| _ = delta.string("role", "assistant"));
        }
    }

    /// Writes an entry of `tool_calls`, given how to fill it, and the same for a legacy `function_call`.
    fn write_entry(
        &self,
        call: &OutCall,
        w: &mut Writer,
        entry: impl FnOnce(&mut Members),
        legacy: impl FnOnce(&mut Members),
    ) {
        let is_legacy = self.choices.get(call.call.choice).is_some_and(|choice| choice.is_legacy);
        self.write_delta(call.call.choice, w, |delta| match call.index - i64::from(is_legacy) {
            -1 => _ = delta.object("function_call", legacy),
            index => _ = delta.list_of_one("tool_calls", |object| entry(object.int("index", index))),
        });
    }

    fn write_header(&mut self, out_call: &OutCall, w: &mut Writer) {
        let call = out_call.call;
        self.give_role(call.choice, w);
        let choice = self.choices.get_or_default(call.choice);
        choice.has_header = true;
        choice.is_legacy |= out_call.index == 0 && call.kind == CallKind::Legacy;
        self.fields_in_header.resize(w.reply.calls.len(), [0; 2]);
        self.fields_in_header[out_call.position] = call.extra.each_ref().map(Draft::count_members);
        self.write_entry(out_call, w, |entry| write_call(call, b"", entry), |legacy| write_function(call, b"", legacy));
    }

    fn write_piece(&mut self, out_call: &OutCall, text: &[u8], with_late_fields: bool, w: &mut Writer) {
        let (call, (kind, key)) = (out_call.call, call_words(out_call.call));
        let Some(sent) = self.fields_in_header.get_mut(out_call.position) else { return };
        let counts = if with_late_fields { call.extra.each_ref().map(Draft::count_members) } else { *sent };
        let before = std::mem::replace(sent, counts);
        let add_late_fields = |level: usize, object: &mut Members| {
            for (key, field) in call.extra[level].members().take(counts[level]).skip(before[level]) {
                field.write(object.text_key(key));
            }
        };
        let function = |function: &mut Members| add_late_fields(1, function.string(key, text));
        self.write_entry(out_call, w, |entry| add_late_fields(0, entry.object(kind, function)), function);
    }
}

impl Encoder for ChatEncoder {
    fn mend(&mut self, payload: Payload, _block: Option<PlacedBlock>, edits: &mut Edits, w: &mut Writer) -> bool {
        let (chunk, has_calls_to_lose) = (payload.root, !w.reply.calls.is_empty());
        if !has_calls_to_lose && self.choices.first.has_role && w.reply.has_one_choice() {
            return false;
        }
        for (index, choice) in choices(chunk) {
            let [delta, finish, native] = choice.pick(["delta", "finish_reason", "native_finish_reason"]);
            if let Some(known) = w.reply.choice(index).filter(|_| has_calls_to_lose && !finish.is_empty()) {
                let asks_for_calls = finish.is("tool_calls") && native.is(&known.provider_reason);
                self.choices.get_or_default(index).asks_for_calls = asks_for_calls;
            }
            if !delta.get("role").is_empty() && w.reply.choice(index).is_some() {
                self.choices.get_or_default(index).has_role = true;
            }
            // The SDK stops at a chunk without these members.
            if has_calls_to_lose && delta.is_null() {
                edits.push(write::set_member(choice, "delta", b"{}".into()));
            }
        }
        if has_calls_to_lose && chunk.get("choices").is_null() && chunk.get("object").is("chat.completion.chunk") {
            edits.push(write::set_member(chunk, "choices", b"[]".into()));
        }
        false
    }

    fn see_call_frame(&mut self, payload: Payload, _summary: &Summary, w: &mut Writer) {
        self.envelope.keep(payload.root, &NOT_IN_ENVELOPE);
        for (index, _) in choices(payload.root).filter(|(_, choice)| has_calls(choice.get("delta"))) {
            if w.reply.choice(index).is_some() {
                self.give_role(index, w);
            }
        }
    }

    fn has_content(&self, chunk: Value) -> bool {
        let has_more = |object: Value, known: &[&str]| object.members().any(|it| !it.is_empty() && !it.key_in(known));
        choices(chunk).any(|(_, choice)| {
            let [delta, finish] = choice.pick(["delta", "finish_reason"]);
            // A chunk with a finish reason goes out later in any case, with all its fields.
            let would_lose_fields = || {
                let is_dropped = has_calls(delta) && finish.is_empty();
                is_dropped && (has_more(choice, &["index", "delta"]) || !Envelope::fits(chunk, &NEVER_MISSED))
            };
            has_more(delta, &[CALLS[0], CALLS[1], "role", "index"]) || would_lose_fields()
        })
    }

    fn place_calls(&self, root: Value, calls: &[OutCall], _screened: bool) -> Edits {
        let (mut edits, mut queues) = (Edits::new(), by_choice(calls));
        for (choice, place) in root.get("choices").items().zip(0..) {
            let [index, message, delta] = choice.pick(["index", "message", "delta"]);
            let queue = queues.entry(index.int().unwrap_or(place)).or_default();
            if has_calls(message) {
                edits.extend(place_in_part(message, queue, &CALLS));
            }
            // A delta's role has gone out in a chunk of its own.
            if has_calls(delta) {
                let except = [CALLS[0], CALLS[1], "role"];
                edits.extend(place_in_part(delta, queue, &except));
            }
        }
        edits
    }

    fn write_call(&mut self, call: &OutCall, step: Step, w: &mut Writer) {
        match step {
            Step::Header { .. } => self.write_header(call, w),
            Step::Filler(text) => self.write_piece(call, text, false, w),
            Step::Arguments { text, .. } => self.write_piece(call, text, true, w),
            Step::FinalValue => {}
            // Under `live`, fields may come after the last piece.
            Step::Stop
                if self.fields_in_header[call.position] != call.call.extra.each_ref().map(Draft::count_members) =>
            {
                self.write_piece(call, b"", true, w);
            }
            Step::Stop => {}
        }
    }

    fn keep_alive(&mut self, choice: i64, w: &mut Writer) {
        self.write_delta(choice, w, |_| {});
    }

    fn agreed_reason(&self, choice: i64, has_whole_calls: bool, reply: &Reply) -> Option<&'static str> {
        let state = self.choices.get(choice);
        let is_legacy = state.is_some_and(|state| state.is_legacy);
        match reply.given_reason(choice) {
            Reason::Other => None,
            // OpenRouter shows a cut only as the native reason. Agents tell the model, but give up at `length`.
            Reason::Length if state.is_some_and(|state| state.asks_for_calls && state.has_header) => Some("tool_calls"),
            Reason::Stop if !has_whole_calls => Some("stop"),
            Reason::Stop | Reason::ToolCalls => Some(if is_legacy { "function_call" } else { "tool_calls" }),
            reason => Some(reason.name()),
        }
    }

    fn write_reason(&mut self, choice: i64, word: Option<&str>, without_usage: bool, w: &mut Writer) {
        let hides_a_cut = word == Some("tool_calls") && w.reply.given_reason(choice) == Reason::Length;
        let native = w.reply.choice(choice).filter(|_| hides_a_cut).map(|choice| &choice.provider_reason);
        let fill = |choice: &mut Members| {
            word.into_iter().for_each(|word| _ = choice.string("finish_reason", word));
            native.into_iter().for_each(|word| _ = choice.string("native_finish_reason", word));
            choice.raw("delta", "{}");
        };
        let usage = if without_usage { &[][..] } else { &w.reply.usage };
        self.write_chunk(choice, w, fill, usage);
    }

    fn write_error(&mut self, failure: &Failure, w: &mut Writer) {
        w.out.object("", |frame| _ = frame.object("error", |error| openai::write_error(failure, error)));
    }
}

/// The edits after which a `message` or `delta` holds just the next calls of `queue`.
fn place_in_part(part: Value, queue: &mut VecDeque<&OutCall>, except: &[&str]) -> Edits {
    let [entries, legacy] = part.pick(CALLS);
    let is_legacy = entries.is_empty() && queue.front().is_some_and(|call| call.call.kind == CallKind::Legacy);
    let legacy_call = if is_legacy { queue.pop_front() } else { None };
    let (edits, left) = change_list(entries, |entry| {
        let write = |call: &OutCall| new_object(|entry| write_call(call.call, call.arguments, entry));
        Entry::for_call(queue.pop_front(), |call| is_written(entry, call), write)
    });
    let legacy_is_written = legacy_call.map_or(legacy.is_empty(), |call| has_function(legacy, call));
    if legacy_is_written && (left > 0 || entries.is_empty()) {
        return edits;
    }
    // The key goes too: OpenAI refuses an empty list when the message is sent back.
    let json = new_object(|new_part| {
        new_part.copy(part, except);
        if let Some(call) = legacy_call {
            new_part.object("function_call", |function| write_function(call.call, call.arguments, function));
        }
        if left > 0 {
            new_part.raw("tool_calls", write::edited(entries, edits));
        }
    });
    vec![(part.range(), json)]
}

fn is_written(entry: Value, call: &OutCall) -> bool {
    let [id, kind, function, custom] = entry.pick(["id", "type", "function", "custom"]);
    let (own, other) = if call.call.kind == CallKind::Custom { (custom, function) } else { (function, custom) };
    let has_type = kind.is_null() || kind.is(call_words(call.call).0);
    id.is(call.call.client_id()) && has_type && other.is_empty() && has_function(own, call)
}

fn has_function(function: Value, call: &OutCall) -> bool {
    function.get("name").is(call.call.tool_name()) && call.has_text(function.get(call_words(call.call).1))
}

//! How the events of a response are spelled.

use std::borrow::Cow;

use super::item_ids::{ItemIds, Seed, is_id, make_up};
use super::items::{event_type, is_about_a_part, is_call, needs_result};
use super::turn::{call_words, item_id, write_call};
use crate::framing::Payload;
use crate::json::Value;
use crate::json::write::{self, Edits, Members, new_object};
use crate::model::CallKind;
use crate::wires::encoder::{Encoder, Failure, LONGEST_REPEATED_ID, OutCall, PlacedBlock, Step, Writer, set_index};
use crate::wires::lists::{Entry, edit_list};
use crate::wires::openai;

/// How much of the finished items is remembered, to fill in a terminal `output` that comes empty.
const MOST_REMEMBERED_BYTES: usize = 1 << 20;
/// A longer item ID is not added to each event that lacks it, which would multiply the output.
const LONGEST_ADDED_ID: usize = 128;

/// An item that is not a call, as the client knows it.
#[derive(Default)]
struct SentItem {
    /// The provider's ID and the one that replaces it, as JSON.
    given_id: Vec<u8>,
    new_id: Option<Vec<u8>>,
    /// The index of its latest content part.
    part: Option<i64>,
    /// The finished item, if it is remembered.
    json: Vec<u8>,
}

#[derive(Default)]
pub struct ResponsesEncoder {
    ids: ItemIds,
    /// By block ID. An item that the hook has kept back has none.
    items: Vec<Option<SentItem>>,
    remembered_bytes: usize,
    /// For each call that the client has seen, its item's ID as JSON.
    call_item_ids: Vec<Vec<u8>>,
    sent_failed: bool,
    /// The `code` of the provider's error, as JSON. Codex goes by it to retry or to compact.
    error_code: Vec<u8>,
}

fn write_event(w: &mut Writer, kind: &str, fill: impl FnOnce(&mut Members)) {
    w.out.object(kind, |event| {
        event.string("type", kind);
        if let Some(number) = w.number {
            event.int("sequence_number", number);
        }
        fill(event);
    });
}

/// Writes an event about the response as a whole.
fn write_snapshot(w: &mut Writer, status: &str, fill: impl FnOnce(&mut Members)) {
    let reply = w.reply;
    write_event(w, &format!("response.{status}"), |event| {
        event.object("response", |response| {
            for (key, label) in [("id", &reply.response_id), ("model", &reply.model)] {
                if !label.is_empty() {
                    response.string(key, label);
                }
            }
            fill(response.string("object", "response").string("status", status));
        });
    });
}

/// A built-in that the client would run, and that the provider has not finished.
fn is_unfinished_tool(item: Value, response: Value) -> bool {
    let status = item.get("status");
    let response_is_short = response.get("status").is_string() && !response.get("status").is("completed");
    needs_result(item) && (status.is("incomplete") || status.is("in_progress") && response_is_short)
}

/// The edits that take out of an event what a client could read as part of a call.
fn without_call_parts(root: Value) -> Edits {
    let parts = root.pick(["item", "delta", "arguments", "input", "output"]).into_iter().filter(|part| !part.is_null());
    parts.map(|part| (part.range(), b"null".into())).collect()
}

/// What becomes of the item in whose place a whole `response` is to have `out_call`.
fn place_call(item: Value, out_call: &OutCall, response: Value, ids: &mut ItemIds) -> Entry {
    let (call, [kind, call_id, name, status]) = (out_call.call, item.pick(["type", "call_id", "name", "status"]));
    let (own_kind, key) = call_words(call);
    let (item_type, label) = (own_kind.as_bytes(), call.client_id().as_bytes());
    let seed = Seed { response_id: &response.get("id").text(), item_type, label, index: out_call.position as i64 };
    let new_id = if is_id(item_id(call)) { ids.replacement(item_id(call), seed) } else { None };
    if new_id.is_none() && kind.is(own_kind) && out_call.has_labels(call_id, name) && out_call.has_text(item.get(key)) {
        return Entry::Kept;
    }
    let status = if status.is("incomplete") { "incomplete" } else { "completed" };
    let id = new_id.as_deref().unwrap_or(item_id(call));
    Entry::Replaced(new_object(|item| write_call(call, id, out_call.arguments, status, item)))
}

impl ResponsesEncoder {
    /// Gives an event about an item what the provider left out. Returns whether there was any such thing.
    fn mend_item_event(&mut self, payload: Payload, block: PlacedBlock, edits: &mut Edits, w: &mut Writer) -> bool {
        let root = payload.root;
        let [kind, item, named_id, part] = root.pick(["type", "item", "item_id", "content_index"]);
        let event = event_type(payload, kind);
        let item = if matches!(&*event, b"output_item.added" | b"output_item.done") { item } else { Value::default() };
        let position = block.frame.id.0 as usize;
        if self.items.is_empty() {
            // A `Vec` would make room for four, and an idle relay should stay small.
            self.items.reserve_exact(1);
        }
        if self.items.len() <= position {
            self.items.resize_with(position + 1, || None);
        }
        let sent = self.items[position].get_or_insert_default();
        let given_id = if item.is_object() { item.get("id") } else { named_id };
        if sent.given_id.is_empty() && sent.new_id.is_none() && (item.is_object() || is_id(given_id.raw())) {
            sent.given_id = given_id.raw().into();
            let item_type = &*item.get("type").word();
            let seed = Seed { response_id: &w.reply.response_id, item_type, label: item_type, index: block.index };
            sent.new_id = self.ids.replacement(given_id.raw(), seed).filter(|_| item.is_object());
        }
        let edits_before = edits.len();
        let mut item_edits = Edits::new();
        let has_part = is_about_a_part(&event);
        // Some of OpenAI's own events name their item by its index alone.
        let needs_id = has_part || event.starts_with(b"reasoning") || block.frame.index.is_none();
        match (&sent.new_id, item.is_object()) {
            (_, false) if !needs_id && named_id.is_null() => {}
            (Some(new_id), true) => item_edits.push(write::set_member(item, "id", new_id.clone())),
            (Some(new_id), false) => edits.push(write::set_member(root, "item_id", new_id.clone())),
            (None, _) if is_id(given_id.raw()) || !is_id(&sent.given_id) => {}
            (None, true) => item_edits.push(write::set_member(item, "id", sent.given_id.clone())),
            (None, false) if sent.given_id.len() > LONGEST_ADDED_ID + 2 => {}
            (None, false) => edits.push(write::set_member(root, "item_id", sent.given_id.clone())),
        }
        if *event == *b"content_part.added" {
            sent.part = part.int().or(Some(sent.part.map_or(0, |before| before + 1)));
        }
        if has_part && part.is_null() {
            edits.push(write::set_member(root, "content_index", sent.part.unwrap_or(0).to_string().into()));
        }
        if block.frame.stops {
            self.remembered_bytes += item.raw().len();
            let is_remembered = self.remembered_bytes <= MOST_REMEMBERED_BYTES;
            if is_remembered || block.was_withheld {
                let json = write::edited(item, item_edits.clone());
                if block.was_withheld {
                    write_event(w, "response.output_item.added", |it| {
                        _ = it.int("output_index", block.index).raw("item", &json)
                    });
                }
                sent.json = if is_remembered { json } else { Vec::new() };
            }
        }
        edits.extend(item_edits);
        let lacked_something = edits.len() > edits_before || block.frame.index.is_none();
        set_index(root, "output_index", block, edits);
        lacked_something
    }

    fn call_item_id(&mut self, out_call: &OutCall, response_id: &str) -> &[u8] {
        if self.call_item_ids.len() <= out_call.position {
            self.call_item_ids.resize(out_call.position + 1, Vec::new());
        }
        let (call, id) = (out_call.call, &mut self.call_item_ids[out_call.position]);
        if id.is_empty() {
            let given = Some(item_id(call)).filter(|given| given.len() <= LONGEST_REPEATED_ID + 2).unwrap_or_default();
            let (item_type, label) = (call_words(call).0.as_bytes(), call.client_id().as_bytes());
            let seed = Seed { response_id, item_type, label, index: out_call.index };
            *id = self.ids.replacement(given, seed).unwrap_or_else(|| given.into());
        }
        id
    }

    /// The terminal `output`, unless it can stay: the listed items that are not calls, with the sent calls among them.
    fn final_output(&mut self, response: Value, calls: &[OutCall], w: &Writer) -> Option<Vec<u8>> {
        let (listed, response_id) = (response.get("output"), &w.reply.response_id[..]);
        let mut changed = !calls.is_empty() || !listed.is_empty() && listed.items().next().is_none();
        let mut others: Vec<Cow<[u8]>> = Vec::new();
        let mut sent_items = self.items.iter().flatten().peekable();
        for (item, place) in listed.items().zip(0..) {
            if is_call(item) || w.screened && is_unfinished_tool(item, response) {
                changed = true;
                continue;
            }
            if !item.is_object() {
                others.push(item.raw().into());
                continue;
            }
            let [kind, id] = item.pick(["type", "id"]);
            let sent =
                sent_items.next_if(|sent| sent.given_id == id.raw() || !is_id(id.raw()) || !is_id(&sent.given_id));
            let new_id = match sent {
                Some(SentItem { new_id: Some(new_id), .. }) => Some(new_id.clone()),
                _ if is_id(id.raw()) => None,
                Some(sent) if is_id(&sent.given_id) => Some(sent.given_id.clone()),
                _ => Some(make_up(Seed { response_id, item_type: &kind.word(), label: &kind.word(), index: place })),
            };
            changed |= new_id.is_some();
            let with_id = |id| write::edited(item, vec![write::set_member(item, "id", id)]).into();
            others.push(new_id.map_or(item.raw().into(), with_id));
        }
        if !changed {
            return None;
        }
        if listed.is_empty() {
            others
                .extend(self.items.iter().flatten().filter(|it| !it.json.is_empty()).map(|it| it.json.clone().into()));
        }
        let mut calls = calls.to_vec();
        calls.sort_by_key(|call| call.index);
        let (mut items, mut others) = (Vec::new(), others.into_iter());
        for call in &calls {
            let wanted_before = usize::try_from(call.index).unwrap_or(0).saturating_sub(items.len());
            items.extend(others.by_ref().take(wanted_before));
            let id = self.call_item_id(call, response_id);
            items.push(new_object(|item| write_call(call.call, id, call.arguments, "completed", item)).into());
        }
        Some(write::new_array(items.into_iter().chain(others)))
    }
}

impl Encoder for ResponsesEncoder {
    fn new_framing<'a>(&self, payload: Payload<'a>, _is_error: bool) -> Option<Cow<'a, [u8]>> {
        let frame = payload.frame;
        (!frame.standard)
            .then(|| if frame.event.is_empty() { payload.root.get("type").name() } else { frame.event.into() })
    }

    fn mend(&mut self, payload: Payload, block: Option<PlacedBlock>, edits: &mut Edits, w: &mut Writer) -> bool {
        // A snapshot of the response so far must not show a call before its time. With a hook that has been seen to.
        if !w.screened {
            let output = payload.root.get("response").get("output");
            edits.extend(edit_list(output, |item| if is_call(item) { Entry::Removed } else { Entry::Kept }));
        }
        block.is_some_and(|block| !payload.root.is_empty() && self.mend_item_event(payload, block, edits, w))
    }

    fn place_calls(&self, root: Value, calls: &[OutCall], screened: bool) -> Edits {
        let (mut calls, mut ids) = (calls.iter(), ItemIds::default());
        // A whole response's finished tools are put to the hook, but those of a snapshot in an event are not.
        let mut place = |item: Value, is_snapshot: bool| {
            if !is_call(item) {
                let is_unapproved = screened && needs_result(item) && (is_snapshot || is_unfinished_tool(item, root));
                return if is_unapproved { Entry::Removed } else { Entry::Kept };
            }
            calls.next().map_or(Entry::Removed, |call| place_call(item, call, root, &mut ids))
        };
        let [output, response, item] = root.pick(["output", "response", "item"]);
        let mut edits = edit_list(output, |item| place(item, false));
        edits.extend(edit_list(response.get("output"), |item| place(item, true)));
        if is_call(item) || screened && needs_result(item) {
            edits.push((item.range(), b"null".into()));
        }
        edits
    }

    fn client_tools<'a>(&self, root: Value<'a>) -> Vec<Value<'a>> {
        let [response, item] = root.pick(["response", "item"]);
        let listed = [root, response].into_iter().flat_map(|it| it.get("output").items().map(move |item| (item, it)));
        let finished = listed.chain([(item, Value::default())]).filter(|&(item, it)| !is_unfinished_tool(item, it));
        finished.map(|(item, _)| item).filter(|&item| needs_result(item)).collect()
    }

    fn holds_unfinished_tool(&self, root: Value) -> bool {
        is_unfinished_tool(root.get("item"), Value::default())
    }

    fn write_call(&mut self, out_call: &OutCall, step: Step, w: &mut Writer) {
        let call = out_call.call;
        let id = self.call_item_id(out_call, &w.reply.response_id);
        let [delta, done] = match call.kind {
            CallKind::Custom => ["response.custom_tool_call_input.delta", "response.custom_tool_call_input.done"],
            _ => ["response.function_call_arguments.delta", "response.function_call_arguments.done"],
        };
        let mut write = |kind: &str, fill: &dyn Fn(&mut Members)| {
            write_event(w, kind, |event| {
                fill(event.int("output_index", out_call.index));
                event.extend(out_call.event_members);
            });
        };
        let item = |arguments: &[u8], status: &str, event: &mut Members| {
            event.object("item", |item| write_call(call, id, arguments, status, item));
        };
        match step {
            Step::Header { arguments, .. } => {
                write("response.output_item.added", &|it| item(arguments, "in_progress", it))
            }
            Step::Filler(text) | Step::Arguments { text, .. } => {
                write(delta, &|event| _ = event.raw("item_id", id).string("delta", text));
            }
            Step::FinalValue => write(done, &|event| {
                event
                    .raw("item_id", id)
                    .string("name", call.tool_name())
                    .string(call_words(call).1, out_call.arguments);
            }),
            Step::Stop => write("response.output_item.done", &|event| item(out_call.arguments, "completed", event)),
        }
    }

    fn keep_alive(&mut self, _choice: i64, w: &mut Writer) {
        if w.reply.response_id.len() + w.reply.model.len() <= LONGEST_REPEATED_ID {
            write_snapshot(w, "in_progress", |response| _ = response.raw("output", "[]"));
        }
    }

    fn mend_last(&mut self, root: Value, calls: &[OutCall], w: &mut Writer) -> Edits {
        let [kind, response, code, error] = root.pick(["type", "response", "code", "error"]);
        let code = code.or(error.get("code"));
        if code.is_string() && self.error_code.is_empty() {
            self.error_code = code.raw().into();
        }
        self.sent_failed |= kind.is("response.failed");
        let mut edits = without_call_parts(root);
        if response.is_object() {
            edits.extend(self.final_output(response, calls, w).map(|json| write::set_member(response, "output", json)));
        }
        edits
    }

    fn write_terminal(&mut self, calls: &[OutCall], w: &mut Writer) {
        if let Some(output) = self.final_output(Value::default(), calls, w) {
            write_snapshot(w, "completed", |response| _ = response.raw("output", output));
        }
    }

    fn write_error(&mut self, failure: &Failure, w: &mut Writer) {
        write_event(w, "error", |event| {
            event.string("code", failure.code).string("message", &failure.message).raw("param", "null");
            event.object("error", |error| openai::write_error(failure, error));
        });
    }

    /// Codex shows an error only in this form.
    fn finish_error(&mut self, failure: &Failure, w: &mut Writer) {
        if !std::mem::replace(&mut self.sent_failed, true) {
            write_snapshot(w, "failed", |response| {
                response.raw("output", "[]").object("error", |error| match &self.error_code[..] {
                    [] => openai::write_error(failure, error),
                    code => failure.describe(error.raw("code", code)),
                });
            });
        }
    }

    fn may_follow_error(&self, payload: Payload) -> bool {
        let event = event_type(payload, payload.root.get("type"));
        *event == *b"error" || *event == *b"failed" && !self.sent_failed
    }

    fn is_unfinished(&self, root: Value) -> bool {
        matches!(&*root.get("status").word(), b"queued" | b"in_progress" | b"cancelled")
    }

    fn held_bytes(&self) -> usize {
        2 * self.ids.held_bytes + self.items.len() * size_of::<SentItem>()
    }
}

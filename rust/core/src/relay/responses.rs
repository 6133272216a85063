//! Relays the Responses wire. From the first call on, indexes, sequence numbers and the terminal `output` are ours.

use super::output::{Held, Output};
use super::sequence::{Next, Sequence};
use super::{Context, Failure, Fate, Writer, write_openai_error};
use crate::calls::Verdict;
use crate::event::{Correction, Fault, Item};
use crate::json::fingerprint::{Fingerprint, fingerprint};
use crate::json::write::{self, Edits, Members, new_object};
use crate::json::{Value, whole_number};
use crate::reply::Touch;
use crate::shortcut::Repeat;
use crate::stream::Payload;
use crate::wires::responses::{event_type, is_call, is_cut_built_in, needs_result, write_call};
use crate::{Map, Set};

/// How much of the finished items is remembered, to fill in a terminal `output` that comes empty.
const MOST_REMEMBERED_BYTES: usize = 1 << 20;
/// No index or sequence number that we write is larger than one that we can read.
const LARGEST_NUMBER: i64 = 999_999_999_999_999_999;

fn after(number: i64) -> i64 {
    LARGEST_NUMBER.min(number + 1)
}

#[derive(Default)]
pub struct Responses {
    sequence: Sequence,
    /// Frames have been cut out or added, so the provider's numbers no longer hold.
    renumbering: bool,
    next_number: Option<i64>,
    next_index: i64,
    dropped_items: i64,
    /// Each call that was sent: its index, and its item.
    sent_calls: Vec<(i64, Vec<u8>)>,
    sent_ids: Set<String>,
    other_items: Vec<Vec<u8>>,
    other_bytes: usize,
    /// The frames of the built-ins that the hook has yet to see whole.
    unapproved: Map<Option<i64>, Vec<Held>>,
    /// What the hook has said of each built-in.
    approvals: Map<Fingerprint, bool>,
}

impl Responses {
    fn take_number(&mut self) -> Option<i64> {
        self.next_number.inspect(|&number| self.next_number = Some(after(number)))
    }

    /// The client's index for a new item.
    fn take_index(&mut self, given: Option<i64>) -> i64 {
        let index = match given {
            Some(given) if !self.renumbering => given,
            _ => given.map_or(0, |given| given - self.dropped_items).max(self.next_index),
        };
        self.next_index = self.next_index.max(after(index));
        index
    }

    fn start_renumbering(&mut self, event: Value) {
        if !std::mem::replace(&mut self.renumbering, true) {
            self.next_number = self.next_number.or(event.get("sequence_number").int());
        }
    }

    fn write_event(&mut self, out: &mut Output, kind: &str, fill: impl FnOnce(&mut Members)) {
        let number = self.take_number();
        out.object(kind, |event| {
            event.string("type", kind);
            if let Some(number) = number {
                event.int("sequence_number", number);
            }
            fill(event);
        });
    }

    fn send(&mut self, payload: Payload, mut edits: Edits, out: &mut Output) -> Fate {
        let [kind, number, index, item] = payload.root.pick(["type", "sequence_number", "output_index", "item"]);
        let given = index.int();
        let shown = match &*event_type(payload, kind) {
            b"output_item.added" => {
                let shown = self.take_index(given);
                given.inspect(|&given| self.sequence.start(given, shown)).map(|_| shown)
            }
            b"output_item.done" => {
                self.other_bytes += item.raw().len();
                if self.other_bytes <= MOST_REMEMBERED_BYTES && item.is_object() {
                    self.other_items.push(item.raw().into());
                }
                given.map(|given| self.sequence.end(given).unwrap_or_else(|| self.take_index(Some(given))))
            }
            _ => given.and_then(|given| self.sequence.shown_index(given)),
        };
        edits.extend(shown.filter(|_| shown != given).map(|shown| (index.range(), shown.to_string().into())));
        let fate = if payload.block.standard && edits.is_empty() { Fate::Passed } else { Fate::Other };
        edits.extend(self.renumber(number.int()).map(|ours| (number.range(), ours.to_string().into())));
        let name = if payload.block.event.is_empty() { kind.name() } else { payload.block.event.into() };
        out.pass(payload.block, payload.block.standard, &name, edits);
        fate
    }

    /// The sequence number that a frame must have in place of the given one.
    #[inline]
    fn renumber(&mut self, given: Option<i64>) -> Option<i64> {
        let given = given?;
        let ours = self.next_number.filter(|_| self.renumbering).unwrap_or(given);
        self.next_number = Some(after(ours));
        (ours != given).then_some(ours)
    }

    fn send_call(&mut self, position: usize, cx: &mut Context) {
        let call = &cx.reply.calls[position];
        // The SDK refuses two calls with one `call_id`.
        let id_is_taken = call.shares_id && self.sent_ids.contains(&call.id);
        let id = if id_is_taken { call.make_up_id(&cx.reply.response_id) } else { call.id.clone() };
        let (header, whole) = (write_call(call, &id, false), write_call(call, &id, true));
        let index = self.take_index(call.wire_index);
        let (delta, done, key) = match call.arguments.custom {
            true => ("response.custom_tool_call_input.delta", "response.custom_tool_call_input.done", "input"),
            false => ("response.function_call_arguments.delta", "response.function_call_arguments.done", "arguments"),
        };
        let place = |event: &mut Members| {
            let item_id = call.extra[0].spelling("id");
            if !item_id.is_empty() {
                event.raw("item_id", item_id);
            }
            event.int("output_index", index);
        };
        self.write_event(cx.out, "response.output_item.added", |event| {
            _ = event.int("output_index", index).raw("item", header)
        });
        self.write_event(cx.out, delta, |event| place(event.string("delta", call.arguments.settled())));
        self.write_event(cx.out, done, |event| {
            place(event.string("name", &call.name).string(key, call.arguments.settled()))
        });
        self.write_event(cx.out, "response.output_item.done", |event| {
            _ = event.int("output_index", index).raw("item", &whole)
        });
        self.sent_calls.push((index, whole));
        self.sent_ids.insert(id);
        if id_is_taken {
            cx.reply.notice(position, Correction::SharedId);
        }
    }

    fn release(&mut self, cx: &mut Context) {
        self.sequence.admit_calls(cx.reply);
        while let Some(next) = self.sequence.next(cx.reply) {
            match next {
                Next::Call(call) if cx.reply.calls[call].verdict == Verdict::Whole => self.send_call(call, cx),
                Next::Call(_) => self.dropped_items += 1,
                Next::Frames(frames) => {
                    frames.iter().for_each(|held| held.read(|payload| _ = self.send_in_course(payload, cx)))
                }
            }
        }
    }

    /// Whether an item that is not a call may be sent.
    fn approves(&mut self, item: Value, cx: &mut Context) -> bool {
        if cx.hook.is_none() || !needs_result(item) {
            return true;
        }
        *self.approvals.entry(fingerprint(item.raw(), usize::MAX)).or_insert_with(|| {
            let json = item.raw().into();
            !is_cut_built_in(item) && cx.allows(Item { kind: item.get("type").text().into(), json, needs_result: true })
        })
    }

    /// Holds back the frames of a built-in that needs a result until the hook has approved it whole.
    /// Returns whether this frame has been dealt with.
    fn screen(&mut self, payload: Payload, cx: &mut Context) -> Result<bool, Fault> {
        let [kind, index, item, item_id] = payload.root.pick(["type", "output_index", "item", "item_id"]);
        let (event, index) = (event_type(payload, kind), index.int());
        if *event == *b"output_item.done" {
            let held = self.unapproved.remove(&index).unwrap_or_default();
            cx.reply.budget.release(held.iter().map(Held::size).sum());
            if !self.approves(item, cx) {
                self.start_renumbering(payload.root);
                self.dropped_items += 1;
                return Ok(true);
            }
            let mut placed = Ok(Fate::Other);
            for held in held {
                held.read(|earlier| placed = placed.clone().and_then(|_| self.place(earlier, cx)));
            }
            return placed.map(|_| false);
        }
        let continues = (index.is_some() || !item_id.is_null()) && self.unapproved.contains_key(&index);
        if !(if *event == *b"output_item.added" { needs_result(item) } else { continues }) {
            return Ok(false);
        }
        let held = Held::of(payload.block);
        cx.reply.budget.charge(held.size())?;
        self.unapproved.entry(index).or_default().push(held);
        cx.out.heartbeat();
        Ok(true)
    }

    /// Sends a frame that is no part of a call, or makes it wait behind one.
    fn place(&mut self, payload: Payload, cx: &mut Context) -> Result<Fate, Fault> {
        let [kind, index, item_id] = payload.root.pick(["type", "output_index", "item_id"]);
        let event = event_type(payload, kind);
        let about_an_item = !index.is_null() || !item_id.is_null() || event.starts_with(b"output_");
        let continued = index.int().filter(|_| *event != *b"output_item.added");
        if about_an_item && !self.sequence.may_pass(continued) {
            return self.sequence.hold(payload.block, index.int(), continued.is_some(), cx);
        }
        Ok(self.send_in_course(payload, cx))
    }

    /// A snapshot of the response so far must not show a call before its time.
    fn send_in_course(&mut self, payload: Payload, cx: &mut Context) -> Fate {
        let output = payload.root.get("response").get("output");
        let is_early = |item: Value| is_call(item) || cx.hook.is_some() && needs_result(item);
        let shown = || write::new_array(output.items().filter(|&item| !is_early(item)).map(Value::raw));
        let edits = output.items().any(is_early).then(|| (output.range(), shown()));
        self.send(payload, edits.into_iter().collect(), cx.out)
    }

    /// The terminal `output`: the given items that are not calls, with the calls that were sent among them.
    fn final_output(&mut self, given: Value, cx: &mut Context) -> Vec<u8> {
        let mut others: Vec<_> =
            given.items().filter(|&item| !is_call(item) && self.approves(item, cx)).map(Value::raw).collect();
        if given.is_empty() {
            others.extend(self.other_items.iter().map(|item| &item[..]));
        }
        let (mut items, mut others) = (Vec::new(), others.into_iter());
        for (index, call) in &self.sent_calls {
            items.extend(others.by_ref().take(usize::try_from(*index).unwrap_or(0).saturating_sub(items.len())));
            items.push(call);
        }
        write::new_array(items.into_iter().chain(others))
    }

    /// Whether a terminal `output` holds anything that can't pass as it is.
    fn must_rewrite(&mut self, output: Value, cx: &mut Context) -> bool {
        output.items().filter(|&item| is_call(item) || !self.approves(item, cx)).count() > 0
    }

    fn send_last(&mut self, payload: Payload, cx: &mut Context) {
        let response = payload.root.get("response");
        let output = response.get("output");
        let rewrites = response.is_object() && (!self.sent_calls.is_empty() || self.must_rewrite(output, cx));
        let edits = rewrites.then(|| write::set_member(response, "output", self.final_output(output, cx)));
        let parts = call_parts(payload).map(|part| (part.range(), b"null".into()));
        self.send(payload, parts.chain(edits).collect(), cx.out);
    }
}

/// The members of an event that could hold part of a call.
fn call_parts<'a>(payload: Payload<'a>) -> impl Iterator<Item = Value<'a>> {
    payload.root.pick(["item", "delta", "arguments", "input"]).into_iter().filter(|part| !part.is_null())
}

impl Writer for Responses {
    fn frame(&mut self, payload: Payload, cx: &mut Context) -> Result<Fate, Fault> {
        if cx.reply.touch != Touch::Nothing {
            self.start_renumbering(payload.root);
            self.release(cx);
            return Ok(Fate::Dropped);
        }
        if cx.hook.is_some() && self.screen(payload, cx)? {
            return Ok(Fate::Other);
        }
        self.place(payload, cx)
    }

    #[inline]
    fn pass_repeat(&mut self, repeat: &Repeat, out: &mut Output) {
        let Some(ours) = self.renumber(whole_number(&repeat.raw[repeat.sequence.clone()])) else {
            return out.bytes.extend_from_slice(repeat.raw);
        };
        out.bytes.extend_from_slice(&repeat.raw[..repeat.sequence.start]);
        out.bytes.extend_from_slice(itoa::Buffer::new().format(ours).as_bytes());
        out.bytes.extend_from_slice(&repeat.raw[repeat.sequence.end..]);
    }

    fn end(&mut self, last: Option<Payload>, cx: &mut Context) -> Option<Failure> {
        let root = last.map_or(Value::default(), |last| last.root);
        if !cx.reply.calls.is_empty() {
            self.start_renumbering(root);
        }
        self.release(cx);
        // The hook's word on the built-ins that only the terminal event lists comes before the verdict.
        if cx.hook.is_some() {
            self.must_rewrite(root.get("response").get("output"), cx);
        }
        let failure = cx.failure(last);
        match last {
            _ if failure.is_some() => {}
            Some(last) => self.send_last(last, cx),
            None if self.sent_calls.is_empty() => {}
            None => {
                let output = self.final_output(Value::default(), cx);
                let response = new_object(|response| {
                    response
                        .string("id", &cx.reply.response_id)
                        .string("object", "response")
                        .string("model", &cx.reply.model);
                    response.string("status", "completed").raw("output", output);
                });
                self.write_event(cx.out, "response.completed", |event| _ = event.raw("response", response));
            }
        }
        failure
    }

    fn send_without_calls(&mut self, payload: Payload, cx: &mut Context) {
        if call_parts(payload).next().is_none() {
            self.send_last(payload, cx);
        }
    }

    fn write_error(&mut self, failure: &Failure, out: &mut Output) {
        self.write_event(out, "error", |event| {
            event.string("code", failure.code).string("message", &failure.message).raw("param", "null");
            event.object("error", |error| write_openai_error(failure, error));
        });
    }
}

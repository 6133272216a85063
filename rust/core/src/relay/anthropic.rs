//! Relays the Anthropic wire. Its SDK finds a block by its place in a list, so indexes must have no gaps.

use super::output::{Held, Output};
use super::sequence::{Next, Sequence};
use super::{Context, Failure, Fate, REFUSED, Writer};
use crate::calls::{Call, Verdict};
use crate::event::{Fault, Reason};
use crate::json::Value;
use crate::json::write::{Edits, Members, new_object};
use crate::reply::Touch;
use crate::stream::Payload;
use crate::wires::anthropic::{event_type, write_call};

#[derive(Default)]
pub struct Anthropic {
    sequence: Sequence,
    next_index: i64,
    /// The client has a block at an index that the provider may use for another.
    renumbered: bool,
    /// The `message_delta` frames after a call, whose stop reason may yet have to give way to an error.
    closing: Vec<Held>,
}

fn write_event(out: &mut Output, kind: &str, fill: impl FnOnce(&mut Members)) {
    out.object(kind, |event| fill(event.string("type", kind)));
}

/// The SDK passes over a frame with no `event` line.
fn pass(payload: Payload, kind: &[u8], edits: Edits, out: &mut Output) -> Fate {
    let sound = payload.block.standard && (!payload.block.event.is_empty() || kind.is_empty());
    let fate = if sound && edits.is_empty() { Fate::Passed } else { Fate::Other };
    out.pass(payload.block, sound, kind, edits);
    fate
}

impl Anthropic {
    fn send(&mut self, payload: Payload, out: &mut Output) -> Fate {
        let [kind, index, delta] = payload.root.pick(["type", "index", "delta"]);
        let kind = event_type(payload, kind);
        // The SDK would look for a block that it does not have, or find another there.
        let unstarted =
            |&given: &i64| (given >= self.next_index || self.renumbered) && self.sequence.shown_index(given).is_none();
        match (&*kind, index.int().filter(unstarted)) {
            (b"content_block_stop", Some(_)) => return Fate::Other,
            (b"content_block_delta", Some(given)) => self.start_text(given, delta, out),
            _ => {}
        }
        let shown = match (&*kind, index.int()) {
            (b"content_block_start", given) => {
                self.renumbered |= given.is_some_and(|given| given != self.next_index);
                self.next_index += 1;
                given.inspect(|&given| self.sequence.start(given, self.next_index - 1)).map(|_| self.next_index - 1)
            }
            (b"content_block_stop", Some(given)) => self.sequence.end(given).inspect(|&shown| {
                // The SDK removes an incomplete block, and the next takes its place.
                self.next_index -= i64::from(shown + 1 == self.next_index && payload.root.get("incomplete").is_true());
            }),
            (_, given) => given.and_then(|given| self.sequence.shown_index(given)),
        };
        let moved = shown.filter(|&shown| Some(shown) != index.int());
        pass(payload, &kind, moved.map(|shown| (index.range(), shown.to_string().into())).into_iter().collect(), out)
    }

    fn start_text(&mut self, given: i64, delta: Value, out: &mut Output) {
        if let Some(key) = ["text", "thinking"].into_iter().find(|key| delta.get(key).is_string()) {
            write_event(out, "content_block_start", |event| {
                event.int("index", self.next_index);
                event.object("content_block", |block| _ = block.string("type", key).string(key, ""));
            });
            self.renumbered |= given != self.next_index;
            self.sequence.start(given, self.next_index);
            self.next_index += 1;
        }
    }

    fn send_call(&mut self, call: &Call, out: &mut Output) {
        let index = self.next_index;
        (self.next_index, self.renumbered) = (index + 1, true);
        write_event(out, "content_block_start", |event| {
            event.int("index", index).object("content_block", |block| write_call(call, b"{}", block));
        });
        write_event(out, "content_block_delta", |event| {
            event.int("index", index).object("delta", |delta| {
                delta.string("type", "input_json_delta").string("partial_json", call.arguments.settled());
            });
        });
        write_event(out, "content_block_stop", |event| _ = event.int("index", index));
    }

    fn release(&mut self, cx: &mut Context) {
        self.sequence.admit_calls(cx.reply);
        while let Some(next) = self.sequence.next(cx.reply) {
            match next {
                Next::Call(call) if cx.reply.calls[call].verdict == Verdict::Whole => {
                    self.send_call(&cx.reply.calls[call], cx.out)
                }
                Next::Call(_) => {}
                Next::Frames(frames) => {
                    frames.iter().for_each(|held| held.read(|payload| _ = self.send(payload, cx.out)))
                }
            }
        }
    }

    /// Sends the stop reason of a reply with calls, which is `tool_use` if it ended well.
    fn send_closing(&mut self, cx: &mut Context) {
        let success = cx.reply.reason() == Reason::ToolCalls;
        let mut labelled = false;
        for held in std::mem::take(&mut self.closing) {
            held.read(|payload| {
                let word = payload.root.get("delta").get("stop_reason");
                labelled |= !word.is_empty();
                let agreed = (success && !word.is_empty() && !word.is("tool_use"))
                    .then(|| (word.range(), b"\"tool_use\"".into()));
                pass(payload, b"message_delta", agreed.into_iter().collect(), cx.out);
            });
        }
        if !labelled {
            let word = if success { "tool_use" } else { &cx.reply.first_choice.provider_reason };
            let delta = new_object(|delta| _ = delta.string("stop_reason", word).raw("stop_sequence", "null"));
            let usage = if cx.reply.usage.is_empty() { br#"{"output_tokens":0}"# } else { &cx.reply.usage[..] };
            write_event(cx.out, "message_delta", |event| _ = event.raw("delta", delta).raw("usage", usage));
        }
    }
}

impl Writer for Anthropic {
    fn frame(&mut self, payload: Payload, cx: &mut Context) -> Result<Fate, Fault> {
        if cx.reply.touch != Touch::Nothing {
            self.release(cx);
            return Ok(Fate::Dropped);
        }
        if cx.reply.calls.is_empty() {
            return Ok(self.send(payload, cx.out));
        }
        let [kind, index] = payload.root.pick(["type", "index"]);
        match &*event_type(payload, kind) {
            b"message_delta" => {
                self.closing.push(Held::of(payload.block));
                cx.reply.budget.charge(self.closing.last().map_or(0, Held::size)).map(|()| Fate::Other)
            }
            b"ping" | b"message_start" => Ok(self.send(payload, cx.out)),
            kind => {
                // A fallback withdraws the calls that it would wait for.
                self.release(cx);
                let continued = index.int().filter(|_| kind != b"content_block_start");
                if self.sequence.may_pass(continued) {
                    return Ok(self.send(payload, cx.out));
                }
                self.sequence.hold(payload.block, index.int(), continued.is_some(), cx)
            }
        }
    }

    fn end(&mut self, last: Option<Payload>, cx: &mut Context) -> Option<Failure> {
        self.release(cx);
        let failure = cx.failure(last);
        if failure.is_none() {
            let closes_calls = cx.reply.fault.is_none() && !cx.reply.calls.is_empty();
            if closes_calls {
                self.send_closing(cx);
            }
            match last {
                Some(last) => {
                    _ = pass(
                        last,
                        if cx.reply.fault.is_some() { b"error" } else { b"message_stop" },
                        Edits::new(),
                        cx.out,
                    )
                }
                None if closes_calls => write_event(cx.out, "message_stop", |_| {}),
                None => {}
            }
        }
        failure
    }

    fn send_without_calls(&mut self, payload: Payload, cx: &mut Context) {
        let kind = event_type(payload, payload.root.get("type"));
        if matches!(&*kind, b"ping" | b"error" | b"message_delta" | b"message_stop") {
            pass(payload, &kind, Edits::new(), cx.out);
        }
    }

    fn write_error(&mut self, failure: &Failure, out: &mut Output) {
        let kind = if failure.code == REFUSED { "permission_error" } else { "api_error" };
        write_event(out, "error", |event| {
            _ = event.object("error", |error| failure.describe(error.string("type", kind)))
        });
    }
}

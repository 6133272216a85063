//! How Anthropic's events are spelled.

use std::borrow::Cow;

use super::decode::event_type;
use super::turn::write_call;
use crate::framing::{Frame, Framing, Output, Payload};
use crate::json::Value;
use crate::json::write::{Edits, Members, new_object};
use crate::model::{BlockStart, Reason};
use crate::reply::Reply;
use crate::wires::encoder::{Encoder, Failure, OutCall, PlacedBlock, Step, Writer, as_plain_error, set_index};
use crate::wires::lists::{Entry, edit_list};

pub struct AnthropicEncoder;

fn write_event(out: &mut Output, kind: &str, fill: impl FnOnce(&mut Members)) {
    out.object(kind, |event| fill(event.string("type", kind)));
}

fn is_call(block: Value) -> bool {
    block.get("type").is("tool_use")
}

impl Encoder for AnthropicEncoder {
    /// The SDK goes by a frame's `event` line, and passes over one that has none. Bedrock's chunks have no such line.
    fn new_framing<'a>(&self, payload: Payload<'a>, is_error: bool) -> Option<Cow<'a, [u8]>> {
        let kind = if is_error { b"error".into() } else { event_type(payload, payload.root.get("type")) };
        let frame = payload.frame;
        (!frame.standard || !frame.binary && frame.event != &*kind).then_some(kind)
    }

    fn mend(&mut self, payload: Payload, block: Option<PlacedBlock>, edits: &mut Edits, w: &mut Writer) -> bool {
        let Some(block) = block else { return false };
        set_index(payload.root, "index", block, edits);
        // The SDK removes an incomplete block from its list, which would move the blocks after it.
        if block.frame.incomplete && !block.is_last {
            edits.push((payload.root.get("incomplete").range(), b"false".into()));
        }
        let lacks_start = block.frame.start == Some(BlockStart::Implied);
        if lacks_start {
            let key = if payload.root.get("delta").get("type").is("thinking_delta") { "thinking" } else { "text" };
            write_event(w.out, "content_block_start", |event| {
                event.int("index", block.index);
                event.object("content_block", |block| _ = block.string("type", key).string(key, ""));
            });
        }
        lacks_start
    }

    fn place_calls(&self, root: Value, calls: &[OutCall], _screened: bool) -> Edits {
        let [content, message, block, delta] = root.pick(["content", "message", "content_block", "delta"]);
        let mut calls = calls.iter();
        let mut place = |block: Value| {
            if !is_call(block) {
                return Entry::Kept;
            }
            let [id, name, input] = block.pick(["id", "name", "input"]);
            let write = |call: &OutCall| new_object(|block| write_call(call.call, call.arguments, block));
            Entry::for_call(calls.next(), |call| call.has_labels(id, name) && call.has_object(input), write)
        };
        let mut edits = edit_list(content, &mut place);
        edits.extend(edit_list(message.get("content"), place));
        // Only an error can have these members and not be read as what its type says.
        if !root.get("error").is_empty() {
            edits.extend(
                [block, delta].iter().filter(|part| !part.is_null()).map(|part| (part.range(), b"null".into())),
            );
        }
        edits
    }

    fn write_call(&mut self, call: &OutCall, step: Step, w: &mut Writer) {
        let mut write = |kind: &str, fill: &dyn Fn(&mut Members)| {
            write_event(w.out, kind, |event| {
                fill(event.int("index", call.index));
                event.extend(call.event_members);
            });
        };
        let delta = |text: &[u8], event: &mut Members| {
            event.object("delta", |delta| _ = delta.string("type", "input_json_delta").string("partial_json", text));
        };
        match step {
            Step::Header { .. } => write("content_block_start", &|event| {
                event.object("content_block", |block| write_call(call.call, b"{}", block));
            }),
            // A space would make the SDK's parser raise.
            Step::Filler(_) => write("content_block_delta", &|event| delta(b"", event)),
            Step::Arguments { text, replayed } => write("content_block_delta", &|event| {
                delta(text, event);
                if replayed {
                    event.raw("replayed", "true");
                }
            }),
            Step::FinalValue => {}
            Step::Stop => write("content_block_stop", &|_| {}),
        }
    }

    fn keep_alive(&mut self, _choice: i64, w: &mut Writer) {
        write_event(w.out, "ping", |_| {});
    }

    fn agreed_reason(&self, choice: i64, has_whole_calls: bool, reply: &Reply) -> Option<&'static str> {
        (has_whole_calls && reply.given_reason(choice) == Reason::Stop).then_some("tool_use")
    }

    fn write_reason(&mut self, _choice: i64, word: Option<&str>, _without_usage: bool, w: &mut Writer) {
        let Some(word) = word else { return };
        let word = if word.is_empty() { "end_turn" } else { word };
        let usage = if w.reply.usage.is_empty() { br#"{"output_tokens":0}"# } else { &w.reply.usage[..] };
        write_event(w.out, "message_delta", |event| {
            event.object("delta", |delta| _ = delta.string("stop_reason", word).raw("stop_sequence", "null"));
            event.raw("usage", usage);
        });
    }

    fn mend_last(&mut self, root: Value, _calls: &[OutCall], w: &mut Writer) -> Edits {
        as_plain_error(root, "type").unwrap_or_else(|| self.place_calls(root, &[], w.screened))
    }

    fn write_terminal(&mut self, calls: &[OutCall], w: &mut Writer) {
        if !calls.is_empty() {
            write_event(w.out, "message_stop", |_| {});
        }
    }

    fn write_error(&mut self, failure: &Failure, w: &mut Writer) {
        if w.out.framing != Framing::Text {
            return failure.write_bedrock_exception(w.out);
        }
        let kind = if failure.is_refusal() { "permission_error" } else { "api_error" };
        write_event(w.out, "error", |event| {
            event.object("error", |error| failure.describe(error.string("type", kind)));
        });
    }

    fn may_follow_error(&self, payload: Payload) -> bool {
        let kind = event_type(payload, payload.root.get("type"));
        matches!(&*kind, b"ping" | b"error" | b"message_delta" | b"message_stop")
    }

    fn skips_pings(&self) -> bool {
        true
    }

    /// The SDK parses every frame that has a name, so `[DONE]` in one would cost it the calls.
    fn takes_done(&self, done: &Frame, reply: &Reply) -> bool {
        !done.binary && (done.event.is_empty() || reply.calls.is_empty())
    }
}

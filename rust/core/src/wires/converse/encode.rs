//! How ConverseStream's events are spelled.

use super::decode::is_call;
use super::turn::write_call;
use crate::framing::{Frame, Payload};
use crate::json::Value;
use crate::json::write::{Edits, Members, new_object};
use crate::model::Reason;
use crate::reply::Reply;
use crate::wires::encoder::{Encoder, Failure, OutCall, PlacedBlock, Step, Writer, set_index};
use crate::wires::lists::{Entry, edit_list};

pub struct ConverseEncoder;

impl Encoder for ConverseEncoder {
    fn new_framing<'a>(&self, payload: Payload<'a>, _is_error: bool) -> Option<std::borrow::Cow<'a, [u8]>> {
        (!payload.frame.binary).then_some(payload.frame.event.into())
    }

    fn mend(&mut self, payload: Payload, block: Option<PlacedBlock>, edits: &mut Edits, _w: &mut Writer) -> bool {
        if let Some(block) = block {
            set_index(payload.root, "contentBlockIndex", block, edits);
        }
        false
    }

    fn place_calls(&self, root: Value, calls: &[OutCall], _screened: bool) -> Edits {
        let mut calls = calls.iter();
        edit_list(root.get("output").get("message").get("content"), |block| {
            let tool_use = block.get("toolUse");
            if !is_call(tool_use) {
                return Entry::Kept;
            }
            let [id, name, input] = tool_use.pick(["toolUseId", "name", "input"]);
            let write = |call: &OutCall| new_object(|block| write_call(call.call, Some(call.arguments), block));
            Entry::for_call(calls.next(), |call| call.has_labels(id, name) && call.has_object(input), write)
        })
    }

    fn write_call(&mut self, call: &OutCall, step: Step, w: &mut Writer) {
        let mut write = |name: &str, fill: &dyn Fn(&mut Members)| {
            w.out.object(name, |event| {
                fill(event.int("contentBlockIndex", call.index));
                event.extend(call.event_members);
            });
        };
        match step {
            Step::Header { .. } => {
                write("contentBlockStart", &|event| {
                    _ = event.object("start", |start| write_call(call.call, None, start))
                });
            }
            Step::Filler(text) | Step::Arguments { text, .. } => write("contentBlockDelta", &|event| {
                event.object("delta", |delta| _ = delta.object("toolUse", |tool| _ = tool.string("input", text)));
            }),
            Step::FinalValue => {}
            Step::Stop => write("contentBlockStop", &|_| {}),
        }
    }

    /// botocore passes over an event of an unknown type, but its bytes keep the read from timing out.
    fn keep_alive(&mut self, _choice: i64, w: &mut Writer) {
        w.out.object("ping", |_| {});
    }

    fn agreed_reason(&self, choice: i64, has_whole_calls: bool, reply: &Reply) -> Option<&'static str> {
        (has_whole_calls && reply.given_reason(choice) == Reason::Stop).then_some("tool_use")
    }

    fn write_reason(&mut self, _choice: i64, word: Option<&str>, _without_usage: bool, w: &mut Writer) {
        if let Some(word) = word {
            w.out.object("messageStop", |event| {
                _ = event.string("stopReason", if word.is_empty() { "end_turn" } else { word })
            });
        }
    }

    fn write_error(&mut self, failure: &Failure, w: &mut Writer) {
        failure.write_bedrock_exception(w.out);
    }

    fn may_follow_error(&self, payload: Payload) -> bool {
        payload.frame.event == b"metadata"
    }

    fn takes_done(&self, _done: &Frame, _reply: &Reply) -> bool {
        false
    }
}

//! How the events of an interaction are spelled.

use super::decode::{event_type, is_call};
use super::turn::write_call;
use crate::calls::State;
use crate::framing::{Output, Payload};
use crate::json::Value;
use crate::json::write::{self, Edits, Members, new_object};
use crate::model::{Stage, Summary};
use crate::wires::encoder::{
    Encoder, Failure, LONGEST_REPEATED_ID, OutCall, PlacedBlock, Step, Writer, as_plain_error, set_index,
};
use crate::wires::lists::{Entry, edit_list};

/// The `event_id`s of a call's frames, as JSON. A client resumes after the last one that it has seen.
#[derive(Default)]
struct EventIds {
    start: Vec<u8>,
    /// That of the last delta, or else of the start.
    arguments: Vec<u8>,
    stop: Vec<u8>,
}

#[derive(Default)]
pub struct InteractionsEncoder {
    /// One for each call.
    event_ids: Vec<EventIds>,
    held_bytes: usize,
}

fn write_event(out: &mut Output, kind: &str, fill: impl FnOnce(&mut Members)) {
    out.object(kind, |event| fill(event.string("event_type", kind)));
}

impl Encoder for InteractionsEncoder {
    fn mend(&mut self, payload: Payload, block: Option<PlacedBlock>, edits: &mut Edits, _w: &mut Writer) -> bool {
        if let Some(block) = block {
            set_index(payload.root, "index", block, edits);
        }
        false
    }

    fn see_call_frame(&mut self, payload: Payload, summary: &Summary, w: &mut Writer) {
        let event_id = payload.root.get("event_id");
        self.event_ids.resize_with(w.reply.calls.len(), EventIds::default);
        for &(call, stage) in summary.calls.iter().filter(|_| event_id.is_string()) {
            let EventIds { start, arguments, stop } = &mut self.event_ids[call];
            let kept = match stage {
                Stage::Header => vec![start, arguments],
                Stage::Arguments => vec![arguments],
                _ => vec![stop],
            };
            for kept in kept {
                self.held_bytes = self.held_bytes + event_id.raw().len() - kept.len();
                event_id.raw().clone_into(kept);
            }
        }
    }

    fn place_calls(&self, root: Value, calls: &[OutCall], _screened: bool) -> Edits {
        let [steps, interaction, step, delta, error] = root.pick(["steps", "interaction", "step", "delta", "error"]);
        let mut calls = calls.iter().filter(|call| !call.call.name.is_empty());
        let mut place = |step: Value| {
            if !is_call(step) {
                return Entry::Kept;
            }
            let [id, name, arguments] = step.pick(["id", "name", "arguments"]);
            let write = |call: &OutCall| new_object(|step| write_call(call.call, call.arguments, step));
            Entry::for_call(calls.next(), |call| call.has_labels(id, name) && call.has_object(arguments), write)
        };
        let mut edits = edit_list(steps, &mut place);
        edits.extend(edit_list(interaction.get("steps"), place));
        let is_error = !error.is_empty() || root.get("event_type").is("error");
        // The SDK would take an empty object for an `arguments_delta`.
        for (part, harmless) in [(step, r#"{"type":"model_output"}"#), (delta, r#"{"type":"text","text":""}"#)] {
            if is_call(part) || is_error && !part.is_null() {
                edits.push((part.range(), harmless.into()));
            }
        }
        edits
    }

    fn write_call(&mut self, call: &OutCall, step: Step, w: &mut Writer) {
        let mut none = EventIds::default();
        let ids = self.event_ids.get_mut(call.position).unwrap_or(&mut none);
        let mut write = |kind: &str, event_id: &[u8], fill: &dyn Fn(&mut Members)| {
            write_event(w.out, kind, |event| {
                fill(event.int("index", call.index));
                if !event_id.is_empty() {
                    event.raw("event_id", event_id);
                }
                event.extend(call.event_members);
            });
        };
        let delta = |text: &[u8], event: &mut Members| {
            event.object("delta", |delta| _ = delta.string("type", "arguments_delta").string("arguments", text));
        };
        match step {
            // After a late header's ID, the rest of the stream may no longer hold the call's arguments.
            Step::Header { early, .. } => write("step.start", if early { &ids.start } else { b"" }, &|event| {
                event.object("step", |step| write_call(call.call, b"{}", step));
            }),
            Step::Filler(text) => write("step.delta", b"", &|event| delta(text, event)),
            Step::Arguments { text, .. } => {
                // Under `live` there are many pieces, and an ID is good for one.
                let event_id = std::mem::take(&mut ids.arguments);
                self.held_bytes -= event_id.len();
                write("step.delta", &event_id, &|event| delta(text, event));
            }
            Step::FinalValue => {}
            Step::Stop => write("step.stop", &ids.stop, &|_| {}),
        }
    }

    fn keep_alive(&mut self, _choice: i64, w: &mut Writer) {
        let id = Some(&w.reply.response_id[..]).filter(|id| id.len() <= LONGEST_REPEATED_ID).unwrap_or_default();
        write_event(w.out, "interaction.status_update", |event| {
            event.string("interaction_id", id).string("status", "in_progress");
        });
    }

    fn mend_last(&mut self, root: Value, calls: &[OutCall], w: &mut Writer) -> Edits {
        if let Some(edits) = as_plain_error(root, "event_type") {
            return edits;
        }
        let mut edits = self.place_calls(root, calls, w.screened);
        let status = root.get("interaction").get("status");
        if status.is("completed") && w.reply.fault.is_none() && calls.iter().any(|it| it.call.state == State::Whole) {
            edits.push((status.range(), write::quoted("requires_action")));
        }
        edits
    }

    fn write_terminal(&mut self, calls: &[OutCall], w: &mut Writer) {
        if !calls.is_empty() {
            write_event(w.out, "interaction.completed", |event| {
                event.object("interaction", |end| {
                    _ = end.string("id", &w.reply.response_id).string("status", "requires_action")
                });
            });
        }
    }

    fn write_error(&mut self, failure: &Failure, w: &mut Writer) {
        write_event(w.out, "error", |event| {
            event.object("error", |error| failure.describe(error.string("code", failure.code)));
        });
    }

    fn may_follow_error(&self, payload: Payload) -> bool {
        let kind = event_type(payload, payload.root.get("event_type"));
        kind.starts_with(b"interaction.") || *kind == *b"error"
    }

    fn is_unfinished(&self, root: Value) -> bool {
        matches!(&*root.get("status").word(), b"queued" | b"in_progress" | b"cancelled")
    }

    fn held_bytes(&self) -> usize {
        self.held_bytes
    }
}

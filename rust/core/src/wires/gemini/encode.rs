//! How Gemini's chunks are spelled.

use std::borrow::Cow;

use super::decode::{CALL_KEYS, call_members, finish_reason};
use super::turn::write_call;
use crate::Map;
use crate::framing::{Frame, Payload};
use crate::json::write::{self, Edits, Members, new_object};
use crate::json::{Kind, Value};
use crate::model::Summary;
use crate::reply::Reply;
use crate::wires::encoder::{Encoder, Failure, OutCall, PlacedBlock, Step, Writer};
use crate::wires::envelope::Envelope;
use crate::wires::lists::{Entry, by_choice, change_list};

const NOT_IN_ENVELOPE: [&str; 4] = ["candidates", "usageMetadata", "usage_metadata", "error"];
/// The SDK's chat drops a turn from its history if any chunk has no parts.
const NO_CONTENT: &[u8] = br#"{"text":""}"#;

#[derive(Default)]
pub struct GeminiEncoder {
    envelope: Envelope,
}

/// Each candidate with its choice. A reply without SSE is a list of chunks.
fn candidates(root: Value) -> impl Iterator<Item = (i64, Value)> {
    let chunks = root.items().chain((root.kind() != Kind::Array).then_some(root));
    let placed = chunks.flat_map(|chunk| chunk.get("candidates").items().zip(0..));
    placed.map(|(candidate, place)| (candidate.get("index").int().unwrap_or(place), candidate))
}

fn parts(candidate: Value) -> Value {
    candidate.get("content").get("parts")
}

fn is_call(part: Value) -> bool {
    part.pick(CALL_KEYS).iter().any(|function| function.is_object())
}

fn is_written(part: Value, call: &OutCall) -> bool {
    let [camel, snake] = part.pick(CALL_KEYS);
    let [id, name, arguments, pieces, continues] = call_members(camel);
    let has_id = if call.call.id_is_made_up { id.is_empty() } else { id.is(call.call.client_id()) };
    let has_arguments = call.has_object(arguments) || arguments.raw().is_empty() && call.arguments == b"{}";
    let is_alone = snake.is_null() && pieces.is_empty() && continues.is_empty();
    is_alone && has_id && name.is(call.call.tool_name()) && has_arguments
}

impl GeminiEncoder {
    fn write_chunk(&self, choice: i64, part: &[u8], word: Option<&str>, usage: &[u8], w: &mut Writer) {
        let fill = |candidate: &mut Members| {
            candidate.int("index", choice).object("content", |content| {
                write::array(content.string("role", "model").key("parts"), [part], |part, out| out.extend(part));
            });
            word.into_iter().for_each(|word| _ = candidate.string("finishReason", word));
        };
        w.out.object("", |chunk| {
            self.envelope.write(chunk).list_of_one("candidates", fill);
            if !usage.is_empty() {
                chunk.raw("usageMetadata", usage);
            }
        });
    }
}

impl Encoder for GeminiEncoder {
    fn new_framing<'a>(&self, payload: Payload<'a>, _is_error: bool) -> Option<Cow<'a, [u8]>> {
        (!payload.frame.standard || !payload.frame.only_data).then_some(b"".into())
    }

    fn mend(&mut self, _payload: Payload, _block: Option<PlacedBlock>, _edits: &mut Edits, _w: &mut Writer) -> bool {
        false
    }

    fn see_call_frame(&mut self, payload: Payload, _summary: &Summary, _w: &mut Writer) {
        self.envelope.keep(payload.root, &NOT_IN_ENVELOPE);
    }

    fn has_content(&self, chunk: Value) -> bool {
        candidates(chunk).any(|(_, candidate)| {
            // A chunk with a finish reason goes out later in any case, with all its fields.
            let would_lose_fields = || {
                let has_more = candidate.members().any(|member| !member.key_in(&["content", "index"]));
                finish_reason(candidate).is_empty() && (has_more || !Envelope::fits(chunk, &NOT_IN_ENVELOPE))
            };
            parts(candidate).items().any(|part| !is_call(part) && part.raw() != NO_CONTENT) || would_lose_fields()
        })
    }

    fn place_calls(&self, root: Value, calls: &[OutCall], _screened: bool) -> Edits {
        let (mut edits, mut queues) = (Edits::new(), by_choice(calls));
        for (choice, candidate) in candidates(root) {
            let (changes, left) = change_list(parts(candidate), |part| {
                if !is_call(part) {
                    return Entry::Kept;
                }
                let next = queues.get_mut(&choice).and_then(|queue| queue.pop_front());
                Entry::for_call(next, |call| is_written(part, call), |call| new_object(|it| write_call(call.call, it)))
            });
            if left == 0 && !changes.is_empty() {
                edits.push((parts(candidate).range(), write::new_array([NO_CONTENT])));
            } else {
                edits.extend(changes);
            }
        }
        edits
    }

    fn holds_exactly(&self, chunk: Value, calls: &[OutCall]) -> bool {
        let mut calls = calls.iter();
        let all_are_written = candidates(chunk).all(|(choice, candidate)| {
            let mut call_parts = parts(candidate).items().filter(|&part| is_call(part));
            call_parts.all(|part| {
                let has_arguments = part.get(CALL_KEYS[0]).get("args").is_object();
                calls.next().is_some_and(|call| has_arguments && call.call.choice == choice && is_written(part, call))
            })
        });
        all_are_written && calls.next().is_none()
    }

    fn write_call(&mut self, call: &OutCall, step: Step, w: &mut Writer) {
        if let Step::Arguments { .. } = step {
            self.write_chunk(call.call.choice, &new_object(|part| write_call(call.call, part)), None, b"", w);
        }
    }

    fn keep_alive(&mut self, choice: i64, w: &mut Writer) {
        self.write_chunk(choice, NO_CONTENT, None, b"", w);
    }

    fn write_reason(&mut self, choice: i64, word: Option<&str>, without_usage: bool, w: &mut Writer) {
        let usage = if without_usage { &[][..] } else { &w.reply.usage };
        self.write_chunk(choice, NO_CONTENT, word.map(|word| if word.is_empty() { "STOP" } else { word }), usage, w);
    }

    /// The SDK sees an error only in a chunk that starts with it.
    fn mend_last(&mut self, root: Value, _calls: &[OutCall], w: &mut Writer) -> Edits {
        let error = root.get("error");
        if error.is_empty() || root.raw().starts_with(br#"{"error":"#) {
            return self.place_calls(root, &[], w.screened);
        }
        vec![(root.range(), new_object(|chunk| _ = chunk.raw("error", error.raw())))]
    }

    /// `[DONE]` can't be passed on, so a reply that it has ended needs a finish reason.
    fn write_terminal(&mut self, calls: &[OutCall], w: &mut Writer) {
        if w.reply.first_choice().given_reason.is_none() && calls.iter().all(|call| call.call.choice != 0) {
            self.write_reason(0, Some(""), false, w);
        }
    }

    fn write_error(&mut self, failure: &Failure, w: &mut Writer) {
        let (code, status) = if failure.is_refusal() { (403, "PERMISSION_DENIED") } else { (500, "INTERNAL") };
        w.out.object("", |frame| {
            frame.object("error", |error| failure.describe(error.int("code", code).string("status", status)));
        });
    }

    fn keeps_event_names(&self) -> bool {
        false
    }

    fn takes_done(&self, _done: &Frame, _reply: &Reply) -> bool {
        false
    }

    /// Only a choice's last reason changes, as a reader stops at an error and would miss the calls after it.
    fn report_lost_calls(&self, root: Value, choices: &[i64], edits: &mut Edits) {
        let words = candidates(root).map(|(choice, candidate)| (choice, finish_reason(candidate)));
        let last_words: Map<i64, Value> = words.filter(|(_, word)| word.is_string()).collect();
        let changed = choices.iter().filter_map(|choice| last_words.get(choice));
        edits.extend(changed.map(|word| (word.range(), write::quoted("MALFORMED_FUNCTION_CALL"))));
    }
}

//! Rules that drop what says nothing: empty text, empty lists, and members that belong to another vendor.

use super::repair::Repair;
use crate::ids::edits::Built;
use crate::ids::extras::Extras;
use crate::ids::marks::Location;
use crate::ids::outline::{Detail, Message, PartKind, Speaker};
use crate::ids::reader::{Form, Reader};
use crate::ids::shape::Shape;

/// Claude and Converse: `text content blocks must be non-empty`, and `all messages must have non-empty content`.
pub fn drop_empty_text<R: Reader>(repair: &mut Repair<R>) {
    let (reader, outline) = (repair.reader, repair.outline);
    let count = outline.messages.len() as u32;
    for (at, message) in repair.messages().filter(|(_, message)| message.speaker != Speaker::Other) {
        if message.part_count == 0 && reader.is_given(&message.list) && reader.is_empty(&message.list) {
            // Anthropic takes a last message of the model's that is empty.
            let may_stay = outline.shape == Shape::Anthropic && message.speaker == Speaker::Model && at + 1 == count;
            if !may_stay || repair.insertions.iter().any(|insertion| insertion.message == count) {
                repair.rebuild(at);
                repair.note("empty_dropped", Location::of_message(at, "content"), "was empty");
            }
        }
        for (n, part) in (0..).zip(outline.parts_of(message)) {
            if matches!(part.kind, PartKind::EmptyText) {
                repair.take_part(at, n);
                repair.note("empty_dropped", Location::of_part(at, n, &[], ""), "was empty text, and was dropped");
            }
        }
    }
}

/// Whether a Chat member besides `content` can hold what the model said.
fn holds_speech(key: &str) -> bool {
    matches!(key, "refusal" | "audio" | "function_call")
}

/// Whether a Chat message has no calls and nothing that the model said.
fn is_silent<R: Reader>(reader: &R, message: &Message<R::Value>) -> bool {
    let Detail::Chat { content, extras, .. } = &message.detail else { return false };
    let is_said = |(key, filled)| filled && holds_speech(key);
    message.speaker == Speaker::Model
        && message.part_count == 0
        && reader.is_empty(content)
        && !extras.keys().any(is_said)
}

/// Mistral: `Assistant message must have either content or tool_calls`.
pub fn drop_silent_messages<R: Reader>(repair: &mut Repair<R>) {
    for (at, message) in repair.messages() {
        if is_silent(repair.reader, message) {
            repair.take_message(at);
            repair.note(
                "empty_dropped",
                Location::of_message(at, ""),
                "had neither content nor calls, and was dropped",
            );
        }
    }
}

/// OpenAI: `Invalid 'messages[N].tool_calls': empty array`.
pub fn drop_empty_call_lists<R: Reader>(repair: &mut Repair<R>) {
    let reader = repair.reader;
    for (at, message) in repair.messages() {
        if message.part_count > 0 || reader.form(&message.list) != Form::List || !reader.is_empty(&message.list) {
            continue;
        }
        let list = Location::of_message(at, "tool_calls");
        repair.remove(list, &message.value);
        repair.note("empty_dropped", list, "was an empty list, and was dropped");
        // Without calls a message must have content.
        if let Detail::Chat { content, .. } = &message.detail
            && !reader.is_given(content)
            && is_silent(reader, message)
        {
            repair.set(Location::of_message(at, "content"), &message.value, content, Built::text(""));
        }
    }
}

/// Whether Mistral, Groq and Cerebras all refuse a member, and nothing that was said goes with it.
pub fn is_foreign(key: &str, filled: bool) -> bool {
    match key {
        "reasoning" | "prefix" => false,
        // OpenAI's SDK writes these into each message of the model's, mostly as null.
        _ if holds_speech(key) => !filled,
        _ => true,
    }
}

/// Mistral: `Extra inputs are not permitted`, for a `name` on any message but a tool's.
pub fn drop_speaker_names<R: Reader>(repair: &mut Repair<R>) {
    for (at, message) in repair.messages() {
        if let Detail::Chat { name, .. } = &message.detail
            && message.speaker != Speaker::Tool
            && repair.reader.form(name) != Form::Absent
        {
            drop_field(repair, Location::of_message(at, "name"), &message.value);
        }
    }
}

fn drop_field<R: Reader>(repair: &mut Repair<R>, at: Location, holder: &R::Value) {
    repair.remove(at, holder);
    repair.note("field_dropped", at, "is another vendor's field, and was dropped");
}

/// `property 'messages.N.assistant.reasoning_content' is unsupported`, or `Extra inputs are not permitted`.
pub fn drop_fields<R: Reader>(repair: &mut Repair<R>, is_refused: impl Fn(&str, bool) -> bool) {
    let outline = repair.outline;
    let drop_from = |repair: &mut Repair<R>, message, part, holder, extras: Extras| {
        for (key, _) in extras.keys().filter(|&(key, filled)| is_refused(key, filled)) {
            drop_field(repair, Location { message, part, within: &[], key }, holder);
        }
    };
    for (at, message) in repair.messages() {
        if let Detail::Chat { extras, .. } = message.detail
            && !extras.is_empty()
        {
            drop_from(repair, at, None, &message.value, extras);
        }
        for (n, part) in (0..).zip(outline.parts_of(message)) {
            if let PartKind::Call { extras, .. } = part.kind
                && !extras.is_empty()
            {
                drop_from(repair, at, Some(n), &part.value, extras);
            }
        }
    }
}

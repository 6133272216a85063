//! Rules that drop what says nothing: empty text, empty lists, and members that belong to another vendor.

use super::draft::Draft;
use crate::ids::edits::Built;
use crate::ids::marks::Location;
use crate::ids::outline::{Detail, Extras, Message, PartKind, Speaker};
use crate::ids::reader::{Form, Reader};
use crate::ids::shape::Shape;

/// Claude and Converse: `text content blocks must be non-empty`, and `all messages must have non-empty content`.
pub fn drop_empty_text<R: Reader>(draft: &mut Draft<R>) {
    let (reader, outline) = (draft.reader, draft.outline);
    let count = outline.messages.len() as u32;
    for (at, message) in draft.messages().filter(|(_, message)| message.speaker != Speaker::Other) {
        if message.part_count == 0 && reader.is_given(&message.list) && reader.is_empty(&message.list) {
            // Anthropic takes a last message of the model's that is empty.
            let may_stay = outline.shape == Shape::Anthropic && message.speaker == Speaker::Model && at + 1 == count;
            if !may_stay || draft.insertions.iter().any(|insertion| insertion.message == count) {
                draft.reshape(at);
                draft.note("empty_dropped", Location::of_message(at, "content"), "was empty");
            }
        }
        for (n, part) in (0..).zip(outline.parts_of(message)) {
            if matches!(part.kind, PartKind::EmptyText) {
                draft.lift_part(at, n);
                draft.note("empty_dropped", Location::of_part(at, n, &[], ""), "was empty text, and was dropped");
            }
        }
    }
}

/// Whether a Chat message has no calls and nothing that the model said.
fn is_silent<R: Reader>(reader: &R, message: &Message<R::Value>) -> bool {
    let Detail::Chat { content, extras, .. } = &message.detail else { return false };
    let is_said = |(key, filled)| filled && matches!(key, "refusal" | "audio" | "function_call");
    message.speaker == Speaker::Model
        && message.part_count == 0
        && reader.is_empty(content)
        && !extras.keys().any(is_said)
}

/// Mistral: `Assistant message must have either content or tool_calls`.
pub fn drop_silent_messages<R: Reader>(draft: &mut Draft<R>) {
    for (at, message) in draft.messages() {
        if is_silent(draft.reader, message) {
            draft.lift_message(at);
            draft.note("empty_dropped", Location::of_message(at, ""), "had neither content nor calls, and was dropped");
        }
    }
}

/// OpenAI: `Invalid 'messages[N].tool_calls': empty array`.
pub fn drop_empty_call_lists<R: Reader>(draft: &mut Draft<R>) {
    let reader = draft.reader;
    for (at, message) in draft.messages() {
        if message.part_count > 0 || reader.form(&message.list) != Form::List || !reader.is_empty(&message.list) {
            continue;
        }
        let list = Location::of_message(at, "tool_calls");
        draft.remove(list, &message.value);
        draft.note("empty_dropped", list, "was an empty list, and was dropped");
        // Without calls a message must have content.
        if let Detail::Chat { content, .. } = &message.detail
            && !reader.is_given(content)
            && is_silent(reader, message)
        {
            draft.set(Location::of_message(at, "content"), &message.value, content, Built::text(""));
        }
    }
}

/// Whether Mistral, Groq and Cerebras refuse a member, and nothing that was said goes with it. OpenAI's SDK writes the
/// second group into each message of the model's, mostly as null.
pub fn is_foreign(key: &str, filled: bool) -> bool {
    match key {
        "reasoning" | "prefix" => false,
        "refusal" | "audio" | "function_call" | "annotations" | "parsed" => !filled,
        _ => true,
    }
}

/// `property 'messages.N.assistant.reasoning_content' is unsupported`, or `Extra inputs are not permitted`.
pub fn drop_fields<R: Reader>(draft: &mut Draft<R>, is_refused: impl Fn(&str, bool) -> bool) {
    let outline = draft.outline;
    let drop_from = |draft: &mut Draft<R>, message, part, holder, extras: Extras| {
        for (key, _) in extras.keys().filter(|&(key, filled)| is_refused(key, filled)) {
            let at = Location { message, part, within: &[], key };
            draft.remove(at, holder);
            draft.note("field_dropped", at, "is another vendor's field, and was dropped");
        }
    };
    for (at, message) in draft.messages() {
        if let Detail::Chat { extras, .. } = message.detail
            && !extras.is_none()
        {
            drop_from(draft, at, None, &message.value, extras);
        }
        for (n, part) in (0..).zip(outline.parts_of(message)) {
            if let PartKind::Call { extras, .. } = part.kind
                && !extras.is_none()
            {
                drop_from(draft, at, Some(n), &part.value, extras);
            }
        }
    }
}

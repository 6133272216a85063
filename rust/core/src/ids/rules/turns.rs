//! Rules for the order of speakers. They run last, on the new list of messages if there is one.

use super::layout::{Entry, lay_out};
use super::placeholders;
use super::repair::Repair;
use crate::ids::edits::Built;
use crate::ids::marks::Location;
use crate::ids::outline::{Message, Outline, Speaker};
use crate::ids::reader::Reader;
use crate::ids::shape::Shape;

type Layout<V> = Option<Vec<Entry<V>>>;

/// The entries to work on, or `None` if the history is as it came and `is_faulty` finds nothing in it.
fn take_entries<R: Reader>(
    repair: &mut Repair<R>,
    layout: &mut Layout<R::Value>,
    is_faulty: impl FnOnce(&[Message<R::Value>]) -> bool,
) -> Layout<R::Value> {
    layout.take().or_else(|| is_faulty(&repair.outline.messages).then(|| lay_out(repair)))
}

/// Mistral: `Unexpected role 'user' after role 'tool'`.
pub fn model_follows_results<R: Reader>(repair: &mut Repair<R>, layout: &mut Layout<R::Value>) {
    const FAULT: (Speaker, Speaker) = (Speaker::Tool, Speaker::User);
    if repair.outline.shape != Shape::Chat {
        return;
    }
    let is_faulty = |all: &[Message<_>]| all.windows(2).any(|pair| (pair[0].speaker, pair[1].speaker) == FAULT);
    let Some(entries) = take_entries(repair, layout, is_faulty) else { return };
    let mended = layout.insert(Vec::with_capacity(entries.len() + 4));
    for entry in entries {
        if mended.last().is_some_and(|last| (last.speaker, entry.speaker) == FAULT) {
            let at = Location::of_message(entry.position.min(repair.outline.messages.len() as u32 - 1), "");
            repair.note("message_added", at, "a short assistant message was put after the results");
            mended.push(Entry {
                speaker: Speaker::Model,
                position: entry.position,
                built: Built::json(placeholders::RECEIVED),
            });
        }
        mended.push(entry);
    }
}

/// Mistral's validator does not see the calls of the very first message, and so takes their results for orphans.
pub fn no_calls_first<R: Reader>(repair: &mut Repair<R>, layout: &mut Layout<R::Value>) {
    let outline = repair.outline;
    let is_faulty =
        |all: &[Message<_>]| all.first().is_some_and(|it| it.speaker == Speaker::Model && outline.has_calls(it));
    if outline.shape != Shape::Chat {
        return;
    }
    let Some(entries) = take_entries(repair, layout, is_faulty) else { return };
    let entries = layout.insert(entries);
    if let Some(first) = entries.first().filter(|first| has_calls(outline, first)) {
        entries.insert(0, user_before(repair, first.position));
    }
}

fn has_calls<V>(outline: &Outline<V>, entry: &Entry<V>) -> bool {
    entry.speaker == Speaker::Model && outline.has_calls(&outline.messages[entry.position as usize])
}

fn user_before<R: Reader>(repair: &mut Repair<R>, position: u32) -> Entry<R::Value> {
    let shape = repair.outline.shape;
    repair.note("message_added", Location::of_message(position, ""), "a short user message was put before its calls");
    let built =
        placeholders::user_message(shape, vec![placeholders::text_part(shape, Built::text(placeholders::GO_ON))]);
    Entry { speaker: Speaker::User, position, built }
}

/// Gemini: `function call turn comes immediately after a user turn or after a function response turn`.
pub fn calls_follow_user<R: Reader>(repair: &mut Repair<R>, layout: &mut Layout<R::Value>) {
    let (outline, shape) = (repair.outline, repair.outline.shape);
    if !matches!(shape, Shape::Gemini | Shape::Chat) {
        return;
    }
    // Most histories have the user before each message of the model's, and need no closer look.
    let may_be_faulty = |all: &[Message<_>]| {
        let speakers = || all.iter().map(|message| message.speaker).filter(|&speaker| speaker != Speaker::Other);
        std::iter::once(Speaker::Model)
            .chain(speakers())
            .zip(speakers())
            .any(|pair| pair == (Speaker::Model, Speaker::Model))
    };
    let (was_rearranged, notes) = (layout.is_some(), repair.notes.len());
    let Some(mut entries) = take_entries(repair, layout, may_be_faulty) else { return };
    if shape == Shape::Gemini {
        entries = merge_turns(repair, entries);
    }
    let mut mended = Vec::with_capacity(entries.len() + 1);
    let mut previous = repair.settings.stored.then_some(Speaker::User);
    for entry in entries {
        // Gemini's own shape takes several messages of calls in a row.
        let lacks_user = previous.is_none() || previous == Some(Speaker::Model) && shape == Shape::Chat;
        if lacks_user && has_calls(outline, &entry) {
            mended.push(user_before(repair, entry.position));
        }
        if entry.speaker != Speaker::Other {
            previous = Some(entry.speaker);
        }
        mended.push(entry);
    }
    *layout = (was_rearranged || repair.notes.len() > notes).then_some(mended);
}

/// Makes one message of each turn of the model's that has both messages with calls and messages without.
fn merge_turns<R: Reader>(repair: &mut Repair<R>, entries: Vec<Entry<R::Value>>) -> Vec<Entry<R::Value>> {
    let outline = repair.outline;
    let has_calls = |entry: &Entry<_>| has_calls(outline, entry);
    let mut merged = Vec::with_capacity(entries.len());
    let mut entries = entries.into_iter().peekable();
    while let Some(first) = entries.next() {
        let (start, by_model) = (merged.len(), first.speaker == Speaker::Model);
        merged.push(first);
        merged.extend(std::iter::from_fn(|| entries.next_if(|next| by_model && next.speaker == Speaker::Model)));
        let turn = &merged[start..];
        let Some(position) = turn.iter().find(|entry| has_calls(entry)).map(|entry| entry.position) else { continue };
        if turn.iter().all(has_calls) {
            continue;
        }
        let mut parts = Vec::new();
        for entry in merged.drain(start..) {
            if let Built::WithParts(_, own) = entry.built {
                parts.extend(own);
            } else {
                let message = &repair.outline.messages[entry.position as usize];
                parts.extend(placeholders::string_as_part(repair.reader, Shape::Gemini, &message.list));
                parts.extend((0..message.part_count).map(|part| Built::Part(entry.position, part)));
            }
        }
        repair.note(
            "turns_merged",
            Location::of_message(position, ""),
            "the model's messages around its calls became one",
        );
        merged.push(Entry { speaker: Speaker::Model, position, built: Built::WithParts(position, parts) });
    }
    merged
}

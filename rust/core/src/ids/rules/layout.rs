//! Builds the new list of messages from what the rules have taken out and inserted.

use std::iter::Peekable;
use std::vec;

use super::placeholders::{self, text_part, user_message};
use super::repair::{Insertion, Repair, Slot};
use crate::ids::edits::Built;
use crate::ids::outline::{Message, Speaker};
use crate::ids::reader::{Form, Reader};
use crate::ids::shape::Shape;

/// A message of the output.
pub struct Entry<V> {
    pub speaker: Speaker,
    /// The input's message that it is, or stands before.
    pub position: u32,
    pub built: Built<V>,
}

/// The insertions that are still to be made, in the order of the output.
struct Pending<V>(Peekable<vec::IntoIter<Insertion<V>>>);

impl<V> Pending<V> {
    fn has(&mut self, message: u32) -> bool {
        self.0.peek().is_some_and(|next| next.message == message)
    }

    fn take(&mut self, message: u32, slot: Slot) -> impl Iterator<Item = Built<V>> {
        std::iter::from_fn(move || self.0.next_if(|next| (next.message, next.slot) == (message, slot)))
            .map(|it| it.built)
    }
}

pub fn lay_out<R: Reader>(repair: &mut Repair<R>) -> Vec<Entry<R::Value>> {
    let mut insertions = std::mem::take(&mut repair.insertions);
    insertions.sort_by_key(|insertion| (insertion.message, insertion.slot, insertion.rank));
    let mut entries = Vec::with_capacity(repair.outline.messages.len() + 4);
    let mut pending = Pending(insertions.into_iter().peekable());
    for position in 0..=repair.outline.messages.len() as u32 {
        let message = repair.outline.messages.get(position as usize);
        if repair.outline.shape.has_blocks() && (pending.has(position) || repair.rebuilt.contains(position as usize)) {
            add_rebuilt(repair, position, &mut pending, &mut entries);
            continue;
        }
        if pending.has(position) {
            for (slot, speaker) in [(Slot::Results, Speaker::Tool), (Slot::AfterResults, Speaker::User)] {
                entries.extend(pending.take(position, slot).map(|built| Entry { speaker, position, built }));
            }
        }
        if let Some(message) = message.filter(|_| !repair.taken_messages.contains(position as usize)) {
            entries.push(Entry { speaker: message.speaker, position, built: Built::Message(position) });
        }
    }
    entries
}

/// Whether results may go to the front of `message`. Gemini's stay apart from what the user says.
fn takes_results<R: Reader>(repair: &Repair<R>, message: &Message<R::Value>) -> bool {
    message.speaker == Speaker::User
        && match repair.outline.shape {
            Shape::Gemini => repair.outline.has_results(message),
            _ => matches!(repair.reader.form(&message.list), Form::List | Form::Text),
        }
}

fn add_rebuilt<R: Reader>(
    repair: &Repair<R>,
    position: u32,
    pending: &mut Pending<R::Value>,
    entries: &mut Vec<Entry<R::Value>>,
) {
    let (shape, messages) = (repair.outline.shape, &repair.outline.messages);
    let message = messages.get(position as usize);
    let mut parts: Vec<_> = pending.take(position, Slot::Results).collect();
    if !parts.is_empty() && !message.is_some_and(|message| takes_results(repair, message)) {
        let built = user_message(shape, std::mem::take(&mut parts));
        entries.push(Entry { speaker: Speaker::User, position, built });
    }
    let Some(message) = message else { return };
    let speaker = message.speaker;
    if parts.is_empty() && !pending.has(position) && !repair.rebuilt.contains(position as usize) {
        return entries.push(Entry { speaker, position, built: Built::Message(position) });
    }
    parts.extend(placeholders::string_as_part(repair.reader, shape, &message.list));
    for part in 0..message.part_count {
        if !repair.taken_parts.contains(repair.outline.part_index(position, part)) {
            parts.push(Built::Part(position, part));
        }
        parts.extend(pending.take(position, Slot::AfterPart(part)));
    }
    if parts.is_empty() {
        let is_last = position as usize + 1 == messages.len();
        let holds_a_turn = match speaker {
            // Without it the model would be asked to go on with its own last message.
            Speaker::User => true,
            // Some of Bedrock's models demand that the roles alternate.
            Speaker::Model => shape == Shape::Converse && !is_last,
            _ => false,
        };
        if !holds_a_turn || entries.last().is_some_and(|last| last.speaker == speaker) {
            return;
        }
        let lost_a_result = repair.outline.has_results(message);
        parts
            .push(text_part(shape, Built::text(if lost_a_result { placeholders::MOVED } else { placeholders::EMPTY })));
    }
    entries.push(Entry { speaker, position, built: Built::WithParts(position, parts) });
}

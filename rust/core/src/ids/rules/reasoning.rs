//! Rules for reasoning, which each vendor wants back in its own form and refuses in any other.

use super::repair::{Positions, Repair};
use super::signatures;
use crate::ids::edits::Built;
use crate::ids::marks::{IdRole, ItemType, Location};
use crate::ids::outline::{Detail, Message, PartKind, Speaker};
use crate::ids::reader::{Form, Reader};
use crate::ids::scheme::is_item_id;

/// Claude: ``Invalid `signature` in `thinking` block``.
pub fn drop_foreign_thinking<R: Reader>(repair: &mut Repair<R>) {
    let reader = repair.reader;
    repair.model_parts().for_each(|(at, n, part)| {
        if let PartKind::Thinking { signature } = &part.kind
            && (reader.is_empty(signature) || signatures::is_foreign(&reader.word(signature)))
        {
            repair.take_part(at, n);
            let words = "was thinking that Claude did not sign, and was dropped";
            repair.note("reasoning_dropped", Location::of_part(at, n, &[], ""), words);
        }
    });
}

/// DeepSeek and Kimi: ``The `reasoning_content` in the thinking mode must be passed back to the API``.
pub fn add_reasoning_content<R: Reader>(repair: &mut Repair<R>) {
    const WITHOUT_THINKING: [&str; 4] = ["deepseek-chat", "moonshot-v1", "kimi-k2-0", "kimi-k2-turbo"];
    let thinks_by_default = || !WITHOUT_THINKING.iter().any(|name| repair.model.starts_with(name.as_bytes()));
    if !repair.settings.thinking.unwrap_or_else(thinks_by_default) {
        return;
    }
    // These two refuse an empty string as missing. Other models write one themselves, and take it back.
    let refuses_empty = repair.model_has("kimi-k2.5") || repair.model_has("kimi-k2.6");
    let reader = repair.reader;
    for (at, message) in repair.messages() {
        if let Detail::Chat { reasoning_content, .. } = &message.detail
            && message.speaker == Speaker::Model
            && (message.part_count > 0 || repair.settings.keeps_thinking)
            && (!reader.is_given(reasoning_content) || refuses_empty && reader.is_empty(reasoning_content))
        {
            let at = Location::of_message(at, "reasoning_content");
            repair.set(at, &message.value, reasoning_content, Built::text(" "));
            repair.note("reasoning_added", at, "was missing, and became a space");
        }
    }
}

/// Cerebras takes the text of `reasoning_content`, which a later rule drops, as `reasoning`.
pub fn rename_reasoning_content<R: Reader>(repair: &mut Repair<R>) {
    for (at, message) in repair.messages() {
        if let Detail::Chat { reasoning_content, extras, .. } = &message.detail
            && repair.reader.form(reasoning_content) == Form::Text
            && message.speaker == Speaker::Model
            && !extras.keys().any(|(key, _)| key == "reasoning")
        {
            let at = Location::of_message(at, "reasoning");
            repair.set(at, &message.value, &R::Value::default(), Built::Kept(reasoning_content.clone()));
            repair.note("reasoning_added", at, "took the text of reasoning_content");
        }
    }
}

/// OpenAI's Responses API refuses reasoning that it did not write, can't find, or that has lost the item it led to. It
/// then also refuses the IDs of the items that came with that reasoning.
pub fn drop_foreign_items<R: Reader>(repair: &mut Repair<R>) {
    let (reader, outline) = (repair.reader, repair.outline);
    let items = &outline.messages;
    // The items whose `id` pairing has dropped already, and results, which never follow from reasoning.
    let mut no_follower = Positions::default();
    for mark in &outline.marks {
        let is_hosted_result = mark.role == IdRole::Result && mark.hosted;
        if is_hosted_result || matches!(mark.role, IdRole::Item(_)) && mark.changes() {
            no_follower.insert(mark.message as usize, items.len());
        }
    }
    let is_reasoning = |item: &Message<_>| matches!(item.detail, Detail::Reasoning { .. });
    // The `id` of a message or an output. Pairing has checked those of calls.
    let has_bad_id = |item: &Message<_>| match &item.detail {
        Detail::Item { id, optional_id: Some(kind) } if *kind == ItemType::Message || item.speaker == Speaker::Tool => {
            reader.is_given(id) && !is_item_id(&reader.word(id), *kind)
        }
        _ => false,
    };
    let (mut at, mut reasoning_is_lost) = (0, false);
    while let Some(item) = items.get(at) {
        if is_reasoning(item) {
            let end = at + items[at..].iter().take_while(|item| is_reasoning(item)).count();
            let is_followed = items.get(end).is_some_and(|next| {
                let has_id = matches!(&next.detail, Detail::Item { id, .. } if !reader.is_empty(id));
                next.speaker == Speaker::Model && has_id && !no_follower.contains(end) && !has_bad_id(next)
            });
            reasoning_is_lost = mend_reasoning(repair, at as u32..end as u32, is_followed);
            at = end;
            continue;
        }
        reasoning_is_lost &= item.speaker == Speaker::Model;
        if let Detail::Item { id, optional_id: Some(_) } = &item.detail
            && (reasoning_is_lost && reader.is_given(id) && !no_follower.contains(at) || has_bad_id(item))
        {
            drop_item_id(repair, at as u32);
        }
        at += 1;
    }
}

fn drop_item_id<R: Reader>(repair: &mut Repair<R>, item: u32) {
    let at = Location::of_message(item, "id");
    repair.remove(at, &repair.outline.messages[item as usize].value);
    repair.note("item_id_dropped", at, "is not OpenAI's or has lost its reasoning, and was dropped");
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Sound,
    /// It has no `id`, so nothing is looked up for it.
    Anonymous,
    /// Its encrypted content is OpenAI's, and is enough without the `id`.
    BadId,
    Foreign,
}

fn judge<R: Reader>(repair: &Repair<R>, item: u32) -> Verdict {
    let reader = repair.reader;
    let Detail::Reasoning { id, encrypted, has_content, .. } = &repair.outline.messages[item as usize].detail else {
        return Verdict::Sound;
    };
    let is_encrypted = !reader.is_empty(encrypted);
    let encrypted = reader.word(encrypted);
    let is_openais = encrypted.starts_with(signatures::OPENAI)
        || encrypted.starts_with(signatures::OPENAI_ON_BEDROCK) && repair.model_has("openai.");
    if *has_content || is_encrypted && !is_openais {
        Verdict::Foreign
    } else if !reader.is_given(id) {
        Verdict::Anonymous
    } else if !is_item_id(&reader.word(id), ItemType::Reasoning) {
        if is_encrypted { Verdict::BadId } else { Verdict::Foreign }
    } else if repair.settings.stateless && !is_encrypted {
        Verdict::Foreign
    } else {
        Verdict::Sound
    }
}

/// Mends reasoning items in a row. Returns whether the items after them must lose their IDs.
fn mend_reasoning<R: Reader>(repair: &mut Repair<R>, items: std::ops::Range<u32>, is_followed: bool) -> bool {
    let any_faulty = items.clone().any(|item| matches!(judge(repair, item), Verdict::BadId | Verdict::Foreign));
    let mut any_lost = any_faulty;
    for item in items {
        let message = &repair.outline.messages[item as usize];
        let is_dropped = match judge(repair, item) {
            Verdict::Foreign => true,
            // Beside a faulty one it loses its follower, whose ID goes.
            Verdict::Sound => any_faulty || !is_followed,
            Verdict::BadId => {
                drop_item_id(repair, item);
                false
            }
            Verdict::Anonymous => false,
        };
        if is_dropped {
            any_lost = true;
            repair.take_message(item);
            let words = "was reasoning that OpenAI can't use, and was dropped";
            repair.note("reasoning_dropped", Location::of_message(item, ""), words);
        } else if let Detail::Reasoning { summary, .. } = &message.detail
            && !repair.reader.is_given(summary)
        {
            let at = Location::of_message(item, "summary");
            repair.set(at, &message.value, summary, Built::List(Vec::new()));
            repair.note("reasoning_added", at, "was missing, and became an empty list");
        }
    }
    any_lost
}

//! Repair: pairing first, then the target's history rules, each a function that adds to one `Draft`.

mod calls;
mod draft;
mod fields;
mod layout;
mod reasoning;
mod results;
mod signatures;
mod stand_ins;
mod turns;

use self::draft::Draft;
use super::edits::{Edits, Note};
use super::outline::{Outline, Settings};
use super::reader::Reader;
use super::shape::Shape;
use super::targets::{Rule, Target};

pub fn repair<R: Reader>(
    reader: &R,
    outline: &Outline<R::Value>,
    target: &Target,
    settings: Settings,
    model: &[u8],
) -> Result<(Edits<R::Value>, Vec<Note>), R::Error> {
    let mut draft = Draft::new(reader, outline, target, settings, model);
    results::pair_results(&mut draft)?;
    for &rule in target.rules {
        apply(rule, &mut draft)?;
    }
    let has_rule = |rule| target.rules.contains(&rule);
    let mut layout = draft.is_rearranged().then(|| layout::lay_out(&mut draft));
    // These look at the order of the messages as the other rules have left it.
    if has_rule(Rule::CallsFollowUser) {
        turns::calls_follow_user(&mut draft, &mut layout);
    }
    if has_rule(Rule::NoCallsFirst) {
        turns::no_calls_first(&mut draft, &mut layout);
    }
    if has_rule(Rule::ModelFollowsResults) {
        turns::model_follows_results(&mut draft, &mut layout);
    }
    draft.edits.history = layout.map(|entries| entries.into_iter().map(|entry| entry.built).collect());
    Ok((draft.edits, draft.notes))
}

fn apply<R: Reader>(rule: Rule, draft: &mut Draft<R>) -> Result<(), R::Error> {
    use Shape::{Anthropic, Chat, Converse, Gemini, Responses};
    let is_claude_or_bedrock = draft.target.owns(Anthropic) || draft.target.owns(Converse);
    match (rule, draft.outline.shape) {
        (Rule::DropForeignThinking, Anthropic | Converse) => reasoning::drop_foreign_thinking(draft),
        (Rule::DropForeignThinkingForClaude, Anthropic | Converse) if draft.model_has("claude") => {
            reasoning::drop_foreign_thinking(draft);
        }
        (Rule::DropForeignReasoningItems, Responses) => reasoning::drop_foreign_items(draft),
        (Rule::AddReasoningContent, Chat) => reasoning::add_reasoning_content(draft),
        (Rule::SignCalls, Gemini | Chat) => calls::sign(draft)?,
        (Rule::DropEmptyText, Anthropic | Converse) => fields::drop_empty_text(draft),
        (Rule::DropEmptyCallLists, Chat) => fields::drop_empty_call_lists(draft),
        (Rule::DropSilentMessages, Chat) => fields::drop_silent_messages(draft),
        (Rule::ObjectArguments, Chat) => calls::object_arguments(draft, false)?,
        (Rule::ObjectArguments, Anthropic | Converse) if is_claude_or_bedrock => calls::object_arguments(draft, true)?,
        (Rule::ObjectArgumentsInEitherForm, Chat) => calls::object_arguments(draft, true)?,
        (Rule::ShortNames, Anthropic | Chat) => calls::mend_names(draft, calls::short_name),
        (Rule::ShortNames, Converse) | (Rule::PortableNames, Anthropic | Converse | Chat) => {
            calls::mend_names(draft, calls::portable_name);
        }
        (Rule::DeclareTools, Converse) => calls::declare_tools(draft),
        (Rule::RenameReasoningContent, Chat) => reasoning::rename_reasoning_content(draft),
        (Rule::DropForeignFields, Chat) => fields::drop_fields(draft, fields::is_foreign),
        (Rule::DropField(refused), Chat) => fields::drop_fields(draft, |key, _| key == refused),
        _ => {}
    }
    Ok(())
}

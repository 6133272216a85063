//! Repair: pairing first, then the target's history rules, each a function that adds to one `Repair`.

mod calls;
mod fields;
mod layout;
mod placeholders;
mod reasoning;
mod repair;
mod results;
mod signatures;
mod turns;

use self::repair::Repair;
use super::edits::{Edits, Note};
use super::outline::{Outline, Settings};
use super::reader::Reader;
use super::shape::Shape;
use super::targets::{Rule, Target};

/// What changes, and the notices that say so.
type Outcome<V> = (Edits<V>, Vec<Note>);

pub fn run<R: Reader>(
    reader: &R,
    outline: &Outline<R::Value>,
    target: &Target,
    settings: Settings,
    model: &[u8],
) -> Result<Outcome<R::Value>, R::Error> {
    let mut repair = Repair::new(reader, outline, target, settings, model);
    results::pair_results(&mut repair)?;
    for &rule in target.rules {
        apply(rule, &mut repair)?;
    }
    let has_rule = |rule| target.rules.contains(&rule);
    let mut layout = repair.is_rearranged().then(|| layout::lay_out(&mut repair));
    // These look at the order of the messages as the other rules have left it.
    if has_rule(Rule::CallsFollowUser) {
        turns::calls_follow_user(&mut repair, &mut layout);
    }
    if has_rule(Rule::NoCallsFirst) {
        turns::no_calls_first(&mut repair, &mut layout);
    }
    if has_rule(Rule::ModelFollowsResults) {
        turns::model_follows_results(&mut repair, &mut layout);
    }
    repair.edits.history = layout.map(|entries| entries.into_iter().map(|entry| entry.built).collect());
    Ok((repair.edits, repair.notes))
}

fn apply<R: Reader>(rule: Rule, repair: &mut Repair<R>) -> Result<(), R::Error> {
    use Shape::{Anthropic, Chat, Converse, Gemini, Responses};
    let is_claude_or_bedrock = repair.target.owns(Anthropic) || repair.target.owns(Converse);
    match (rule, repair.outline.shape) {
        (Rule::DropForeignThinking, Anthropic | Converse) => reasoning::drop_foreign_thinking(repair),
        (Rule::DropForeignThinkingForClaude, Anthropic | Converse) if repair.model_has("claude") => {
            reasoning::drop_foreign_thinking(repair);
        }
        (Rule::DropForeignReasoningItems, Responses) => reasoning::drop_foreign_items(repair),
        (Rule::AddReasoningContent, Chat) => reasoning::add_reasoning_content(repair),
        (Rule::SignCalls, Gemini | Chat) => calls::sign(repair)?,
        (Rule::DropEmptyText, Anthropic | Converse) => fields::drop_empty_text(repair),
        (Rule::DropEmptyCallLists, Chat) => fields::drop_empty_call_lists(repair),
        (Rule::DropSilentMessages, Chat) => fields::drop_silent_messages(repair),
        (Rule::ObjectArguments, Chat) => calls::object_arguments(repair, false)?,
        (Rule::ObjectArguments, Anthropic | Converse) if is_claude_or_bedrock => calls::object_arguments(repair, true)?,
        (Rule::ObjectArgumentsInEitherForm, Chat) => calls::object_arguments(repair, true)?,
        (Rule::ShortNames, Anthropic | Chat) => calls::mend_names(repair, calls::short_name),
        (Rule::ShortNames, Converse) | (Rule::PortableNames, Anthropic | Converse | Chat) => {
            calls::mend_names(repair, calls::portable_name);
        }
        (Rule::DeclareTools, Converse) => calls::declare_tools(repair),
        (Rule::RenameReasoningContent, Chat) => reasoning::rename_reasoning_content(repair),
        (Rule::DropForeignFields, Chat) => fields::drop_fields(repair, fields::is_foreign),
        (Rule::DropField(refused), Chat) => fields::drop_fields(repair, |key, _| key == refused),
        (Rule::DropSpeakerNames, Chat) => fields::drop_speaker_names(repair),
        _ => {}
    }
    Ok(())
}

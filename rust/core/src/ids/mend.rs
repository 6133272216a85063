//! Builds the list of messages that repair's steps lead to, out of the old one's parts.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use super::marks::{Answer, Mark};
use super::pairing::Plan;
use super::repair::Step;
use super::stand_ins::{self, text_block};
use super::targets::Shape;

/// A value in a request that can be looked at in any order.
pub trait Node: Clone {
    type Error;

    /// An object's member, unless it is null.
    fn member(&self, key: &str) -> Result<Option<Self>, Self::Error>;
    fn elements(&self) -> Option<Vec<Self>>;
    fn string(&self) -> Option<Cow<'_, str>>;
    fn json(&self) -> Result<String, Self::Error>;

    /// The string under `key`, or an empty one.
    fn word(&self, key: &str) -> Result<String, Self::Error> {
        Ok(self.member(key)?.and_then(|value| value.string().map(Cow::into_owned)).unwrap_or_default())
    }
}

pub enum Built<N> {
    Kept(N),
    Text(String),
    /// A constant, spelled as JSON.
    Literal(&'static str),
    List(Vec<Self>),
    Object(Vec<(&'static str, Self)>),
    /// A message with other blocks in its `content`.
    WithContent(N, Vec<Self>),
}

pub fn mend<N: Node>(messages: &N, plan: &Plan) -> Result<Vec<Built<N>>, N::Error> {
    let messages = messages.elements().unwrap_or_default();
    let mut steps: Vec<_> = plan.steps.iter().map(|&(at, step)| (&plan.marks[at], step)).collect();
    // Results that exist come before those that are made up.
    steps.sort_by_key(|&(_, step)| step == Step::Add);
    if plan.options.shape.has_blocks() { mend_blocks(messages, steps, plan) } else { mend_flat(messages, steps, plan) }
}

fn call_of<'a>(mark: &'a Mark, step: Step, plan: &'a Plan) -> &'a Mark {
    if step == Step::Add { mark } else { &plan.marks[mark.call as usize] }
}

/// For each message, the list under `key`.
fn lists<N: Node>(messages: &[N], key: &str) -> Result<Vec<Option<Vec<N>>>, N::Error> {
    messages.iter().map(|message| Ok(message.member(key)?.and_then(|list| list.elements()))).collect()
}

fn block_of<'a, N>(mark: &Mark, lists: &'a [Option<Vec<N>>]) -> Option<&'a N> {
    lists.get(mark.message as usize)?.as_ref()?.get(mark.block as usize)
}

/// Chat and Responses, where each result is a message.
fn mend_flat<N: Node>(messages: Vec<N>, steps: Vec<(&Mark, Step)>, plan: &Plan) -> Result<Vec<Built<N>>, N::Error> {
    let shape = plan.options.shape;
    let tool_calls = lists(&messages, "tool_calls")?;
    let mut lifted = HashSet::default();
    let [mut results, mut texts] = <[HashMap<u32, Vec<Built<N>>>; 2]>::default();
    for (mark, step) in steps {
        let Some(node) = messages.get(mark.message as usize) else { continue };
        let after_call = results.entry(call_of(mark, step, plan).turn).or_default();
        match step {
            Step::Add => {
                let call = if shape == Shape::Chat { block_of(mark, &tool_calls) } else { Some(node) };
                after_call.extend(call.map(|call| stand_ins::error_result(shape, call)).transpose()?);
                continue;
            }
            Step::Stay | Step::Move => after_call.push(Built::Kept(node.clone())),
            Step::ToText => {
                let blocks = stand_ins::as_text(shape, node, plan.id(mark), true)?;
                texts.entry(mark.turn).or_default().push(stand_ins::user_message(blocks));
            }
        }
        lifted.insert(mark.message);
    }
    let mut out = Vec::with_capacity(messages.len());
    for (at, message) in (0..).zip(messages) {
        if !lifted.contains(&at) {
            out.push(Built::Kept(message));
        }
        out.extend([results.remove(&at), texts.remove(&at)].into_iter().flatten().flatten());
    }
    Ok(out)
}

/// What changes in one message of blocks.
struct Edit<N> {
    /// The client's results, which lead it.
    front: Vec<Built<N>>,
    lifted: HashSet<u32>,
    after: HashMap<u32, Vec<Built<N>>>,
    needed: bool,
}

impl<N> Default for Edit<N> {
    fn default() -> Self {
        Self { front: Vec::new(), lifted: HashSet::default(), after: HashMap::default(), needed: false }
    }
}

/// Anthropic and Converse, where each result is a block.
fn mend_blocks<N: Node>(messages: Vec<N>, steps: Vec<(&Mark, Step)>, plan: &Plan) -> Result<Vec<Built<N>>, N::Error> {
    let shape = plan.options.shape;
    let contents = lists(&messages, "content")?;
    let mut edits = HashMap::<u32, Edit<N>>::default();
    for (mark, step) in steps {
        let Some(node) = block_of(mark, &contents) else { continue };
        let built = match step {
            Step::Add => vec![stand_ins::error_result(shape, node)?],
            Step::Stay | Step::Move => vec![Built::Kept(node.clone())],
            Step::ToText => stand_ins::as_text(shape, node, plan.id(mark), mark.by_user)?,
        };
        if step != Step::Add {
            let source = edits.entry(mark.message).or_default();
            source.lifted.insert(mark.block);
            source.needed |= step != Step::Stay;
        }
        let call = call_of(mark, step, plan);
        let (message, after) = match step {
            Step::ToText => (mark.message, Some(mark.block)),
            _ if call.hosted => (call.message, Some(call.block)),
            _ if mark.answer == Answer::Later => (mark.message, None),
            _ => (call.turn + 1, None),
        };
        let edit = edits.entry(message).or_default();
        edit.needed |= step != Step::Stay;
        after.map_or(&mut edit.front, |block| edit.after.entry(block).or_default()).extend(built);
    }

    let (mut out, mut after_user) = (Vec::with_capacity(messages.len()), false);
    let end = messages.len() as u32;
    for ((at, message), content) in (0..).zip(messages).zip(contents) {
        let by_user = message.word("role")? == "user";
        let mut edit = edits.remove(&at).filter(|edit| edit.needed).unwrap_or_default();
        let text = message.member("content")?.filter(|text| text.string().is_some());
        let takes_results = by_user && (content.is_some() || text.is_some());
        if !takes_results && !edit.front.is_empty() {
            out.push(stand_ins::user_message(std::mem::take(&mut edit.front)));
            after_user = true;
        }
        if edit.front.is_empty() && edit.lifted.is_empty() && edit.after.is_empty() {
            out.push(Built::Kept(message));
        } else {
            let blocks = edited(shape, edit, text, content.unwrap_or_default());
            if !blocks.is_empty() {
                out.push(Built::WithContent(message, blocks));
            } else if by_user && !after_user {
                // Without this message the model would be asked to go on with its own last one.
                out.push(Built::WithContent(message, vec![text_block(shape, Built::Text(stand_ins::MOVED.into()))]));
            } else {
                continue;
            }
        }
        after_user = by_user;
    }
    out.extend(edits.remove(&end).map(|edit| stand_ins::user_message(edit.front)));
    Ok(out)
}

fn edited<N: Node>(shape: Shape, mut edit: Edit<N>, text: Option<N>, content: Vec<N>) -> Vec<Built<N>> {
    let mut blocks = edit.front;
    blocks.extend(text.filter(|text| !stand_ins::is_blank(text)).map(|text| text_block(shape, Built::Kept(text))));
    for (at, block) in (0..).zip(content) {
        if !edit.lifted.contains(&at) {
            blocks.push(Built::Kept(block));
        }
        blocks.extend(edit.after.remove(&at).into_iter().flatten());
    }
    blocks
}

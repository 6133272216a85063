//! What one reading of a history keeps: its messages, their parts and the marks. It does not depend on the target.

use super::extras::Extras;
use super::marks::{IdRole, ItemType, Mark};
use super::reader::{Form, Reader};
use super::shape::Shape;
use super::symbols::Symbols;

/// Of calls, and again of results.
const MOST_CALLS: u32 = 100_000;
/// Of messages and parts together.
const MOST_ENTRIES: usize = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Speaker {
    User,
    Model,
    /// A result that is a message of its own.
    Tool,
    Other,
}

pub struct Message<V> {
    pub value: V,
    /// What stands under the shape's key for parts. It need not be a list.
    pub list: V,
    pub speaker: Speaker,
    /// How many turns the model has begun, up to this message. Its messages in a row are one turn.
    pub turn: u32,
    /// The position after the turn, for a message of the model's; on Chat, and for any other message, the next one.
    pub turn_end: u32,
    /// Where its parts start in `Outline::parts`, and how many it has.
    first_part: u32,
    pub part_count: u32,
    pub detail: Detail<V>,
}

/// What the rules read of a message in one shape.
pub enum Detail<V> {
    None,
    Chat {
        content: V,
        name: V,
        reasoning_content: V,
        extras: Extras,
    },
    /// A Responses item. `optional_id` is set if the API takes it without its `id`.
    Item {
        id: V,
        optional_id: Option<ItemType>,
    },
    Reasoning {
        id: V,
        encrypted: V,
        summary: V,
        has_content: bool,
    },
}

pub struct Part<V> {
    pub value: V,
    pub kind: PartKind<V>,
}

pub enum PartKind<V> {
    Other,
    EmptyText,
    Thinking {
        signature: V,
    },
    /// A call for the client. `holder` is the object that has its name and arguments.
    Call {
        holder: V,
        name: V,
        arguments: V,
        signature: V,
        extras: Extras,
    },
    Result {
        name: V,
    },
}

/// What the rules need to know of a request outside its history.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    /// The server holds the conversation's earlier part.
    pub stored: bool,
    /// The request continues the model's last turn, whose calls have therefore not run yet.
    pub resumes: bool,
    /// `store: false` on Responses.
    pub stateless: bool,
    /// Whether the request turns thinking on or off, if it does either.
    pub thinking: Option<bool>,
    /// Kimi's `thinking.keep` is `all`.
    pub keeps_thinking: bool,
    /// It is a whole Converse request with no `toolConfig`.
    pub lacks_tools: bool,
}

pub struct Outline<V> {
    pub shape: Shape,
    pub messages: Vec<Message<V>>,
    pub parts: Vec<Part<V>>,
    /// In the order in which pairing takes them.
    pub marks: Vec<Mark>,
    pub symbols: Symbols,
    /// Something was seen that suggests another shape.
    pub suggests_other_shape: bool,
    calls: u32,
    results: u32,
}

/// How far the outline had come when a message began.
#[derive(Clone, Copy)]
pub struct Start {
    pub message: u32,
    pub marks: usize,
    parts: usize,
}

impl<V> Outline<V> {
    pub fn new(shape: Shape) -> Self {
        let has_parts = !matches!(shape, Shape::Responses | Shape::Interactions);
        Self {
            shape,
            messages: Vec::with_capacity(12),
            parts: Vec::with_capacity(if has_parts { 12 } else { 0 }),
            marks: Vec::with_capacity(16),
            symbols: Symbols::default(),
            suggests_other_shape: false,
            calls: 0,
            results: 0,
        }
    }

    #[inline(always)]
    pub fn start(&self) -> Start {
        Start { message: self.messages.len() as u32, marks: self.marks.len(), parts: self.parts.len() }
    }

    /// Forgets the current message's parts and marks, for of a repeated key the last counts.
    #[inline(always)]
    pub fn rewind(&mut self, start: Start) {
        self.marks.truncate(start.marks);
        self.parts.truncate(start.parts);
    }

    /// The position that the current message's next part will have.
    #[inline(always)]
    pub fn next_part(&self, start: Start) -> u32 {
        (self.parts.len() - start.parts) as u32
    }

    #[inline(always)]
    pub fn add_part<R: Reader>(&mut self, reader: &R, value: V, kind: PartKind<V>) -> Result<(), R::Error> {
        self.parts.push(Part { value, kind });
        self.check_limits(reader)
    }

    #[inline(always)]
    pub fn add_message<R: Reader>(
        &mut self,
        reader: &R,
        start: Start,
        (value, list): (V, V),
        speaker: Speaker,
        detail: Detail<V>,
    ) -> Result<(), R::Error> {
        let (mut turn, before) = self.messages.last().map_or((0, Speaker::Other), |last| (last.turn, last.speaker));
        if speaker == Speaker::Model && before != Speaker::Model {
            turn += 1;
        }
        let (first_part, part_count) = (start.parts as u32, self.next_part(start));
        self.messages.push(Message {
            value,
            list,
            speaker,
            turn,
            turn_end: start.message + 1,
            first_part,
            part_count,
            detail,
        });
        self.check_limits(reader)
    }

    /// Fills in `turn_end`, which only repair reads.
    pub fn find_turn_ends(&mut self) {
        if self.shape == Shape::Chat {
            return;
        }
        for at in (1..self.messages.len()).rev() {
            if self.messages[at - 1].speaker == Speaker::Model && self.messages[at].speaker == Speaker::Model {
                self.messages[at - 1].turn_end = self.messages[at].turn_end;
            }
        }
    }

    #[inline(always)]
    fn check_limits<R: Reader>(&self, reader: &R) -> Result<(), R::Error> {
        if self.calls.max(self.results) > MOST_CALLS {
            return Err(reader.refusal("the request passes the limit of 100,000 tool calls or results"));
        }
        if self.messages.len() + self.parts.len() > MOST_ENTRIES {
            return Err(reader.refusal("the request passes the limit of 1,000,000 messages and blocks"));
        }
        Ok(())
    }

    /// Adds `mark`, whose ID is `id` in `object`. An ID that is no string, whole number or null is passed over.
    #[inline(always)]
    pub fn add_mark<R: Reader<Value = V>>(&mut self, reader: &R, mut mark: Mark, id: &V, object: &V) {
        mark.form = reader.form(id);
        let is_item = matches!(mark.role, IdRole::Item(_));
        if is_item || matches!(mark.form, Form::Text | Form::Digits | Form::Null | Form::Absent) {
            mark.old = self.symbols.intern(&reader.text(id));
            mark.span = reader.span(if mark.form == Form::Absent || is_item { object } else { id });
            self.push_mark(mark);
        }
    }

    #[inline(always)]
    pub fn push_mark(&mut self, mark: Mark) {
        self.calls += u32::from(mark.role == IdRole::Call);
        self.results += u32::from(mark.role == IdRole::Result);
        self.marks.push(mark);
    }

    #[inline(always)]
    pub fn message_of(&self, mark: &Mark) -> &Message<V> {
        &self.messages[mark.message as usize]
    }

    #[inline(always)]
    pub fn parts_of(&self, message: &Message<V>) -> &[Part<V>] {
        &self.parts[message.first_part as usize..][..message.part_count as usize]
    }

    /// The position of a part in `parts`.
    #[inline(always)]
    pub fn part_index(&self, message: u32, part: u32) -> usize {
        (self.messages[message as usize].first_part + part) as usize
    }

    pub fn part_of(&self, mark: &Mark) -> &Part<V> {
        &self.parts[self.part_index(mark.message, mark.part)]
    }

    pub fn has_calls(&self, message: &Message<V>) -> bool {
        self.parts_of(message).iter().any(|part| matches!(part.kind, PartKind::Call { .. }))
    }

    pub fn has_results(&self, message: &Message<V>) -> bool {
        self.parts_of(message).iter().any(|part| matches!(part.kind, PartKind::Result { .. }))
    }

    /// The first message of the turn that the request resumes, or else the number of messages.
    pub fn resumed_from(&self, settings: Settings) -> u32 {
        let by_model = self.messages.iter().rev().take_while(|message| message.speaker == Speaker::Model);
        (self.messages.len() - if settings.resumes { by_model.count() } else { 0 }) as u32
    }
}

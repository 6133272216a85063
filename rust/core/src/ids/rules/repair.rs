//! What the rules read, and what they have decided so far.

use crate::ids::edits::{Built, Edit, Edits, Note, Subject};
use crate::ids::marks::Location;
use crate::ids::outline::{Message, Outline, Part, Settings, Speaker};
use crate::ids::reader::Reader;
use crate::ids::targets::Target;

/// Where something goes, relative to a message of the input.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    /// Among the results that lead the message, or that stand before it if it can't hold them.
    Results,
    /// In the flat shapes: before the message, after those results.
    AfterResults,
    AfterPart(u32),
}

pub struct Insertion<V> {
    /// It may be one past the last message.
    pub message: u32,
    pub slot: Slot,
    /// Orders the insertions of one slot.
    pub rank: u32,
    pub built: Built<V>,
}

/// A set of positions that costs nothing while it is empty.
#[derive(Default)]
pub struct Positions(Vec<bool>);

impl Positions {
    pub fn insert(&mut self, position: usize, limit: usize) {
        self.0.resize(limit, false);
        self.0[position] = true;
    }

    #[inline]
    pub fn contains(&self, position: usize) -> bool {
        self.0.get(position) == Some(&true)
    }
}

pub struct Repair<'a, R: Reader> {
    pub reader: &'a R,
    pub outline: &'a Outline<R::Value>,
    pub target: &'a Target,
    pub settings: Settings,
    pub model: &'a [u8],
    pub edits: Edits<R::Value>,
    pub notes: Vec<Note>,
    pub insertions: Vec<Insertion<R::Value>>,
    /// Messages and parts that leave their place, for good or for an insertion.
    pub taken_messages: Positions,
    pub taken_parts: Positions,
    /// Messages whose list of parts is made anew.
    pub rebuilt: Positions,
}

impl<'a, R: Reader> Repair<'a, R> {
    pub fn new(
        reader: &'a R,
        outline: &'a Outline<R::Value>,
        target: &'a Target,
        settings: Settings,
        model: &'a [u8],
    ) -> Self {
        Self {
            reader,
            outline,
            target,
            settings,
            model,
            edits: Edits::default(),
            notes: Vec::new(),
            insertions: Vec::new(),
            taken_messages: Positions::default(),
            taken_parts: Positions::default(),
            rebuilt: Positions::default(),
        }
    }

    pub fn model_has(&self, word: &str) -> bool {
        self.model.windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
    }

    /// The messages that the rules may change, with their positions. A turn that is being resumed must stay as it is.
    pub fn messages(&self) -> impl Iterator<Item = (u32, &'a Message<R::Value>)> + use<'a, R> {
        (0..self.outline.resumed_from(self.settings)).zip(&self.outline.messages)
    }

    /// The parts of the model's messages, with the position of the message and of the part.
    pub fn model_parts(&self) -> impl Iterator<Item = (u32, u32, &'a Part<R::Value>)> + use<'a, R> {
        let outline = self.outline;
        let by_model = self.messages().filter(|(_, message)| message.speaker == Speaker::Model);
        by_model.flat_map(move |(at, message)| (0..).zip(outline.parts_of(message)).map(move |(n, part)| (at, n, part)))
    }

    pub fn note(&mut self, code: &'static str, at: Location, words: &'static str) {
        self.notes.push(Note { code, subject: Subject::At(at), words });
    }

    pub fn set(&mut self, at: Location, holder: &R::Value, old: &R::Value, new: Built<R::Value>) {
        self.edits.members.push(Edit { at, holder: holder.clone(), old: old.clone(), new: Some(new) });
    }

    pub fn remove(&mut self, at: Location, holder: &R::Value) {
        self.edits.members.push(Edit { at, holder: holder.clone(), old: R::Value::default(), new: None });
    }

    pub fn take_message(&mut self, message: u32) {
        self.taken_messages.insert(message as usize, self.outline.messages.len());
    }

    pub fn take_part(&mut self, message: u32, part: u32) {
        self.taken_parts.insert(self.outline.part_index(message, part), self.outline.parts.len());
        self.rebuild(message);
    }

    pub fn rebuild(&mut self, message: u32) {
        self.rebuilt.insert(message as usize, self.outline.messages.len());
    }

    pub fn is_rearranged(&self) -> bool {
        !(self.insertions.is_empty() && self.taken_messages.0.is_empty() && self.rebuilt.0.is_empty())
    }
}

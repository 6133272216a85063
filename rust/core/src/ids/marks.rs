//! A mark is one place in a request that holds an ID, or should.

use super::names::{Name, Names};

/// The way from a message to an ID: `list[block].within.key`, without the parts that are `None`.
pub struct Place {
    pub list: Option<&'static str>,
    pub within: Option<&'static str>,
    pub key: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Call,
    Result,
    /// Names the call that made this one.
    Caller,
    /// A Responses call item's own `id`.
    Item(ItemType),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ItemType {
    Function,
    Custom,
    Other,
}

/// A result answers only a call of its own kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Client,
    /// Anthropic's server tools, and programs on Responses.
    Server,
    Mcp,
}

pub const KINDS: usize = 3;

/// What stands where an ID belongs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Absent,
    Null,
    Text,
    /// A whole number, which is read as its digits.
    Digits,
    Other,
}

/// How a result found its call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    /// It has no call in this request, and needs none.
    Free,
    First,
    /// It follows one that left the call running.
    Later,
    Duplicate,
    Orphan,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Illegal,
    Duplicate,
}

#[derive(Clone, Copy)]
pub struct Mark {
    pub place: &'static Place,
    pub message: u32,
    pub block: u32,
    /// The last message of the model's turn. On Chat it is `message`.
    pub turn: u32,
    pub role: Role,
    pub kind: Kind,
    pub form: Form,
    /// It lies in a block of a user's message.
    pub by_user: bool,
    /// The provider runs the tool, so the client owes no result.
    pub hosted: bool,
    /// A hosted call that the model has spoken after, so that it can't be waiting to run.
    pub overdue: bool,
    /// A result, or a call's caller, that leaves the call it names open.
    pub running: bool,
    /// A result that may stand without a call.
    pub standalone: bool,
    pub old: Name,
    /// In a body: the value's bytes, or the start of its object if the value is absent or an item's `id`.
    pub span: (u32, u32),

    // What pairing decides.
    /// `None` keeps the value. An item's `id` that has a fault is dropped.
    pub new: Option<Name>,
    pub fault: Option<Fault>,
    /// An ID that toolwire made, or would have made, was in the way.
    pub collided: bool,
    pub answer: Answer,
    /// Of a result: its call's position among the marks.
    pub call: u32,
    /// Of a call: whether it has a result.
    pub answered: bool,
}

impl Mark {
    #[inline(always)]
    pub fn new(place: &'static Place, role: Role, kind: Kind, message: u32, block: u32) -> Self {
        Self {
            place,
            message,
            block,
            turn: message,
            role,
            kind,
            form: Form::Absent,
            by_user: false,
            hosted: kind != Kind::Client,
            overdue: false,
            running: false,
            standalone: false,
            old: 0,
            span: (0, 0),
            new: None,
            fault: None,
            collided: false,
            answer: Answer::Free,
            call: 0,
            answered: false,
        }
    }

    #[inline]
    pub fn changes(&self) -> bool {
        self.new.is_some() || self.fault.is_some()
    }

    pub fn lacks_result(&self) -> bool {
        self.role == Role::Call && !self.answered && (!self.hosted || self.overdue)
    }
}

/// A request's marks, in the order in which the rules take them.
pub struct Marks {
    pub list: Vec<Mark>,
    pub names: Names,
}

impl Default for Marks {
    fn default() -> Self {
        Self { list: Vec::with_capacity(16), names: Names::default() }
    }
}

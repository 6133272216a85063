//! A mark is one place in a request that holds an ID, or should.

use super::reader::Form;
use super::symbols::Symbol;

/// The way to a member: `history[message].parts[part].within.key`. An empty `key` means the message or part itself.
#[derive(Clone, Copy)]
pub struct Location {
    pub message: u32,
    pub part: Option<u32>,
    pub within: &'static [&'static str],
    pub key: &'static str,
}

impl Location {
    pub fn of_message(message: u32, key: &'static str) -> Self {
        Self { message, part: None, within: &[], key }
    }

    pub fn of_part(message: u32, part: u32, within: &'static [&'static str], key: &'static str) -> Self {
        Self { message, part: Some(part), within, key }
    }
}

/// The member that holds one kind of ID, such as `toolUse.toolUseId`, in whichever message or part.
pub struct IdMember {
    pub in_part: bool,
    pub within: &'static [&'static str],
    pub key: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IdRole {
    Call,
    Result,
    /// Symbols the call that made this one.
    Caller,
    /// A Responses call item's own `id`.
    Item(ItemType),
}

/// The kinds of Responses item whose `id` is optional.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ItemType {
    Function,
    Custom,
    OtherCall,
    Message,
    Reasoning,
}

/// A result answers only a call of its own kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallKind {
    Client,
    /// Anthropic's server tools, and programs on Responses.
    Server,
    Mcp,
}

pub const CALL_KINDS: usize = 3;

/// How a result found its call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    /// It has no call in this request, and needs none.
    NeedsNoCall,
    First,
    /// It follows one that left the call running.
    Later,
    Duplicate,
    Orphan,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IdFault {
    Illegal,
    Duplicate,
}

#[derive(Clone, Copy)]
pub struct Mark {
    pub member: &'static IdMember,
    pub message: u32,
    pub part: u32,
    pub role: IdRole,
    pub kind: CallKind,
    /// What stands where the ID belongs.
    pub form: Form,
    /// The provider runs the tool, so the client owes no result.
    pub hosted: bool,
    /// A result, or a call's caller, that leaves the call it names open.
    pub running: bool,
    /// A result that may stand without a call.
    pub standalone: bool,
    /// On Responses: an `async` call, or one whose other half may be behind an `item_reference`.
    pub may_be_alone: bool,
    /// On Gemini: it is paired by its tool's name, and its ID, if any, stays as it is.
    pub by_name: bool,
    /// The ID that it is paired by.
    pub old: Symbol,
    /// In a body: the value's bytes, or its object's if the value is absent or an item's `id`.
    pub span: (u32, u32),

    // What pairing decides.
    /// `None` keeps the value. An item's `id` that has a fault is dropped.
    pub new: Option<Symbol>,
    pub fault: Option<IdFault>,
    /// An ID that toolwire made, or would have made, was in the way.
    pub collided: bool,
    pub answer: Answer,
    /// Of a result: its call's position among the marks.
    pub call: u32,
    /// Of a call: whether the request must hold a result for it, and whether it does.
    pub needs_result: bool,
    pub answered: bool,
}

impl Mark {
    #[inline(always)]
    pub fn new(member: &'static IdMember, role: IdRole, kind: CallKind, message: u32, part: u32) -> Self {
        Self {
            member,
            message,
            part,
            role,
            kind,
            form: Form::Absent,
            hosted: kind != CallKind::Client,
            running: false,
            standalone: false,
            may_be_alone: false,
            by_name: false,
            old: 0,
            span: (0, 0),
            new: None,
            fault: None,
            collided: false,
            answer: Answer::NeedsNoCall,
            call: 0,
            needs_result: false,
            answered: false,
        }
    }

    pub fn location(&self) -> Location {
        let IdMember { in_part, within, key } = *self.member;
        Location { message: self.message, part: in_part.then_some(self.part), within, key }
    }

    /// On Gemini: whether the part spells its keys as `function_call` does.
    pub fn is_snake_case(&self) -> bool {
        matches!(self.member.within, ["function_call" | "function_response"])
    }

    #[inline]
    pub fn changes(&self) -> bool {
        self.new.is_some() || self.fault.is_some()
    }

    #[inline]
    pub fn lacks_result(&self) -> bool {
        self.needs_result && !self.answered
    }
}

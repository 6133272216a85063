//! What a stream is turned into.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextKind {
    Text,
    Reasoning,
    Refusal,
}

/// A `text` is a range of [`Events::text`], and a `call` a position in `Calls`.
pub enum Event {
    Text { kind: TextKind, choice: i64, text: Range<usize> },
    Settled { call: usize },
    Started { call: usize, name: Box<str> },
    Delta { call: usize, text: Range<usize> },
    Item(Box<Item>),
    Notice { call: Option<usize>, correction: Correction },
    Finish,
}

/// A text event that lies in the caller's chunk. Invalid UTF-8 stands for U+FFFD.
pub struct PlainText<'a> {
    pub kind: TextKind,
    pub choice: i64,
    pub text: &'a [u8],
}

pub struct Item {
    pub kind: String,
    pub json: Vec<u8>,
    pub needs_result: bool,
}

/// The events that have not been taken yet.
#[derive(Default)]
pub struct Events {
    pub list: Vec<Event>,
    /// Here and in an item, invalid UTF-8 stands for U+FFFD.
    pub text: Vec<u8>,
}

impl Events {
    #[inline]
    pub fn clear(&mut self) {
        crate::recycle(&mut self.list);
        crate::recycle(&mut self.text);
    }

    /// Adds a notice. `Finish` stays last, though a relay may still notice things after it.
    pub fn add_notice(&mut self, call: Option<usize>, correction: Correction) {
        let finish = self.list.pop_if(|last| matches!(last, Event::Finish));
        // A relay renames a call just after it has been given, and the notice belongs before it.
        let is_renamed_call = |event: &Event| matches!(event, Event::Settled { call: given } if call == Some(*given));
        let place = if correction == Correction::SharedId { self.list.iter().rposition(is_renamed_call) } else { None };
        self.list.insert(place.unwrap_or(self.list.len()), Event::Notice { call, correction });
        self.list.extend(finish);
    }
}

/// What a notice tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Correction {
    FinalDiffers,
    Snapshots,
    RepeatedArguments,
    DoubleEncoded,
    ControlCharacters,
    TrailingText,
    SharedIndex,
    StrayIndex,
    ChangedId,
    SplitName,
    NameTrimmed,
    DuplicateCall,
    SharedId,
    RepeatedMessage,
    IncompleteItem,
    CallInText,
    MissingFields,
}

impl Correction {
    /// The notice's code and message.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::FinalDiffers => ("final_differs", "its final arguments differ from the streamed ones, and won"),
            Self::Snapshots => ("snapshots", "a piece started its arguments again, and they were read from there"),
            Self::RepeatedArguments => ("repeated_arguments", "its arguments came twice or beside {}, and count once"),
            Self::DoubleEncoded => ("double_encoded", "its arguments came inside a JSON string, and were taken out"),
            Self::ControlCharacters => ("control_characters", "raw control characters in its strings were escaped"),
            Self::TrailingText => ("trailing_text", "stray text after its arguments was dropped"),
            Self::SharedIndex => ("shared_index", "it came without an index of its own, and was kept apart"),
            Self::StrayIndex => ("stray_index", "its pieces came at several indexes, and were joined"),
            Self::ChangedId => ("changed_id", "its ID changed while it streamed, and the first was kept"),
            Self::SplitName => ("split_name", "its name came in pieces, which were joined"),
            Self::NameTrimmed => ("name_trimmed", "white space or a model's token was cut from its name"),
            Self::DuplicateCall => ("duplicate_call", "it was sent again, and counts once"),
            Self::SharedId => ("shared_id", "its ID was taken, so it was relayed under a new one"),
            Self::RepeatedMessage => ("repeated_message", "a whole message repeated the deltas, and counts once"),
            Self::IncompleteItem => ("incomplete_item", "a built-in tool's call was cut off, and left out"),
            Self::CallInText => ("call_in_text", "the reply has no call, but its text holds a model's call markers"),
            Self::MissingFields => ("missing_fields", "events lacked IDs, indexes or a start that clients need"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Stop,
    ToolCalls,
    Length,
    ContentFilter,
    Error,
    Other,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stop => "stop",
            Self::ToolCalls => "tool_calls",
            Self::Length => "length",
            Self::ContentFilter => "content_filter",
            Self::Error => "error",
            Self::Other => "other",
        }
    }

    pub fn is_success(self) -> bool {
        matches!(self, Self::Stop | Self::ToolCalls)
    }

    /// Whether the reason itself tells a client that output is missing.
    pub fn admits_a_cut(self) -> bool {
        matches!(self, Self::Length | Self::ContentFilter)
    }
}

/// Where arguments came from, weakest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    #[default]
    Opening,
    Deltas,
    Terminal,
    ArgumentsDone,
    ItemDone,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Opening => "opening",
            Self::Deltas => "deltas",
            Self::Terminal => "terminal",
            Self::ArgumentsDone => "arguments_done",
            Self::ItemDone => "item_done",
        }
    }
}

/// Why a call must not be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Broken {
    CutOff,
    NotAnObject,
    InvalidUtf8,
    NoName,
    Ambiguous,
    TooDeep,
    TooLarge,
    Refused,
    Withdrawn,
}

impl Broken {
    pub fn name(self) -> &'static str {
        match self {
            Self::CutOff => "cut_off",
            Self::NotAnObject => "invalid_json",
            Self::InvalidUtf8 => "invalid_utf8",
            Self::NoName => "no_name",
            Self::Ambiguous => "ambiguous",
            Self::TooDeep => "too_deep",
            Self::TooLarge => "too_large",
            Self::Refused => "refused",
            Self::Withdrawn => "withdrawn",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    pub input: i64,
    pub output: i64,
    pub cached: i64,
    pub cache_write: i64,
    pub reasoning: i64,
}

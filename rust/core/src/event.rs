//! What a stream is turned into.

use std::ops::Range;

use crate::calls::Call;
use crate::json::{Document, write};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextKind {
    Text,
    Reasoning,
    Refusal,
}

/// A `text` is a range of [`Events::text`], and a `call` a position in `Reply::calls`.
pub enum Event {
    Text { kind: TextKind, choice: i64, text: Range<usize> },
    Settled { call: usize },
    Started { call: usize, name: Box<str> },
    Delta { call: usize, text: Range<usize> },
    Item(Box<Item>),
    Notice { call: Option<usize>, correction: Correction },
    Finish,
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Correction {
    FinalDiffers,
    Snapshots,
    RepeatedArguments,
    DoubleEncoded,
    ControlCharacters,
    DuplicateCall,
    SharedId,
    SharedIndex,
    StrayIndex,
    ChangedId,
    SplitName,
    Withdrawn,
    IncompleteItem,
}

impl Correction {
    /// Those that an open call can gather, in the order in which they are given.
    pub const GATHERED: [Self; 9] = [
        Self::FinalDiffers,
        Self::Snapshots,
        Self::RepeatedArguments,
        Self::DoubleEncoded,
        Self::ControlCharacters,
        Self::SharedIndex,
        Self::StrayIndex,
        Self::ChangedId,
        Self::SplitName,
    ];

    /// A notice's code and message.
    pub fn describe(self, call: Option<&Call>) -> (&'static str, String) {
        let (code, words) = self.words();
        match call {
            None => (code, words.into()),
            Some(Call { index, choice: 0, .. }) => (code, format!("call {index}: {words}")),
            Some(Call { index, choice, .. }) => (code, format!("call {index} of choice {choice}: {words}")),
        }
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::FinalDiffers => ("final_differs", "its final arguments differ from the streamed ones, and won"),
            Self::Snapshots => ("snapshots", "its last piece repeats all before it, and was taken alone"),
            Self::RepeatedArguments => ("repeated_arguments", "its arguments came twice or beside {}, and count once"),
            Self::DoubleEncoded => ("double_encoded", "its arguments came inside a JSON string, and were taken out"),
            Self::ControlCharacters => ("control_characters", "raw control characters in its strings were escaped"),
            Self::DuplicateCall => ("duplicate_call", "it was sent again, and counts once"),
            Self::SharedId => ("shared_id", "it has an earlier call's ID, and was relayed under a made-up one"),
            Self::SharedIndex => ("shared_index", "it came without an index of its own, and was kept apart"),
            Self::StrayIndex => ("stray_index", "its pieces came at several indexes, and were joined"),
            Self::ChangedId => ("changed_id", "its ID changed while it streamed, and the first was kept"),
            Self::SplitName => ("split_name", "its name came in pieces, which were joined"),
            Self::Withdrawn => ("withdrawn", "the provider took it back after it had settled, so it must not be run"),
            Self::IncompleteItem => ("incomplete_item", "a built-in tool's call was cut off, and left out"),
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Provider,
    Protocol,
    Truncated,
    Limit,
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    /// For a provider's fault, its error value as JSON.
    pub message: String,
}

/// A relay's own errors have this member, so that a reader behind it does not take a sent `{}` for a placeholder.
pub const SENT_CALLS_ARE_WHOLE: &str = "sent_calls_are_whole";

impl Fault {
    pub fn vouches_for_calls(&self) -> bool {
        let vouches = |error: Document| error.root().get(SENT_CALLS_ARE_WHOLE).is_true();
        self.kind == FaultKind::Provider && Document::parse(self.message.as_bytes(), 1).is_ok_and(vouches)
    }

    #[cold]
    pub fn protocol(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::Protocol, message: message.into() }
    }

    #[cold]
    pub fn truncated(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::Truncated, message: message.into() }
    }

    #[cold]
    pub fn provider(json: &[u8]) -> Self {
        Self { kind: FaultKind::Provider, message: String::from_utf8_lossy(json).into() }
    }

    /// A provider's fault that came as words, not as an error object.
    pub fn described(kind: Option<&str>, message: &str) -> Self {
        Self::provider(&write::new_object(|error| {
            error.string("message", message);
            if let Some(kind) = kind {
                error.string("type", kind).string("code", kind);
            }
        }))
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

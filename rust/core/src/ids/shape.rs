//! The shapes that a request can have.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Anthropic,
    Converse,
    Chat,
    Responses,
    Gemini,
    Interactions,
}

impl Shape {
    pub const ALL: [Self; 6] =
        [Self::Anthropic, Self::Converse, Self::Chat, Self::Responses, Self::Gemini, Self::Interactions];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|shape| shape.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Converse => "converse",
            Self::Chat => "chat",
            Self::Responses => "responses",
            Self::Gemini => "gemini",
            Self::Interactions => "interactions",
        }
    }

    /// Whether results are parts of a user's message. In the other shapes each result is a message.
    pub fn has_blocks(self) -> bool {
        matches!(self, Self::Anthropic | Self::Converse | Self::Gemini)
    }

    /// The request's key for its list of messages.
    pub fn history_key(self) -> &'static str {
        match self {
            Self::Anthropic | Self::Converse | Self::Chat => "messages",
            Self::Responses | Self::Interactions => "input",
            Self::Gemini => "contents",
        }
    }

    #[inline(always)]
    pub(super) fn is_history_key(self, key: &[u8]) -> bool {
        matches!(key, b"messages" | b"input" | b"contents") && key == self.history_key().as_bytes()
    }

    /// A message's key for its list of parts, among which the calls are.
    pub fn parts_key(self) -> &'static str {
        match self {
            Self::Chat => "tool_calls",
            Self::Gemini => "parts",
            _ => "content",
        }
    }
}

//! Why a stream can't be read to a good end.

use crate::json::{Document, write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Provider,
    Protocol,
    Truncated,
    Limit,
}

/// Boxed, so that a `Result<(), Fault>` fits in a register.
#[derive(Clone, Debug)]
pub struct Fault(Box<Details>);

#[derive(Clone, Debug)]
pub struct Details {
    pub kind: FaultKind,
    /// For a provider's fault, its error value as JSON.
    pub message: String,
}

impl std::ops::Deref for Fault {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

/// A relay's own errors have this member, so that a reader behind it does not take a sent `{}` for a placeholder.
pub const SENT_CALLS_ARE_WHOLE: &str = "sent_calls_are_whole";

impl Fault {
    #[cold]
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into() }))
    }

    pub fn protocol(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Protocol, message)
    }

    pub fn truncated(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Truncated, message)
    }

    pub fn provider(json: &[u8]) -> Self {
        Self::new(FaultKind::Provider, String::from_utf8_lossy(json))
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

    pub fn says_sent_calls_are_whole(&self) -> bool {
        let says_so = |error: Document| error.root().get(SENT_CALLS_ARE_WHOLE).is_true();
        self.kind == FaultKind::Provider && Document::parse(self.message.as_bytes(), 1).is_ok_and(says_so)
    }

    /// The cause as a sentence.
    pub fn words(&self) -> String {
        if self.kind != FaultKind::Provider {
            return self.message.clone();
        }
        let words = Document::parse(self.message.as_bytes(), usize::MAX).ok().and_then(|document| {
            let [message, detail] = document.root().pick(["message", "detail"]);
            let words = [document.root(), message, detail].into_iter().find(|value| !value.body().is_empty())?;
            Some(words.text().into_owned())
        });
        words.unwrap_or_else(|| "the provider reported an error with no message".into())
    }
}

//! One unit of a stream, in any framing.

use std::borrow::Cow;
use std::ops::Range;

use crate::json::Value;

/// The payload that ends a Chat stream, and many others.
pub const DONE: &[u8] = b"[DONE]";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Content {
    /// Blank lines, comments, and fields that carry no payload.
    #[default]
    Nothing,
    /// Like `Nothing`, with lines that are not SSE at all.
    Stray,
    Bom,
    Data,
    /// An `error:` field, or a binary exception.
    Error,
    /// JSON with no framing around it.
    Bare,
}

#[derive(Default)]
pub struct Frame<'a> {
    pub raw: &'a [u8],
    pub content: Content,
    pub event: &'a [u8],
    pub payload: Cow<'a, [u8]>,
    /// Where in `raw` the payload starts, if it lies there in one piece.
    pub payload_start: Option<usize>,
    /// A standard parser would read the same frame from `raw`.
    pub standard: bool,
    /// It is a message of a binary event stream.
    pub binary: bool,
    /// It has no line but `data: ` lines.
    pub only_data: bool,
    /// Where in `raw` the value of its `id` line lies.
    pub id: Range<usize>,
    /// The input ended inside it.
    pub cut: bool,
}

impl<'a> Frame<'a> {
    /// A payload that did not come as a frame of its own.
    pub fn unframed(event: &'a [u8], payload: &'a [u8], content: Content) -> Self {
        Self { content, event, payload: Cow::Borrowed(payload), ..Self::default() }
    }

    pub fn is_error(&self) -> bool {
        self.content == Content::Error || self.event == b"error"
    }
}

/// A frame whose payload is JSON.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    pub frame: &'a Frame<'a>,
    pub root: Value<'a>,
}

/// A copy of what it takes to write a frame later.
pub struct OwnedFrame {
    raw: Vec<u8>,
    event: Vec<u8>,
    payload: Vec<u8>,
    payload_start: Option<usize>,
}

impl OwnedFrame {
    pub fn of(frame: &Frame) -> Self {
        let Frame { raw, event, payload, payload_start, .. } = frame;
        Self { raw: raw.to_vec(), event: event.to_vec(), payload: payload.to_vec(), payload_start: *payload_start }
    }

    pub fn size(&self) -> usize {
        size_of::<Self>() + self.raw.len() + self.event.len() + self.payload.len()
    }

    pub fn borrow(&self) -> Frame<'_> {
        let frame = Frame::unframed(&self.event, &self.payload, Content::Data);
        Frame { raw: &self.raw, payload_start: self.payload_start, ..frame }
    }
}

//! Writes frames: as they came, edited, or new.

use std::cell::Cell;

use crate::json::write::{self, Edits};
use crate::json::{Document, Value, string};
use crate::sse::blocks::{Block, Content};
use crate::stream::Payload;

thread_local! {
    /// One buffer for each thread, so that an idle relay holds none and a busy one allocates none.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}
const MOST_SPARE_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Output {
    pub bytes: Vec<u8>,
    sent_an_id: bool,
}

/// A line end in JSON can only be spacing, and in an event's name it must not end the line.
fn put_on_one_line(bytes: &mut [u8]) {
    if memchr::memchr2(b'\n', b'\r', bytes).is_some() {
        bytes.iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
    }
}

impl Output {
    #[inline]
    pub fn prepare(&mut self, expected_bytes: usize) {
        if self.bytes.is_empty() {
            self.bytes = SPARE.take();
        }
        self.bytes.reserve(expected_bytes.min(MOST_SPARE_BYTES / 2));
    }

    #[inline]
    pub fn clear(&mut self) {
        let mut bytes = std::mem::take(&mut self.bytes);
        if bytes.capacity() <= MOST_SPARE_BYTES {
            bytes.clear();
            SPARE.set(bytes);
        }
    }

    fn line(&mut self, field: &[u8], fill: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.extend_from_slice(field);
        let start = self.bytes.len();
        fill(&mut self.bytes);
        put_on_one_line(&mut self.bytes[start..]);
    }

    /// A new frame. An empty `event` is left out.
    pub fn frame(&mut self, event: &[u8], data: impl FnOnce(&mut Vec<u8>)) {
        if !event.is_empty() {
            self.line(b"event: ", |out| out.extend_from_slice(string::lossy(event).as_bytes()));
            self.bytes.push(b'\n');
        }
        self.line(b"data: ", data);
        self.bytes.extend_from_slice(b"\n\n");
    }

    pub fn object(&mut self, event: &str, fill: impl FnOnce(&mut write::Members)) {
        self.frame(event.as_bytes(), |out| write::object(out, fill));
    }

    /// A block with these edits to its payload. If it is not `sound` it is framed anew, under `event`.
    pub fn pass(&mut self, block: &Block, sound: bool, event: &[u8], edits: Edits) {
        self.sent_an_id |= block.has_id;
        match block.payload_start {
            _ if sound && edits.is_empty() => self.bytes.extend_from_slice(block.raw),
            Some(start) if sound => {
                self.line(&block.raw[..start], |out| write::splice(&block.payload, edits, out));
                self.bytes.extend_from_slice(&block.raw[start + block.payload.len()..]);
            }
            _ => self.frame(event, |out| write::splice(&block.payload, edits, out)),
        }
    }

    /// A comment that keeps idle time-outs from firing. After an `id`, OpenAI's SDK takes any blank line for a frame.
    #[inline]
    pub fn heartbeat(&mut self) {
        self.bytes.extend_from_slice(if self.sent_an_id { b":\n" } else { b":\n\n" });
    }
}

/// What a held frame costs in memory however short it is.
const SMALLEST_HELD: usize = 128;

/// A frame that waits for a call.
pub struct Held {
    /// The block's bytes if they can go out as they are, and otherwise its payload alone.
    bytes: Vec<u8>,
    payload: Option<std::ops::Range<usize>>,
    event: Vec<u8>,
    only_data: bool,
    has_id: bool,
}

impl Held {
    pub fn of(block: &Block) -> Self {
        let payload = block.payload_start.filter(|_| block.standard).map(|start| start..start + block.payload.len());
        let bytes = if payload.is_some() { block.raw } else { &block.payload };
        Self {
            bytes: bytes.into(),
            payload,
            event: block.event.into(),
            only_data: block.only_data,
            has_id: block.has_id,
        }
    }

    pub fn size(&self) -> usize {
        self.bytes.len().max(SMALLEST_HELD)
    }

    pub fn read(&self, reader: impl FnOnce(Payload)) {
        let block = Block {
            raw: &self.bytes,
            content: Content::Data,
            event: &self.event,
            payload: self.payload.clone().map_or(&self.bytes[..], |range| &self.bytes[range]).into(),
            payload_start: self.payload.as_ref().map(|range| range.start),
            standard: self.payload.is_some(),
            only_data: self.only_data,
            has_id: self.has_id,
            cut: false,
        };
        read_again(&block.payload, |root| reader(Payload { block: &block, root }));
    }
}

/// Reads JSON that has been checked, or that we wrote.
pub fn read_again<T: Default>(json: &[u8], reader: impl FnOnce(Value) -> T) -> T {
    Document::parse(json, usize::MAX).map(|document| reader(document.root())).unwrap_or_default()
}

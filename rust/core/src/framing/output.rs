//! Writes frames: as they came, edited, or new.

use std::cell::Cell;

use super::eventstream;
use super::frame::Frame;
use crate::json::string;
use crate::json::write::{self, Edits, Members};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Framing {
    /// Server-sent events. When read, bare JSON too.
    #[default]
    Text,
    /// AWS's event stream, with each payload as it is.
    Binary,
    /// AWS's event stream, with each payload in base64 inside a `chunk`.
    BinaryChunks,
}

thread_local! {
    /// One buffer for each thread, so that an idle relay holds none and a busy one allocates none.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}
const MOST_SPARE_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Output {
    pub bytes: Vec<u8>,
    pub framing: Framing,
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

    #[inline]
    pub fn raw(&mut self, frame: &[u8]) {
        self.bytes.extend_from_slice(frame);
    }

    fn line(&mut self, field: &[u8], fill: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.extend_from_slice(field);
        let start = self.bytes.len();
        fill(&mut self.bytes);
        put_on_one_line(&mut self.bytes[start..]);
    }

    /// A new frame. An empty `event` is left out.
    pub fn frame(&mut self, event: &[u8], payload: impl FnOnce(&mut Vec<u8>)) {
        match self.framing {
            Framing::Text => {
                if !event.is_empty() {
                    self.line(b"event: ", |out| out.extend_from_slice(string::lossy(event).as_bytes()));
                    self.bytes.push(b'\n');
                }
                self.line(b"data: ", payload);
                self.bytes.extend_from_slice(b"\n\n");
            }
            Framing::Binary => eventstream::write(&mut self.bytes, "event", event, payload),
            Framing::BinaryChunks => {
                let mut inner = Vec::new();
                payload(&mut inner);
                eventstream::write(&mut self.bytes, "event", b"chunk", |out| eventstream::wrap_chunk(&inner, out));
            }
        }
    }

    pub fn object(&mut self, event: &str, fill: impl FnOnce(&mut Members)) {
        self.frame(event.as_bytes(), |out| write::object(out, fill));
    }

    pub fn exception(&mut self, name: &str, fill: impl FnOnce(&mut Members)) {
        eventstream::write(&mut self.bytes, "exception", name.as_bytes(), |out| write::object(out, fill));
    }

    /// A frame with these edits to its payload. With a `new_event` it is framed anew, under that name.
    #[inline]
    pub fn pass(&mut self, frame: &Frame, new_event: Option<&[u8]>, edits: Edits) {
        match (new_event, frame.payload_start) {
            (None, _) if edits.is_empty() => self.raw(frame.raw),
            (None, Some(start)) => {
                self.line(&frame.raw[..start], |out| write::splice(&frame.payload, edits, out));
                self.raw(&frame.raw[start + frame.payload.len()..]);
            }
            _ => self.frame(new_event.unwrap_or(frame.event), |out| write::splice(&frame.payload, edits, out)),
        }
    }
}

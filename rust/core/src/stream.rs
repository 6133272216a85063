//! The way from bytes to a reply: blocks, payloads, a wire's decoder. An assembler and a relay both sit on this.

use std::borrow::Cow;

use crate::event::{Fault, FaultKind};
use crate::json::{Document, Error, ErrorKind, Kind, Value, scan, string};
use crate::limits::Limits;
use crate::reply::{Ending, Options, Reply, Touch};
use crate::shortcut::{LONGEST_PATTERN, Repeat, Shortcut, Target};
use crate::sse::blocks::{Block, Content, Scanner, TooLong};
use crate::wires::{Decoder, Read, Wire};

pub const DONE: &[u8] = b"[DONE]";

/// A block whose payload is JSON.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    pub block: &'a Block<'a>,
    pub root: Value<'a>,
}

/// Sees each block after the reply has. The reply may have finished with it, or before it.
pub trait Tap {
    fn wants_more(&self, reply: &Reply) -> bool {
        !reply.finished
    }
    /// A block with no payload.
    fn filler(&mut self, _block: &Block, _reply: &mut Reply) {}
    /// Returns whether `repeat` may stand in for this with the frames that repeat it.
    fn payload(&mut self, _payload: Payload, _reply: &mut Reply) -> bool {
        true
    }
    fn repeat(&mut self, _repeat: &Repeat) {}
    /// Nothing more can be read.
    fn stop(&mut self) {}
    /// The reply has finished with `[DONE]`, or with no block that could be passed on.
    fn end(&mut self, _done: Option<&Block>, _reply: &mut Reply) {}
}

impl Tap for () {}

pub struct Stream {
    pub reply: Reply,
    decoder: Decoder,
    scanner: Scanner,
    /// The start of a block that the last chunk left unfinished.
    tail: Vec<u8>,
    shortcut: Shortcut,
    saw_payload: bool,
    saw_stray: bool,
}

impl Stream {
    pub fn new(wire: Wire, options: Options, limits: Limits) -> Self {
        let (scanner, tail, shortcut) = Default::default();
        let reply = Reply::new(wire, options, limits);
        Self { reply, decoder: Decoder::new(wire), scanner, tail, shortcut, saw_payload: false, saw_stray: false }
    }

    #[inline]
    pub fn feed(&mut self, mut chunk: &[u8], tap: &mut impl Tap) {
        while !self.tail.is_empty() && !chunk.is_empty() {
            // Any cut is right, but the nearest blank line lets the rest of the chunk be read in place.
            let head;
            (head, chunk) = chunk.split_at(through_blank_line(chunk));
            self.tail.extend_from_slice(head);
            self.read_tail(false, tap);
        }
        let unread = self.read_blocks(chunk, false, tap);
        if !unread.is_empty() {
            self.tail.extend_from_slice(unread);
        }
    }

    fn read_tail(&mut self, at_end: bool, tap: &mut impl Tap) {
        let mut tail = std::mem::take(&mut self.tail);
        match self.read_blocks(&tail, at_end, tap).len() {
            0 => crate::recycle(&mut tail),
            unread => drop(tail.drain(..tail.len() - unread)),
        }
        self.tail = tail;
    }

    pub fn feed_payload(&mut self, payload: &[u8], tap: &mut impl Tap) {
        let limits = self.reply.budget.limits;
        if self.reply.finished {
        } else if payload.len() > limits.frame_bytes {
            self.finish(Ending::Fault(limits.frame_fault()), tap);
        } else if let Some(repeat) = self.shortcut.fit(payload, false, limits.depth).filter(|fit| fit.raw == payload) {
            self.read_repeat(&repeat, tap);
        } else if self.read_block(&unframed(payload, Content::Bare), tap) {
            self.shortcut.learn(payload, 0, false);
        }
    }

    pub fn close(&mut self, tap: &mut impl Tap) {
        self.read_tail(true, tap);
        if self.saw_stray && !self.saw_payload {
            self.finish(Ending::Fault(Fault::protocol("the input is neither server-sent events nor JSON")), tap);
        }
        self.finish(Ending::EndOfInput, tap);
    }

    pub fn finish(&mut self, ending: Ending, tap: &mut impl Tap) {
        if !self.reply.finished {
            self.shortcut.forget();
            self.reply.finish(ending);
            tap.end(None, &mut self.reply);
        }
    }

    /// Returns the bytes that do not make a block yet.
    #[inline]
    fn read_blocks<'a>(&mut self, mut bytes: &'a [u8], at_end: bool, tap: &mut impl Tap) -> &'a [u8] {
        let limits = self.reply.budget.limits;
        while !bytes.is_empty() && tap.wants_more(&self.reply) {
            let searched = self.scanner.searched();
            // A long frame in small chunks would be tried over and over.
            if searched < LONGEST_PATTERN
                && let Some(repeat) = self.shortcut.fit(bytes, true, limits.depth)
                && repeat.raw.len() <= limits.frame_bytes
            {
                if searched > 0 {
                    self.scanner.restart();
                }
                bytes = &bytes[repeat.raw.len()..];
                self.read_repeat(&repeat, tap);
                continue;
            }
            match self.read_next_block(bytes, at_end, tap) {
                Some(length) => bytes = &bytes[length..],
                None => return bytes,
            }
        }
        &[]
    }

    /// Returns the length of the block, if there was one.
    #[inline(never)]
    fn read_next_block(&mut self, bytes: &[u8], at_end: bool, tap: &mut impl Tap) -> Option<usize> {
        match self.scanner.next(bytes, at_end, self.reply.budget.limits.frame_bytes) {
            Ok(block) => {
                let block = block?;
                if self.read_block(&block, tap)
                    && let Some(offset) = block.payload_start.filter(|_| block.standard)
                {
                    self.shortcut.learn(block.raw, offset, true);
                }
                Some(block.raw.len())
            }
            Err(TooLong) => {
                self.finish(Ending::Fault(self.reply.budget.limits.frame_fault()), tap);
                tap.stop();
                Some(bytes.len())
            }
        }
    }

    #[inline(always)]
    fn read_repeat(&mut self, repeat: &Repeat, tap: &mut impl Tap) {
        if !repeat.usage.is_empty() {
            repeat.raw[repeat.usage.clone()].clone_into(&mut self.reply.usage);
        }
        let added = match repeat.target {
            Target::Text { kind, choice, slot } => self.reply.add_text(kind, choice, repeat.piece, slot),
            Target::Call(call) => self.reply.add_piece(call, repeat.piece),
            Target::ServerInput(block) => self.decoder.add_server_input(block, repeat.piece, &mut self.reply),
            Target::Nowhere => Ok(()),
        };
        match added {
            Ok(()) => tap.repeat(repeat),
            Err(fault) => self.finish(Ending::Fault(fault), tap),
        }
    }

    /// Returns whether the block may become the shortcut's pattern.
    #[inline]
    fn read_block(&mut self, block: &Block, tap: &mut impl Tap) -> bool {
        if matches!(block.content, Content::Nothing | Content::Stray | Content::Bom) {
            self.saw_stray |= block.content == Content::Stray && !(block.cut && is_cut_field(block.raw));
            tap.filler(block, &mut self.reply);
            return false;
        }
        self.saw_payload = true;
        self.shortcut.forget();
        let is_error = block.content == Content::Error || block.event == b"error";
        match Document::parse(&block.payload, self.reply.budget.limits.depth) {
            Ok(document) if document.root().is_object() || !is_error => {
                return self.read_value(Payload { block, root: document.root() }, tap);
            }
            Err(error) if !is_error || block.cut && error.kind == ErrorKind::End => {
                self.read_non_json(block, error, tap)
            }
            _ => {
                let message = string::lossy(scan::trim(&block.payload));
                self.finish(Ending::Fault(Fault::described(None, &message)), tap);
            }
        }
        false
    }

    fn read_non_json(&mut self, block: &Block, error: Error, tap: &mut impl Tap) {
        let text = scan::trim(&block.payload);
        if text == DONE {
            self.reply.finish(Ending::Terminal);
            return tap.end(Some(block), &mut self.reply);
        }
        let fault = match error.kind {
            _ if text.is_empty() || block.cut && (error.kind == ErrorKind::End || DONE.starts_with(text)) => return,
            ErrorKind::Depth => self.reply.budget.limits.depth_fault(),
            _ => Fault::protocol(format!("a payload is not JSON at its byte {}", error.offset)),
        };
        self.finish(Ending::Fault(fault), tap);
    }

    #[inline]
    fn read_value(&mut self, payload: Payload, tap: &mut impl Tap) -> bool {
        match payload.root.kind() {
            Kind::Null => return false,
            // Gemini without SSE sends its chunks as one array.
            Kind::Array => {
                let chunks = payload.root.items().filter(|item| item.is_object());
                return self.read_all(chunks.map(Value::raw), Content::Bare, tap);
            }
            _ => self.reply.touch = Touch::Nothing,
        }
        if !self.reply.finished {
            let read = self.decoder.read(payload, &mut self.reply, &mut self.shortcut.vouched);
            match read {
                Ok(Read::Done) => {}
                Ok(Read::Terminal) => self.reply.finish(Ending::Terminal),
                Ok(Read::Unfolded(payloads)) => {
                    return self.read_all(payloads.iter().map(|json| &json[..]), Content::Data, tap);
                }
                Err(fault) if fault.kind == FaultKind::Provider => self.reply.finish(Ending::Fault(fault)),
                Err(fault) => {
                    self.finish(Ending::Fault(fault), tap);
                    return false;
                }
            }
        }
        tap.payload(payload, &mut self.reply) && !self.reply.finished
    }

    #[cold]
    fn read_all<'a>(&mut self, payloads: impl Iterator<Item = &'a [u8]>, content: Content, tap: &mut impl Tap) -> bool {
        for payload in payloads {
            if tap.wants_more(&self.reply) {
                self.read_block(&unframed(payload, content), tap);
            }
        }
        false
    }
}

fn unframed(payload: &[u8], content: Content) -> Block<'_> {
    Block { content, payload: Cow::Borrowed(payload), ..Block::default() }
}

/// Whether `raw` ends in the first letters of a field's name.
fn is_cut_field(raw: &[u8]) -> bool {
    let line = raw.rsplit(|byte| matches!(byte, b'\n' | b'\r')).next().unwrap_or_default();
    let starts = |name: &&str| name.as_bytes().starts_with(line);
    !line.is_empty() && ["data", "event", "error", "id", "retry", "\u{FEFF}"].iter().any(starts)
}

fn through_blank_line(chunk: &[u8]) -> usize {
    let blank_after = |feed: usize| match chunk[feed + 1..] {
        [b'\n', ..] => Some(feed + 2),
        [b'\r', b'\n', ..] => Some(feed + 3),
        _ => None,
    };
    memchr::memchr_iter(b'\n', chunk).find_map(blank_after).unwrap_or(chunk.len())
}

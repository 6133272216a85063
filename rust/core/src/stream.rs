//! The driver: from bytes to frames, through a wire's decoder, to the reply. An assembler and a relay both sit on this.

use crate::fast_path::{FastPath, LONGEST_TEMPLATE, Repeat};
use crate::fault::{Fault, FaultKind};
use crate::framing::sse::{self, Scanner, TooLong};
use crate::framing::{Content, DONE, Frame, Framing, Payload, eventstream};
use crate::json::{Document, Error, ErrorKind, Kind, Value, scan, string};
use crate::limits::Limits;
use crate::model::{Op, PlainText, Summary, Target};
use crate::reply::{Ending, Options, Reply};
use crate::wires::{Decoder, Read, Sink, Wire};

/// Sees each frame after the reply has. The reply may have finished with it, or before it.
pub trait Observer {
    fn wants_more(&self, reply: &Reply) -> bool {
        !reply.finished
    }
    /// The first bytes have shown that the stream is binary.
    fn set_framing(&mut self, _framing: Framing) {}
    /// A frame that means nothing: a comment, a blank line, a ping that is not JSON.
    fn filler(&mut self, _frame: &Frame, _reply: &Reply) {}
    /// Returns whether `repeat` may stand in for this with the frames that repeat it.
    fn payload(&mut self, _payload: Payload, _summary: &Summary, _reply: &mut Reply) -> bool {
        true
    }
    fn repeat(&mut self, _raw: &[u8], _repeat: &Repeat, _reply: &mut Reply) {}
    /// The reply has finished with `[DONE]`, or with no frame that could be passed on.
    fn end(&mut self, _done: Option<&Frame>, _reply: &mut Reply) {}
    /// The input has ended.
    fn stop(&mut self, _reply: &mut Reply) {}
    /// No more of the input can be read.
    fn give_up(&mut self, _reply: &mut Reply) {}
}

impl Observer for () {}

pub struct Stream {
    pub wire: Wire,
    pub reply: Reply,
    decoder: Box<dyn Decoder>,
    /// `None` until the first bytes have shown it.
    framing: Option<Framing>,
    scanner: Scanner,
    /// The start of a frame that the last chunk left unfinished.
    tail: Vec<u8>,
    fast_path: FastPath,
    saw_payload: bool,
    saw_stray: bool,
}

impl Stream {
    #[inline]
    pub fn new(wire: Wire, options: Options, limits: Limits) -> Self {
        Self {
            wire,
            reply: Reply::new(options, limits),
            decoder: (wire.spec().new_decoder)(),
            framing: wire.spec().binary.is_none().then_some(Framing::Text),
            scanner: Scanner::default(),
            tail: Vec::new(),
            fast_path: FastPath::default(),
            saw_payload: false,
            saw_stray: false,
        }
    }

    pub fn disable_fast_path(&mut self) {
        self.fast_path.disabled = true;
    }

    #[inline]
    pub fn feed(&mut self, mut chunk: &[u8], observer: &mut impl Observer) {
        if self.framing.is_none() && !self.find_framing(chunk, observer) {
            return self.tail.extend_from_slice(chunk);
        }
        while !self.tail.is_empty() && !chunk.is_empty() {
            // Any cut is right, but one at the frame's end lets the rest of the chunk be read in place.
            let length = match self.framing {
                Some(Framing::Text) => sse::through_blank_line(chunk),
                _ => eventstream::missing_bytes(&self.tail).min(chunk.len()),
            };
            self.tail.extend_from_slice(&chunk[..length]);
            chunk = &chunk[length..];
            self.read_tail(false, observer);
        }
        let unread = self.read_frames(chunk, false, observer);
        if !unread.is_empty() {
            self.tail.extend_from_slice(unread);
        }
    }

    /// Returns whether enough bytes have come to tell.
    fn find_framing(&mut self, chunk: &[u8], observer: &mut impl Observer) -> bool {
        if self.tail.len() + chunk.len() < eventstream::TELLING_BYTES {
            return false;
        }
        let is_binary = eventstream::starts_binary(self.tail.iter().chain(chunk));
        let binary = self.wire.spec().binary.filter(|_| is_binary);
        binary.into_iter().for_each(|framing| observer.set_framing(framing));
        self.framing = binary.or(Some(Framing::Text));
        true
    }

    fn read_tail(&mut self, at_end: bool, observer: &mut impl Observer) {
        let mut tail = std::mem::take(&mut self.tail);
        match self.read_frames(&tail, at_end, observer).len() {
            0 => crate::recycle(&mut tail),
            unread => drop(tail.drain(..tail.len() - unread)),
        }
        self.tail = tail;
    }

    pub fn feed_payload(&mut self, payload: &[u8], observer: &mut impl Observer) {
        let limits = self.reply.budget.limits;
        if payload.len() > limits.frame_bytes {
            self.finish(Ending::Fault(limits.frame_fault()), observer);
        } else if !self.reply.finished {
            self.read_by_payload(&Frame::unframed(b"", payload, Content::Bare), observer);
        }
    }

    pub fn close(&mut self, observer: &mut impl Observer) {
        if self.framing.is_none() {
            // Too few bytes came to tell for sure.
            self.find_framing(&[b' '; eventstream::TELLING_BYTES], observer);
        }
        self.read_tail(true, observer);
        if self.saw_stray && !self.saw_payload {
            self.finish(Ending::Fault(Fault::protocol("the input is neither server-sent events nor JSON")), observer);
        }
        self.finish(Ending::EndOfInput, observer);
        observer.stop(&mut self.reply);
    }

    pub fn finish(&mut self, ending: Ending, observer: &mut impl Observer) {
        if !self.reply.finished {
            self.fast_path.forget();
            self.reply.finish(ending);
            observer.end(None, &mut self.reply);
        }
    }

    /// Ends with a fault after which frames can no longer be told apart.
    fn give_up(&mut self, fault: Fault, observer: &mut impl Observer) {
        self.finish(Ending::Fault(fault), observer);
        observer.give_up(&mut self.reply);
    }

    /// Returns the bytes that do not make a frame yet.
    #[inline]
    fn read_frames<'a>(&mut self, mut bytes: &'a [u8], at_end: bool, observer: &mut impl Observer) -> &'a [u8] {
        while !bytes.is_empty() && observer.wants_more(&self.reply) {
            let length = match self.framing {
                Some(Framing::Text) => {
                    self.repeat_text_frame(bytes, observer).or_else(|| self.read_text_frame(bytes, at_end, observer))
                }
                _ => self.read_binary_frame(bytes, at_end, observer),
            };
            match length {
                Some(length) => bytes = &bytes[length..],
                None => return bytes,
            }
        }
        &[]
    }

    /// Returns the length of the frame at the start of `bytes`, if it fits the template. So do the next two for any.
    #[inline(always)]
    fn repeat_text_frame(&mut self, bytes: &[u8], observer: &mut impl Observer) -> Option<usize> {
        let (limits, searched) = (&self.reply.budget.limits, self.scanner.searched());
        // A long frame in small chunks would be tried over and over.
        if searched >= LONGEST_TEMPLATE {
            return None;
        }
        let repeat = self.fast_path.fit_frame(bytes, limits.depth).filter(|it| it.length <= limits.frame_bytes)?;
        if searched > 0 {
            self.scanner.restart();
        }
        self.replay(&bytes[..repeat.length], &repeat, observer);
        Some(repeat.length)
    }

    /// Reads a chunk that is one more frame of text, if it is that, with no observer. Text that needs no decoding is
    /// returned where it lies, and is not among the events.
    #[inline(always)]
    pub fn repeat_text_alone<'a>(&mut self, chunk: &'a [u8]) -> Option<(Repeat<'a>, Option<PlainText<'a>>)> {
        let Some(Target::Text { kind, choice, .. }) = self.fast_path.target() else { return None };
        let limits = &self.reply.budget.limits;
        if !self.tail.is_empty() || chunk.len() > LONGEST_TEMPLATE.min(limits.frame_bytes) || self.reply.turn.is_some()
        {
            return None;
        }
        let repeat = self.fast_path.fit_frame(chunk, limits.depth).filter(|repeat| repeat.length == chunk.len())?;
        if !repeat.usage.is_empty() {
            _ = self.reply.apply(Op::Usage(repeat.usage));
        }
        let text = self.reply.follow_text(kind, choice, repeat.piece);
        Some((repeat, text))
    }

    #[inline(never)]
    fn read_text_frame(&mut self, bytes: &[u8], at_end: bool, observer: &mut impl Observer) -> Option<usize> {
        match self.scanner.next(bytes, at_end, self.reply.budget.limits.frame_bytes) {
            Ok(frame) => {
                let frame = frame?;
                if self.read_frame(&frame, observer) {
                    self.fast_path.learn_frame(&frame);
                }
                Some(frame.raw.len())
            }
            Err(TooLong) => {
                self.give_up(self.reply.budget.limits.frame_fault(), observer);
                Some(bytes.len())
            }
        }
    }

    #[inline(never)]
    fn read_binary_frame(&mut self, bytes: &[u8], at_end: bool, observer: &mut impl Observer) -> Option<usize> {
        let frame = match eventstream::next(bytes, &self.reply.budget.limits) {
            Ok(None) if !at_end => return None,
            Ok(None) => Err(Fault::truncated("the stream ended in the middle of a binary message")),
            Ok(Some(frame)) if self.framing == Some(Framing::BinaryChunks) => eventstream::open_chunk(frame),
            Ok(Some(frame)) => Ok(frame),
            Err(fault) => Err(fault),
        };
        match frame {
            Ok(frame) => {
                self.read_by_payload(&frame, observer);
                Some(frame.raw.len())
            }
            Err(fault) => {
                self.give_up(fault, observer);
                Some(bytes.len())
            }
        }
    }

    /// Reads a frame whose payload alone can repeat another's.
    #[inline(always)]
    fn read_by_payload(&mut self, frame: &Frame, observer: &mut impl Observer) {
        if let Some(repeat) = self.fast_path.fit_payload(frame, self.reply.budget.limits.depth) {
            self.replay(frame.raw, &repeat, observer);
        } else if self.read_frame(frame, observer) {
            self.fast_path.learn_payload(frame);
        }
    }

    #[inline(always)]
    fn replay(&mut self, raw: &[u8], repeat: &Repeat, observer: &mut impl Observer) {
        if !repeat.usage.is_empty() {
            _ = self.reply.apply(Op::Usage(repeat.usage));
        }
        match self.reply.apply(Op::Delta(repeat.target, repeat.piece)) {
            Ok(()) => {
                observer.repeat(raw, repeat, &mut self.reply);
                if self.reply.finished {
                    self.fast_path.forget();
                }
            }
            Err(fault) => self.finish(Ending::Fault(fault), observer),
        }
    }

    /// Returns whether the frame may become the fast path's template.
    #[inline]
    fn read_frame(&mut self, frame: &Frame, observer: &mut impl Observer) -> bool {
        if matches!(frame.content, Content::Nothing | Content::Stray | Content::Bom) {
            self.saw_stray |= frame.content == Content::Stray && !(frame.cut && sse::ends_in_cut_field(frame.raw));
            observer.filler(frame, &self.reply);
            return false;
        }
        self.saw_payload = true;
        self.fast_path.forget();
        match Document::parse(&frame.payload, self.reply.budget.limits.depth) {
            Ok(document) if document.root().is_object() => {
                return self.read_object(Payload { frame, root: document.root() }, observer);
            }
            Ok(document) if !frame.is_error() => self.read_other_value(frame, document.root(), observer),
            Err(error) if !frame.is_error() || frame.cut && error.kind == ErrorKind::End => {
                self.read_non_json(frame, error, observer);
            }
            _ => {
                let message = string::lossy(scan::trim(&frame.payload));
                self.finish(Ending::Fault(Fault::described(None, &message)), observer);
            }
        }
        false
    }

    fn read_non_json(&mut self, frame: &Frame, error: Error, observer: &mut impl Observer) {
        let text = scan::trim(&frame.payload);
        if text == DONE {
            self.reply.finish(Ending::Terminal);
            return observer.end(Some(frame), &mut self.reply);
        }
        let fault = match error.kind {
            _ if frame.event == b"ping" => return observer.filler(frame, &self.reply),
            _ if text.is_empty() || frame.cut && (error.kind == ErrorKind::End || DONE.starts_with(text)) => return,
            ErrorKind::Depth => self.reply.budget.limits.depth_fault(),
            _ => Fault::protocol(format!("a payload is not JSON at its byte {}", error.offset)),
        };
        self.finish(Ending::Fault(fault), observer);
    }

    fn read_other_value(&mut self, frame: &Frame, value: Value, observer: &mut impl Observer) {
        if value.kind() == Kind::Array {
            // Gemini without SSE sends its chunks as one array.
            let chunks = value.items().filter(|item| item.is_object());
            self.read_all(chunks.map(|chunk| Frame::unframed(b"", chunk.raw(), Content::Bare)), observer);
        } else if frame.event == b"ping" {
            observer.filler(frame, &self.reply);
        }
    }

    #[inline]
    fn read_object(&mut self, payload: Payload, observer: &mut impl Observer) -> bool {
        let mut summary = Summary::default();
        if !self.reply.finished {
            let sink = &mut Sink::new(&mut self.reply, &mut summary, &mut self.fast_path.variables);
            match self.decoder.read(payload, sink) {
                Ok(Read::Done) => {}
                Ok(Read::Terminal) => self.reply.finish(Ending::Terminal),
                Ok(Read::Unfolded(frames)) => {
                    self.read_all(
                        frames.iter().map(|(event, json)| Frame::unframed(event, json, Content::Data)),
                        observer,
                    );
                    return false;
                }
                Err(fault) if fault.kind == FaultKind::Provider => self.reply.finish(Ending::Fault(fault)),
                Err(fault) => {
                    self.finish(Ending::Fault(fault), observer);
                    return false;
                }
            }
        }
        observer.payload(payload, &summary, &mut self.reply) && !self.reply.finished
    }

    #[cold]
    fn read_all<'a>(&mut self, frames: impl Iterator<Item = Frame<'a>>, observer: &mut impl Observer) {
        for frame in frames {
            if observer.wants_more(&self.reply) {
                self.read_frame(&frame, observer);
            }
        }
    }
}

//! Cuts what servers really send into frames: standard ones, those that lack their blank line, and bare JSON.
//!
//! Every byte lands in exactly one frame, and where a frame ends depends only on the bytes, never on the chunks.

use std::borrow::Cow;
use std::ops::Range;

use super::frame::{Content, Frame};
use super::lines::{BOM, line_end, split_field};
use crate::json::{Nesting, scan, string};

pub struct TooLong;

/// What is known of the unfinished frame. Positions count from its start.
#[derive(Default)]
struct Progress {
    line_start: usize,
    searched: usize,
    after_crlf: bool,
    content: Content,
    other_lines: bool,
    id: Range<usize>,
    event: Range<usize>,
    /// An `event` line after the payload, and its value. It may turn out to start the next frame.
    late_event: Option<(usize, Range<usize>)>,
    payload: Range<usize>,
    /// The payload once it has a second data line.
    joined: Option<Vec<u8>>,
    nesting: Nesting,
}

#[derive(Default)]
pub struct Scanner {
    progress: Progress,
}

impl Scanner {
    /// How much of the unfinished frame has been read.
    #[inline]
    pub fn searched(&self) -> usize {
        self.progress.searched
    }

    /// Forgets the unfinished frame, which the caller has dealt with.
    pub fn restart(&mut self) {
        self.progress = Progress::default();
    }

    /// The frame at the start of `bytes`. If there is none yet, call again with the same bytes and more.
    #[inline]
    pub fn next<'a>(&mut self, bytes: &'a [u8], at_end: bool, limit: usize) -> Result<Option<Frame<'a>>, TooLong> {
        if self.progress.searched == 0
            && let Some(frame) = usual_frame(bytes).filter(|frame| frame.raw.len() <= limit)
        {
            return Ok(Some(frame));
        }
        self.next_of_any_form(bytes, at_end, limit)
    }

    #[inline(never)]
    fn next_of_any_form<'a>(
        &mut self,
        bytes: &'a [u8],
        at_end: bool,
        limit: usize,
    ) -> Result<Option<Frame<'a>>, TooLong> {
        // Captures that were joined have a BOM before any frame, and it must not hide that frame's first field.
        if bytes.starts_with(BOM) {
            return Ok(Some(Frame { raw: BOM, content: Content::Bom, ..Frame::default() }));
        }
        if bytes.len() < BOM.len() && BOM.starts_with(bytes) && !at_end {
            return Ok(None);
        }
        let frame = &mut self.progress;
        loop {
            let start = frame.line_start;
            let found = line_end(bytes, frame.searched);
            let end = found.unwrap_or(bytes.len());
            if end > limit {
                return Err(TooLong);
            }
            // A blank line waits for the LF after its CR only in a stream that has shown that it sends one.
            let may_be_crlf = scan::byte(bytes, end) == b'\r' && (end > start || frame.after_crlf);
            if !at_end && (found.is_none() || may_be_crlf && end + 1 == bytes.len()) {
                frame.searched = end;
                return Ok(None);
            }
            frame.after_crlf = may_be_crlf && scan::byte(bytes, end + 1) == b'\n';
            let after = bytes.len().min(end + 1 + usize::from(frame.after_crlf));
            (frame.line_start, frame.searched) = (after, after);
            if found.is_some() && end == start && frame.content != Content::Bare {
                if let Some((_, event)) = frame.late_event.take() {
                    frame.event = event;
                }
                return Ok(Some(frame.finish(&bytes[..after], true, false)));
            }
            if let Some(frame_end) = frame.read_line(bytes, start..end, after) {
                return Ok(Some(frame.finish(&bytes[..frame_end], false, found.is_none() && frame_end == after)));
            }
            if found.is_none() {
                return Ok(Some(frame.finish(bytes, false, true)));
            }
        }
    }
}

/// The frame at the start of `bytes`, if it is all there and is one `data` line after at most one `event` line.
#[inline(always)]
fn usual_frame(bytes: &[u8]) -> Option<Frame<'_>> {
    let (mut event, mut at) = (&[][..], 0);
    if bytes.starts_with(b"event: ") {
        let end = string::find_special(bytes, b"event: ".len());
        event = &bytes[b"event: ".len()..end];
        at = end + [&b"\n"[..], b"\r\n"].iter().find(|ending| bytes[end..].starts_with(ending))?.len();
    }
    let rest = bytes[at..].strip_prefix(b"data: ")?;
    let (payload, after) = rest.split_at(memchr::memchr2(b'\n', b'\r', rest)?);
    let blank = [&b"\n\n"[..], b"\r\n\r\n"].into_iter().find(|blank| after.starts_with(blank))?;
    let start = at + b"data: ".len();
    Some(Frame {
        raw: &bytes[..start + payload.len() + blank.len()],
        payload_start: Some(start),
        standard: true,
        only_data: at == 0,
        ..Frame::unframed(event, payload, Content::Data)
    })
}

impl Progress {
    fn has_payload(&self) -> bool {
        matches!(self.content, Content::Data | Content::Error)
    }

    /// Returns the end of the frame, if this line shows where that is.
    #[inline]
    fn read_line(&mut self, bytes: &[u8], range: Range<usize>, after: usize) -> Option<usize> {
        let line = &bytes[range.clone()];
        let (name, value_start) = if self.content == Content::Bare { (line, 0) } else { split_field(line) };
        let value = range.start + value_start..range.end;
        let content = match name {
            _ if self.content == Content::Bare => Content::Bare,
            b"data" => Content::Data,
            b"error" => Content::Error,
            b"" if range.start == 0 => return Some(after),
            b"event" if !self.has_payload() => {
                self.event = value.clone();
                Content::Nothing
            }
            b"event" => {
                self.late_event = Some((self.late_event.take().map_or(range.start, |late| late.0), value.clone()));
                Content::Nothing
            }
            b"" | b"id" | b"retry" => Content::Nothing,
            _ if matches!(scan::trim(line), [b'{' | b'[', ..]) => Content::Bare,
            _ if self.has_payload() || scan::trim(line).is_empty() => Content::Nothing,
            _ => {
                self.content = Content::Stray;
                Content::Nothing
            }
        };
        let opens_another = content != Content::Nothing && self.has_payload() && self.ends_before(content, bytes);
        if opens_another {
            return Some(self.late_event.take().map_or(range.start, |late| late.0));
        }
        self.other_lines |= content != Content::Data || value_start != b"data: ".len();
        if name == b"id" && content != Content::Bare {
            self.id = value.clone();
        }
        match content {
            Content::Nothing => {}
            Content::Bare => {
                self.payload = if self.content == Content::Bare { self.payload.start..range.end } else { range };
                self.content = Content::Bare;
                self.nesting.scan(line);
                return (!self.nesting.takes_another_line()).then_some(after);
            }
            _ if !self.has_payload() => (self.content, self.payload) = (content, value),
            _ => {
                // An `event` line between two data lines is this frame's, and so can't start the next.
                if let Some((_, event)) = self.late_event.take() {
                    self.event = event;
                }
                let joined = self.joined.get_or_insert_with(|| bytes[self.payload.clone()].to_vec());
                joined.push(b'\n');
                joined.extend_from_slice(&bytes[value.clone()]);
                self.nesting.scan(&bytes[value]);
            }
        }
        None
    }

    /// Whether a line with this content starts a new frame, the blank line being missing.
    #[cold]
    fn ends_before(&mut self, content: Content, bytes: &[u8]) -> bool {
        let first_line = &bytes[self.payload.clone()];
        if self.joined.is_none() {
            self.nesting.scan(first_line);
        }
        content != self.content
            || self.nesting.is_closed()
            || self.joined.is_none() && scan::trim(first_line) == b"null"
    }

    #[inline]
    fn finish<'a>(&mut self, raw: &'a [u8], standard: bool, cut: bool) -> Frame<'a> {
        let Self { content, other_lines, id, event, payload, joined, .. } = std::mem::take(self);
        Frame {
            raw,
            content,
            event: raw.get(event).unwrap_or_default(),
            payload_start: joined.is_none().then_some(payload.start),
            payload: joined.map_or(Cow::Borrowed(raw.get(payload).unwrap_or_default()), Cow::Owned),
            standard: standard && content == Content::Data,
            binary: false,
            only_data: !other_lines,
            id,
            cut,
        }
    }
}

/// Whether `raw` ends in the first letters of a field's name.
pub fn ends_in_cut_field(raw: &[u8]) -> bool {
    let line = raw.rsplit(|byte| matches!(byte, b'\n' | b'\r')).next().unwrap_or_default();
    let starts = |name: &&str| name.as_bytes().starts_with(line);
    !line.is_empty() && ["data", "event", "error", "id", "retry", "\u{FEFF}"].iter().any(starts)
}

/// The length of `chunk` up to the end of its first blank line, or all of it.
pub fn through_blank_line(chunk: &[u8]) -> usize {
    let blank_after = |feed: usize| match chunk[feed + 1..] {
        [b'\n', ..] => Some(feed + 2),
        [b'\r', b'\n', ..] => Some(feed + 3),
        _ => None,
    };
    memchr::memchr_iter(b'\n', chunk).find_map(blank_after).unwrap_or(chunk.len())
}

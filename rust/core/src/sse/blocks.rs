//! Cuts what servers really send into blocks: frames, frames that lack their blank line, and bare JSON.
//!
//! Every byte lands in exactly one block, and where a block ends depends only on the bytes, never on the chunks.

use std::borrow::Cow;
use std::ops::Range;

use super::{BOM, line_end, split_field};
use crate::json::{Nesting, scan};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Content {
    /// Blank lines, comments, and fields that carry no payload.
    #[default]
    Nothing,
    /// Like `Nothing`, with lines that are not SSE at all.
    Stray,
    Bom,
    Data,
    /// An `error:` field.
    Error,
    /// JSON with no field name before it.
    Bare,
}

#[derive(Default)]
pub struct Block<'a> {
    pub raw: &'a [u8],
    pub content: Content,
    pub event: &'a [u8],
    pub payload: Cow<'a, [u8]>,
    /// Where in `raw` the payload starts, if it lies there in one piece.
    pub payload_start: Option<usize>,
    /// A standard parser would read the same frame from `raw`.
    pub standard: bool,
    /// It has no line but `data: ` lines.
    pub only_data: bool,
    pub has_id: bool,
    /// The input ended inside it.
    pub cut: bool,
}

pub struct TooLong;

/// What is known of the unfinished block. Positions count from its start.
#[derive(Default)]
struct Progress {
    line_start: usize,
    searched: usize,
    after_crlf: bool,
    content: Content,
    other_lines: bool,
    has_id: bool,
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
    /// How much of the unfinished block has been read.
    #[inline]
    pub fn searched(&self) -> usize {
        self.progress.searched
    }

    /// Forgets the unfinished block, which the caller has dealt with.
    pub fn restart(&mut self) {
        self.progress = Progress::default();
    }

    /// The block at the start of `bytes`. If there is none yet, call again with the same bytes and more.
    #[inline]
    pub fn next<'a>(&mut self, bytes: &'a [u8], at_end: bool, limit: usize) -> Result<Option<Block<'a>>, TooLong> {
        // Captures that were joined have a BOM before any block, and it must not hide that block's first field.
        if bytes.starts_with(BOM) {
            return Ok(Some(Block { raw: BOM, content: Content::Bom, ..Block::default() }));
        }
        if bytes.len() < BOM.len() && BOM.starts_with(bytes) && !at_end {
            return Ok(None);
        }
        let block = &mut self.progress;
        loop {
            let start = block.line_start;
            let found = line_end(bytes, block.searched);
            let end = found.unwrap_or(bytes.len());
            if end > limit {
                return Err(TooLong);
            }
            // A blank line waits for the LF after its CR only in a stream that has shown that it sends one.
            let may_be_crlf = scan::byte(bytes, end) == b'\r' && (end > start || block.after_crlf);
            if !at_end && (found.is_none() || may_be_crlf && end + 1 == bytes.len()) {
                block.searched = end;
                return Ok(None);
            }
            block.after_crlf = may_be_crlf && scan::byte(bytes, end + 1) == b'\n';
            let after = bytes.len().min(end + 1 + usize::from(block.after_crlf));
            (block.line_start, block.searched) = (after, after);
            if found.is_some() && end == start && block.content != Content::Bare {
                if let Some((_, event)) = block.late_event.take() {
                    block.event = event;
                }
                return Ok(Some(block.finish(&bytes[..after], true, false)));
            }
            if let Some(block_end) = block.read_line(bytes, start..end, after) {
                return Ok(Some(block.finish(&bytes[..block_end], false, found.is_none() && block_end == after)));
            }
            if found.is_none() {
                return Ok(Some(block.finish(bytes, false, true)));
            }
        }
    }
}

impl Progress {
    fn has_payload(&self) -> bool {
        matches!(self.content, Content::Data | Content::Error)
    }

    /// Returns the end of the block, if this line shows where that is.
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
        self.has_id |= name == b"id" && content != Content::Bare;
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
                let joined = self.joined.get_or_insert_with(|| bytes[self.payload.clone()].to_vec());
                joined.push(b'\n');
                joined.extend_from_slice(&bytes[value.clone()]);
                self.nesting.scan(&bytes[value]);
            }
        }
        None
    }

    /// Whether a line with this content starts a new block, the blank line being missing.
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
    fn finish<'a>(&mut self, raw: &'a [u8], standard: bool, cut: bool) -> Block<'a> {
        let Self { content, other_lines, has_id, event, payload, joined, .. } = std::mem::take(self);
        Block {
            raw,
            content,
            event: raw.get(event).unwrap_or_default(),
            payload_start: joined.is_none().then_some(payload.start),
            payload: joined.map_or(Cow::Borrowed(raw.get(payload).unwrap_or_default()), Cow::Owned),
            standard: standard && content == Content::Data,
            only_data: !other_lines,
            has_id,
            cut,
        }
    }
}

//! One call's arguments: what has arrived, which source wins, and whether that can be run.

use super::{Broken, recovery};
use crate::event::Correction;
use crate::json::fingerprint::same;
use crate::json::{ErrorKind, Nesting, Value, scan, string};

/// Where arguments came from, weakest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    #[default]
    Opening,
    Deltas,
    Terminal,
    ArgumentsDone,
    ItemDone,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Opening => "opening",
            Self::Deltas => "deltas",
            Self::Terminal => "terminal",
            Self::ArgumentsDone => "arguments_done",
            Self::ItemDone => "item_done",
        }
    }
}

/// A piece of arguments, still spelled as in its frame.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub spelling: &'a [u8],
    pub escaped: bool,
}

impl<'a> Piece<'a> {
    /// A string stands for its text, and any other value for itself: some servers send arguments as an object.
    #[inline]
    pub fn of(value: Value<'a>) -> Self {
        let spelling = if value.is_string() || value.is_null() { value.body() } else { value.raw() };
        Self { spelling, escaped: value.has_escapes() }
    }

    pub fn is_empty(self) -> bool {
        self.spelling.is_empty()
    }

    /// Appends the piece as WTF-8, and returns whether it was valid UTF-8.
    #[inline]
    pub fn decode_into(self, out: &mut Vec<u8>) -> bool {
        let mut write = |bytes| if self.escaped { string::unescape(bytes, out) } else { out.extend_from_slice(bytes) };
        let valid = string::is_utf8(self.spelling);
        let mended = (!valid).then(|| String::from_utf8_lossy(self.spelling));
        write(mended.as_ref().map_or(self.spelling, |mended| mended.as_bytes()));
        valid
    }

    pub fn decode(self) -> Vec<u8> {
        let mut out = Vec::new();
        self.decode_into(&mut out);
        out
    }
}

pub fn opens_object(text: &[u8]) -> bool {
    scan::byte(text, scan::skip_space(text, 0)) == b'{'
}

pub fn is_empty_object(text: &[u8]) -> bool {
    matches!(scan::trim(text), [b'{', inside @ .., b'}'] if scan::trim(inside).is_empty())
}

/// Checks that `text` is one JSON object.
pub fn check_object(text: &[u8], max_depth: usize) -> Result<(), Broken> {
    match scan::skip_value(text, 0, max_depth).and_then(|end| scan::expect_end(text, end)) {
        Ok(()) if opens_object(text) => Ok(()),
        Err(error) if error.kind == ErrorKind::End => Err(Broken::CutOff),
        Err(error) if error.kind == ErrorKind::Depth => Err(Broken::TooDeep),
        _ => Err(Broken::NotAnObject),
    }
}

#[derive(Default)]
pub struct Arguments {
    /// Free text, not JSON.
    pub custom: bool,
    /// The opening value and the deltas after it; or the best final value alone. WTF-8.
    buffer: Vec<u8>,
    opening_end: usize,
    /// The opening value is blank or `{}`.
    placeholder: bool,
    last_piece_start: usize,
    pieces: usize,
    /// Some piece did not start with the one before it.
    incremental: bool,
    invalid_utf8: bool,
    /// Deltas went missing or came from another call, so only a final value can be trusted.
    spoiled: bool,
    /// They were long and could not settle when their call closed. To try at each later close would take quadratic time.
    pub wait_for_the_end: bool,
    pub source: Source,
    nesting: Nesting,
    scanned: usize,
}

impl Arguments {
    pub fn len(&self) -> usize {
        self.buffer.len()
    }

    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty()
    }

    pub fn has_final(&self) -> bool {
        self.source > Source::Deltas
    }

    /// Whether a delta or a final value has come.
    pub fn has_begun(&self) -> bool {
        self.pieces > 0 || self.has_final()
    }

    pub fn last_piece(&self) -> &[u8] {
        &self.buffer[self.last_piece_start..]
    }

    pub fn spoil(&mut self) {
        self.spoiled = !self.has_final();
    }

    pub fn is_spoiled(&self) -> bool {
        self.spoiled
    }

    pub fn counts_as_blank(&self, text: &[u8]) -> bool {
        if self.custom { text.is_empty() } else { matches!(scan::trim(text), b"" | b"null") }
    }

    pub fn is_blank(&self) -> bool {
        let (opening, rest) = self.buffer.split_at(self.opening_end);
        self.counts_as_blank(opening) && self.counts_as_blank(rest)
    }

    /// Whether the brackets have closed. Each byte is looked at once, however often this is asked.
    pub fn is_whole(&mut self) -> bool {
        if self.custom {
            return !self.buffer.is_empty();
        }
        self.nesting.scan(&self.buffer[self.scanned..]);
        self.scanned = self.buffer.len();
        self.nesting.is_closed()
    }

    /// What a preview shows: the streamed text without a placeholder that it opened with.
    pub fn streamed(&self) -> &[u8] {
        &self.buffer[if self.placeholder { self.opening_end } else { 0 }..]
    }

    pub fn open_with(&mut self, piece: Piece) {
        if self.has_final() || self.opening_end > 0 || piece.is_empty() {
            return;
        }
        let deltas = std::mem::take(&mut self.buffer);
        self.invalid_utf8 |= !piece.decode_into(&mut self.buffer);
        self.opening_end = self.buffer.len();
        self.placeholder = self.counts_as_blank(&self.buffer) || is_empty_object(&self.buffer);
        self.last_piece_start += self.opening_end;
        self.buffer.extend(deltas);
    }

    #[inline]
    pub fn add(&mut self, piece: Piece) {
        if self.has_final() {
            return;
        }
        let start = self.buffer.len();
        if self.buffer.capacity() - start < piece.spelling.len() {
            // Growing by half, not by double, keeps a long call near its own size.
            self.buffer.reserve_exact(piece.spelling.len().max(start / 2).max(64));
        }
        self.invalid_utf8 |= !piece.decode_into(&mut self.buffer);
        if !self.incremental {
            let before = string::whole_characters(&self.buffer[self.last_piece_start..start]);
            self.incremental = !self.buffer[start..].starts_with(before);
        }
        self.last_piece_start = start;
        self.pieces += 1;
    }

    /// Takes a final value if it is the best yet, and returns whether it corrects what was streamed.
    pub fn finalize(&mut self, source: Source, piece: Piece, max_depth: usize) -> bool {
        if source < self.source {
            return false;
        }
        let mut buffer = Vec::new();
        let invalid_utf8 = !piece.decode_into(&mut buffer);
        if self.counts_as_blank(&buffer) {
            return false;
        }
        let before = self.current(max_depth);
        let streamed = self.has_begun() && !self.counts_as_blank(before);
        let corrects = streamed && !if self.custom { before == buffer } else { same(before, &buffer, max_depth) };
        *self = Self { custom: self.custom, buffer, invalid_utf8, source, ..Self::default() };
        corrects
    }

    /// The source that wins so far, and its part of the buffer.
    fn winner(&self, max_depth: usize) -> (Source, std::ops::Range<usize>) {
        let (opening, deltas) = self.buffer.split_at(self.opening_end);
        let all = 0..self.buffer.len();
        if self.has_final() {
            return (self.source, all);
        }
        if self.counts_as_blank(deltas) {
            return (Source::Opening, 0..self.opening_end);
        }
        // An opening value that the deltas go on from is their first piece, even if the two stop short of an object.
        let continued = !self.counts_as_blank(opening)
            && match if self.custom { Err(Broken::CutOff) } else { check_object(&self.buffer, max_depth) } {
                Ok(()) => true,
                Err(problem) => problem == Broken::CutOff && !deltas.starts_with(opening),
            };
        (Source::Deltas, if continued { all } else { self.opening_end..all.end })
    }

    pub fn current(&self, max_depth: usize) -> &[u8] {
        &self.buffer[self.winner(max_depth).1]
    }

    /// The arguments of a settled call.
    pub fn settled(&self) -> &[u8] {
        &self.buffer
    }

    /// Whether the arguments could be run as they stand, with no clean end to vouch for them.
    pub fn check(&self, max_depth: usize) -> Result<(), Broken> {
        let text = self.current(max_depth);
        if self.spoiled {
            Err(Broken::Ambiguous)
        } else if self.invalid_utf8 || !string::is_utf8(text) {
            Err(Broken::InvalidUtf8)
        } else if self.custom {
            Ok(())
        } else if self.counts_as_blank(text) || is_empty_object(text) && !self.has_final() {
            Err(Broken::CutOff)
        } else {
            check_object(text, max_depth)
        }
    }

    /// Keeps the winner alone.
    pub fn settle(&mut self, max_depth: usize) {
        let (source, range) = self.winner(max_depth);
        self.buffer.truncate(range.end);
        self.buffer.drain(..range.start);
        self.last_piece_start = self.last_piece_start.saturating_sub(range.start);
        (self.source, self.opening_end) = (source, 0);
    }

    /// After `settle`, at a clean end: tries the readings that may stand in for arguments that `check` refused.
    pub fn recover(&mut self, problem: Broken, max_depth: usize) -> Result<Option<Correction>, Broken> {
        if problem == Broken::Ambiguous || self.invalid_utf8 {
            return Err(problem);
        }
        let text = self.settled();
        let (mended, correction) = if is_empty_object(text) {
            return Ok(None);
        } else if self.counts_as_blank(text) {
            (b"{}".to_vec(), None)
        } else {
            let reading = recovery::read(text, self.last_piece_start, !self.incremental, max_depth);
            // Half a surrogate pair is harmless only in an earlier snapshot.
            let harmless = |(_, by): &(_, Correction)| problem != Broken::InvalidUtf8 || *by == Correction::Snapshots;
            let (mended, correction) = reading.filter(harmless).ok_or(problem)?;
            (mended, Some(correction))
        };
        self.buffer = mended;
        Ok(correction)
    }

    /// Makes a broken call's arguments printable.
    pub fn replace_surrogates(&mut self) {
        string::replace_surrogates(&mut self.buffer);
        if !string::is_utf8(&self.buffer) {
            self.buffer = string::lossy(&self.buffer).into_owned().into_bytes();
        }
    }
}

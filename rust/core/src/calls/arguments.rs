//! One call's arguments: what has arrived, which source wins, and whether that can be run.

use super::object::{check_object, is_empty_object, opens_object};
use super::recovery;
use crate::json::fingerprint::same;
use crate::json::{Nesting, scan, string};
use crate::model::{Broken, Correction, Piece, Source};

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
    has_deltas: bool,
    /// The start of the latest piece that began the arguments again.
    restart: Option<usize>,
    invalid_utf8: bool,
    /// Deltas went missing or came from another call, so only a final value can be trusted.
    spoiled: bool,
    /// They were long and not whole when their call closed. To check at each later close would take quadratic time.
    pub wait_for_the_end: bool,
    /// The call may be no more than a repeated header, so blank arguments do not make it a call.
    pub(super) required: bool,
    pub source: Source,
}

/// Follows the brackets of one call's arguments. Each byte is looked at once, however often it is asked.
#[derive(Default)]
pub struct Brackets {
    nesting: Nesting,
    scanned: usize,
}

impl Brackets {
    pub fn have_closed(&mut self, arguments: &Arguments) -> bool {
        if arguments.custom || arguments.has_final() {
            return !arguments.is_empty();
        }
        let text = arguments.streamed();
        self.nesting.scan(text.get(self.scanned..).unwrap_or_default());
        self.scanned = text.len();
        self.nesting.is_closed()
    }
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

    /// Whether deltas have come, and no final value has replaced them.
    pub fn has_deltas(&self) -> bool {
        self.has_deltas
    }

    /// Whether the deltas are `{}`.
    pub(super) fn are_explicitly_empty(&self) -> bool {
        !self.custom && self.has_deltas && is_empty_object(&self.buffer[self.opening_end..])
    }

    pub fn has_invalid_utf8(&self) -> bool {
        self.invalid_utf8
    }

    pub fn last_piece(&self) -> &[u8] {
        &self.buffer[self.last_piece_start..]
    }

    pub(super) fn spoil(&mut self) {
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

    /// The text so far, without a placeholder that it opened with.
    pub fn streamed(&self) -> &[u8] {
        &self.buffer[if self.placeholder { self.opening_end } else { 0 }..]
    }

    pub(super) fn open_with(&mut self, piece: Piece) {
        if self.has_final() || self.opening_end > 0 || piece.is_empty() {
            return;
        }
        let deltas = std::mem::take(&mut self.buffer);
        self.invalid_utf8 |= !piece.decode_into(&mut self.buffer);
        self.opening_end = self.buffer.len();
        self.placeholder = self.counts_as_blank(&self.buffer) || is_empty_object(&self.buffer);
        self.last_piece_start += self.opening_end;
        self.restart = self.restart.map(|restart| restart + self.opening_end);
        self.buffer.extend(deltas);
    }

    #[inline(always)]
    pub(super) fn add(&mut self, piece: Piece) {
        if self.has_final() {
            return;
        }
        let start = self.buffer.len();
        if self.buffer.capacity() - start < piece.spelling.len() {
            // Growing by half, not by double, keeps a long call near its own size.
            self.buffer.reserve_exact(piece.spelling.len().max(start / 2).max(64));
        }
        self.invalid_utf8 |= !piece.decode_into(&mut self.buffer);
        let (before, new) = self.buffer.split_at(start);
        if opens_object(new) && recovery::starts_again(&before[self.restart.unwrap_or(self.opening_end)..], new) {
            self.restart = Some(start);
        }
        self.last_piece_start = start;
        self.has_deltas = true;
    }

    /// Takes a final value if it is the best yet, and returns whether it corrects what was streamed.
    pub(super) fn finalize(&mut self, source: Source, piece: Piece, max_depth: usize) -> bool {
        if source < self.source {
            return false;
        }
        let mut buffer = Vec::new();
        let invalid_utf8 = !piece.decode_into(&mut buffer);
        if self.counts_as_blank(&buffer) {
            return false;
        }
        let before = self.current(max_depth);
        let streamed = (self.has_deltas || self.has_final()) && !self.counts_as_blank(before);
        let differs = || if self.custom { before != buffer } else { !same(before, &buffer, max_depth) };
        let corrects = streamed && differs();
        *self = Self { custom: self.custom, required: self.required, buffer, invalid_utf8, source, ..Self::default() };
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
        let continues_opening = || {
            let joined = if self.custom { Err(Broken::CutOff) } else { check_object(&self.buffer, max_depth) };
            joined.is_ok() || joined == Err(Broken::CutOff) && !deltas.starts_with(opening)
        };
        let continued = !self.counts_as_blank(opening) && continues_opening();
        (Source::Deltas, if continued { all } else { self.opening_end..all.end })
    }

    pub fn current(&self, max_depth: usize) -> &[u8] {
        &self.buffer[self.winner(max_depth).1]
    }

    /// The arguments of a settled call.
    pub fn settled(&self) -> &[u8] {
        &self.buffer
    }

    /// Whether the arguments could be run as they stand, with nothing to show that they have ended.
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
    pub(super) fn settle(&mut self, max_depth: usize) {
        let (source, range) = self.winner(max_depth);
        self.buffer.truncate(range.end);
        self.buffer.drain(..range.start);
        self.last_piece_start = self.last_piece_start.saturating_sub(range.start).min(self.buffer.len());
        self.restart = self.restart.and_then(|restart| restart.checked_sub(range.start));
        (self.source, self.opening_end) = (source, 0);
    }

    /// After `settle`, for a call that has ended: tries the readings that may stand in for arguments that `check` refused.
    pub(super) fn recover(&mut self, problem: Broken, max_depth: usize) -> Result<Option<Correction>, Broken> {
        if problem == Broken::Ambiguous || self.invalid_utf8 {
            return Err(problem);
        }
        let text = self.settled();
        let (mended, correction) = if is_empty_object(text) {
            return Ok(None);
        } else if self.counts_as_blank(text) {
            (b"{}".to_vec(), None)
        } else {
            let reading = recovery::read(text, self.last_piece_start, self.restart, max_depth);
            // Half a surrogate pair is harmless only in an earlier snapshot.
            let harmless = |(_, by): &(_, Correction)| problem != Broken::InvalidUtf8 || *by == Correction::Snapshots;
            let (mended, correction) = reading.filter(harmless).ok_or(problem)?;
            (mended, Some(correction))
        };
        self.buffer = mended;
        Ok(correction)
    }

    /// Makes a broken call's arguments printable.
    pub(super) fn replace_surrogates(&mut self) {
        string::replace_surrogates(&mut self.buffer);
        if !string::is_utf8(&self.buffer) {
            self.buffer = string::lossy(&self.buffer).into_owned().into_bytes();
        }
    }
}

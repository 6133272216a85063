//! Reads a run of deltas without parsing them.
//!
//! Nearly every frame is the one before it with another piece of text. When a decoder vouches that a frame did nothing
//! but add a piece, we keep it as a pattern with holes. A frame that has the same bytes around valid values in the
//! holes has the same meaning. Anything else takes the long way, so the result never depends on this module, and the
//! twin does without it.

use std::ops::Range;

use smallvec::SmallVec;

use crate::calls::Piece;
use crate::event::TextKind;
use crate::json::{Kind, Value, scan, string};
use crate::reply::has_figures;
use crate::turn::TextSlot;

/// Larger frames are not kept, so that an idle stream stays small.
pub const LONGEST_PATTERN: usize = 1024;
/// No hole lies deeper in its frame than this.
const DEEPEST_HOLE: usize = 8;

/// Where a piece goes.
#[derive(Clone, Copy)]
pub enum Target {
    Text {
        kind: TextKind,
        choice: i64,
        slot: Option<TextSlot>,
    },
    Call(usize),
    /// The input of the provider-run tool in this Anthropic block.
    ServerInput(i64),
    Nowhere,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Hole {
    /// The body of a string that is not empty, and its closing quote.
    Piece,
    /// Any value on one line.
    Ignored,
    Number,
    Sequence,
    Spaces,
    UsageStart,
    UsageEnd,
}

/// A decoder's word that the frame it has just read would mean the same with other values in these places.
#[derive(Default)]
pub struct Vouched {
    target: Option<Target>,
    holes: SmallVec<[(Range<u32>, Hole); 8]>,
}

impl Vouched {
    fn hole(&mut self, range: Range<usize>, hole: Hole) -> &mut Self {
        if self.target.is_some() {
            self.holes.push((range.start as u32..range.end as u32, hole));
        }
        self
    }

    #[inline]
    pub fn forget(&mut self) {
        self.target = None;
    }

    pub fn piece(&mut self, piece: Value, target: Target) -> &mut Self {
        self.holes.clear();
        self.target = (!piece.body().is_empty()).then_some(target);
        self.hole(piece.range().start + 1..piece.range().end, Hole::Piece)
    }

    pub fn ignoring(&mut self, values: impl IntoIterator<Item = Range<usize>>) -> &mut Self {
        for range in values.into_iter().filter(|range| !range.is_empty()) {
            self.hole(range, Hole::Ignored);
        }
        self
    }

    pub fn sequence(&mut self, number: Value) -> &mut Self {
        if number.int().is_some() { self.hole(number.range(), Hole::Sequence) } else { self }
    }

    /// Spaces may stand before the closing brace of `object`.
    pub fn padding(&mut self, object: Value) -> &mut Self {
        let brace = object.range().end - 1;
        let spaces = object.raw().iter().rev().skip(1).take_while(|&&byte| byte == b' ').count();
        self.hole(brace - spaces..brace, Hole::Spaces)
    }

    pub fn usage(&mut self, usage: Value) -> &mut Self {
        if has_figures(usage) {
            let Range { start, end } = usage.range();
            self.hole(start..start, Hole::UsageStart).hole(end..end, Hole::UsageEnd);
            for number in usage.descendants().filter(|value| value.kind() == Kind::Number) {
                self.hole(number.range(), Hole::Number);
            }
        }
        self
    }
}

/// A frame that fitted the pattern. The ranges are empty for what it lacks.
pub struct Repeat<'a> {
    pub raw: &'a [u8],
    pub target: Target,
    pub piece: Piece<'a>,
    pub sequence: Range<usize>,
    pub usage: Range<usize>,
}

#[derive(Default)]
pub struct Shortcut {
    pub vouched: Vouched,
    /// The vouched frame, or nothing if there is no pattern.
    pattern: Vec<u8>,
    /// The pattern is a whole block, not a payload alone.
    framed: bool,
}

impl Shortcut {
    #[inline]
    pub fn forget(&mut self) {
        self.vouched.forget();
        self.pattern.clear();
    }

    /// Keeps `raw` as the pattern if its payload, which starts at `offset`, was vouched for.
    pub fn learn(&mut self, raw: &[u8], offset: usize, framed: bool) {
        if self.vouched.target.is_some() && raw.len() <= LONGEST_PATTERN && (!framed || raw.ends_with(b"\n")) {
            self.pattern.reserve_exact(raw.len().next_multiple_of(32));
            self.pattern.extend_from_slice(raw);
            self.framed = framed;
            self.vouched.holes.sort_unstable_by_key(|(range, _)| (range.start, range.end));
            for (range, _) in &mut self.vouched.holes {
                *range = range.start + offset as u32..range.end + offset as u32;
            }
        }
    }

    /// The frame at the start of `bytes`, if it fits the pattern.
    #[inline(always)]
    pub fn fit<'a>(&self, bytes: &'a [u8], framed: bool, max_depth: usize) -> Option<Repeat<'a>> {
        if self.pattern.is_empty() || self.framed != framed {
            return None;
        }
        let piece = Piece { spelling: &[], escaped: false };
        let mut repeat = Repeat { raw: bytes, target: self.vouched.target?, piece, sequence: 0..0, usage: 0..0 };
        let (mut at, mut pattern_at) = (0, 0);
        for (range, hole) in &self.vouched.holes {
            let start = skip_same(bytes, at, self.pattern.get(pattern_at..range.start as usize)?)?;
            (at, pattern_at) = (start, range.end as usize);
            match hole {
                Hole::Piece => {
                    (at, repeat.piece.escaped) = string::skip(bytes, start).ok()?;
                    repeat.piece.spelling = bytes.get(start..at - 1).filter(|body| !body.is_empty())?;
                }
                Hole::Ignored => at = skip_on_one_line(bytes, start, max_depth.saturating_sub(DEEPEST_HOLE))?,
                Hole::Number => at = scan::skip_number(bytes, start).ok()?,
                Hole::Sequence => {
                    at = scan::skip_number(bytes, start).ok()?;
                    repeat.sequence = start..at;
                }
                Hole::Spaces => at += bytes[start..].iter().take_while(|&&byte| byte == b' ').count(),
                Hole::UsageStart => repeat.usage.start = start,
                Hole::UsageEnd => repeat.usage.end = start,
            }
        }
        repeat.raw = &bytes[..skip_same(bytes, at, &self.pattern[pattern_at..])?];
        Some(repeat)
    }
}

#[inline(always)]
fn skip_same(bytes: &[u8], at: usize, expected: &[u8]) -> Option<usize> {
    let end = at + expected.len();
    (bytes.get(at..end)? == expected).then_some(end)
}

#[inline(always)]
fn skip_on_one_line(bytes: &[u8], start: usize, max_depth: usize) -> Option<usize> {
    match scan::byte(bytes, start) {
        b'"' => Some(string::skip(bytes, start + 1).ok()?.0),
        b'0'..=b'9' => scan::skip_number(bytes, start).ok(),
        _ => {
            let end = scan::skip_value(bytes, start, max_depth).ok()?;
            memchr::memchr2(b'\n', b'\r', &bytes[start..end]).is_none().then_some(end)
        }
    }
}

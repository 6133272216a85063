//! Reads a run of deltas without parsing them.
//!
//! Nearly every frame is the one before it with another piece of text. When a decoder finds that a frame did nothing
//! but add a piece, the frame becomes a template: fixed bytes with variables between them. A frame with the same bytes
//! around valid values is the same delta operation. Any other frame is parsed, so no result depends on this module.

use std::ops::Range;

use smallvec::SmallVec;

use crate::framing::Frame;
use crate::json::{Kind, Value, scan, string};
use crate::model::{Piece, Target};

/// Larger frames are not kept, so that an idle stream stays small.
pub const LONGEST_TEMPLATE: usize = 1024;
/// No variable lies deeper in its frame than this.
const DEEPEST_VARIABLE: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Variable {
    /// The body of a string that is not empty, and its closing quote.
    Piece,
    /// The same, for a string that nothing is taken from.
    Label,
    /// Any JSON value on one line.
    Ignored,
    Number,
    Sequence,
    Spaces,
    /// The value of an SSE `id` line.
    EventId,
    UsageStart,
    UsageEnd,
}

/// A decoder's word that the frame it has just read would mean the same with other values in these places.
#[derive(Default)]
pub struct Variables {
    target: Option<Target>,
    places: SmallVec<[(Range<u32>, Variable); 8]>,
}

impl Variables {
    fn add(&mut self, range: Range<usize>, variable: Variable) -> &mut Self {
        if self.target.is_some() {
            self.places.push((range.start as u32..range.end as u32, variable));
        }
        self
    }

    /// The frame did nothing but add this string to `target`.
    pub fn piece(&mut self, piece: Value, target: Target) -> &mut Self {
        self.places.clear();
        self.target = (!piece.body().is_empty()).then_some(target);
        self.add(piece.range().start + 1..piece.range().end, Variable::Piece)
    }

    pub fn ignoring<'a>(&mut self, values: impl IntoIterator<Item = Value<'a>>) -> &mut Self {
        for range in values.into_iter().map(Value::range).filter(|range| !range.is_empty()) {
            self.add(range, Variable::Ignored);
        }
        self
    }

    /// Any other string that is not empty may stand for `label`.
    pub fn label(&mut self, label: Value) -> &mut Self {
        let Range { start, end } = label.range();
        if label.body().is_empty() { self } else { self.add(start + 1..end, Variable::Label) }
    }

    pub fn sequence(&mut self, number: Value) -> &mut Self {
        if number.int().is_some() { self.add(number.range(), Variable::Sequence) } else { self }
    }

    /// Spaces may stand before the closing brace of `object`, as they do in Anthropic's frames.
    pub fn padding(&mut self, object: Value) -> &mut Self {
        let brace = object.range().end - 1;
        let spaces = object.raw().iter().rev().skip(1).take_while(|&&byte| byte == b' ').count();
        self.add(brace - spaces..brace, Variable::Spaces)
    }

    /// The frame also gave this usage, whose figures may change.
    pub fn usage(&mut self, usage: Option<Value>) -> &mut Self {
        if let Some(usage) = usage {
            let Range { start, end } = usage.range();
            self.add(start..start, Variable::UsageStart).add(end..end, Variable::UsageEnd);
            for number in usage.descendants().filter(|value| value.kind() == Kind::Number) {
                self.add(number.range(), Variable::Number);
            }
        }
        self
    }
}

/// A frame that fitted the template. The slices are empty for what it lacks.
pub struct Repeat<'a> {
    pub length: usize,
    pub target: Target,
    pub piece: Piece<'a>,
    pub sequence: &'a [u8],
    pub usage: &'a [u8],
}

#[derive(Default)]
pub struct FastPath {
    pub variables: Variables,
    /// The frame that others are compared with, or nothing.
    template: Vec<u8>,
    /// The template is a payload alone, which came under this event name.
    event: Option<Box<[u8]>>,
    pub disabled: bool,
}

impl FastPath {
    #[inline]
    pub fn forget(&mut self) {
        self.variables.target = None;
        self.template.clear();
    }

    #[inline]
    pub fn target(&self) -> Option<Target> {
        self.variables.target
    }

    /// Makes a server-sent event the template, if its decoder has named its variables.
    pub fn learn_frame(&mut self, frame: &Frame) {
        if let Some(offset) = frame.payload_start.filter(|_| frame.standard && frame.raw.ends_with(b"\n")) {
            for (range, _) in &mut self.variables.places {
                *range = range.start.wrapping_add(offset as u32)..range.end.wrapping_add(offset as u32);
            }
            if !frame.id.is_empty() {
                self.variables.add(frame.id.clone(), Variable::EventId);
            }
            self.event = None;
            self.learn(frame.raw);
        }
    }

    /// The same for a payload that is framed in some other way.
    pub fn learn_payload(&mut self, frame: &Frame) {
        if self.variables.target.is_some() && self.event.as_deref() != Some(frame.event) {
            self.event = Some(frame.event.into());
        }
        self.learn(&frame.payload);
    }

    fn learn(&mut self, bytes: &[u8]) {
        if self.variables.target.is_some() && bytes.len() <= LONGEST_TEMPLATE && !self.disabled {
            self.template.reserve_exact(bytes.len().next_multiple_of(32));
            self.template.extend_from_slice(bytes);
            self.variables.places.sort_unstable_by_key(|(range, _)| (range.start, range.end));
        }
    }

    /// The server-sent event at the start of `bytes`, if it fits the template.
    #[inline(always)]
    pub fn fit_frame<'a>(&self, bytes: &'a [u8], max_depth: usize) -> Option<Repeat<'a>> {
        if self.event.is_some() { None } else { self.fit(bytes, max_depth) }
    }

    #[inline(always)]
    pub fn fit_payload<'a>(&self, frame: &'a Frame, max_depth: usize) -> Option<Repeat<'a>> {
        if self.event.as_deref() != Some(frame.event) || frame.is_error() {
            return None;
        }
        self.fit(&frame.payload, max_depth).filter(|repeat| repeat.length == frame.payload.len())
    }

    #[inline(always)]
    fn fit<'a>(&self, bytes: &'a [u8], max_depth: usize) -> Option<Repeat<'a>> {
        if self.template.is_empty() {
            return None;
        }
        let target = self.variables.target?;
        let mut repeat = Repeat { length: 0, target, piece: Piece::default(), sequence: &[], usage: &[] };
        let (mut at, mut template_at, mut usage_start) = (0, 0, 0);
        for (range, variable) in &self.variables.places {
            let start = skip_same(bytes, at, self.template.get(template_at..range.start as usize)?)?;
            (at, template_at) = (start, range.end as usize);
            match variable {
                Variable::Piece => {
                    (at, repeat.piece.escaped) = string::skip(bytes, start).ok()?;
                    repeat.piece.spelling = bytes.get(start..at - 1).filter(|body| !body.is_empty())?;
                }
                Variable::Label => at = string::skip(bytes, start).ok().filter(|&(end, _)| end > start + 1)?.0,
                Variable::Ignored => at = skip_on_one_line(bytes, start, max_depth.saturating_sub(DEEPEST_VARIABLE))?,
                Variable::Number => at = scan::skip_number(bytes, start).ok()?,
                Variable::Sequence => {
                    at = scan::skip_number(bytes, start).ok()?;
                    repeat.sequence = &bytes[start..at];
                }
                Variable::Spaces => at += bytes[start..].iter().take_while(|&&byte| byte == b' ').count(),
                Variable::EventId => at += bytes[start..].iter().take_while(|&&byte| byte >= b' ').count(),
                Variable::UsageStart => usage_start = start,
                Variable::UsageEnd => repeat.usage = &bytes[usage_start..start],
            }
        }
        repeat.length = skip_same(bytes, at, &self.template[template_at..])?;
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

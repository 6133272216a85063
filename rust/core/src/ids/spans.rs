//! JSON bytes behind `Reader`. A value is a range of the body.

use std::borrow::Cow;
use std::ops::Range;

use super::reader::{Form, Reader, is_json_object};
use crate::json::{Cursor, Error, ErrorKind, scan, string};

pub const MAX_DEPTH: usize = 128;

#[derive(Debug, PartialEq, Eq)]
pub struct RequestError {
    pub message: &'static str,
    pub offset: usize,
}

impl From<Error> for RequestError {
    #[cold]
    fn from(error: Error) -> Self {
        let message = match error.kind {
            ErrorKind::End => "the request body is cut off",
            ErrorKind::Syntax => "the request body is not valid JSON",
            ErrorKind::Depth => "the request body nests deeper than 128 levels",
        };
        Self { message, offset: error.offset }
    }
}

/// A range of the body. It is one number, so that it is one register and one store.
#[derive(Clone, Copy, Default)]
pub struct Span(u64);

impl Span {
    /// Set for a string with escapes. Positions have at most 28 bits.
    const ESCAPED: u64 = 1 << 63;

    #[inline(always)]
    pub fn new(start: usize, end: usize) -> Self {
        Self(start as u64 | (end as u64) << 32)
    }

    #[inline(always)]
    pub fn start(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub fn end(self) -> u32 {
        ((self.0 & !Self::ESCAPED) >> 32) as u32
    }

    #[inline(always)]
    pub fn range(self) -> Range<u32> {
        self.start()..self.end()
    }

    #[inline(always)]
    fn is_escaped(self) -> bool {
        self.0 & Self::ESCAPED != 0
    }

    #[inline(always)]
    pub fn raw(self, body: &[u8]) -> &[u8] {
        &body[self.start() as usize..self.end() as usize]
    }

    #[inline(always)]
    pub fn is_absent(self) -> bool {
        self.0 == 0
    }
}

impl Reader for Cursor<'_> {
    type Error = RequestError;
    type Value = Span;

    #[inline(always)]
    fn skip(&mut self) -> Result<(), RequestError> {
        Cursor::skip(self)?;
        Ok(())
    }

    #[inline(always)]
    fn value(&mut self) -> Result<Span, RequestError> {
        let (range, escaped) = Cursor::skip(self)?;
        Ok(Span(Span::new(range.start, range.end).0 | if escaped { Span::ESCAPED } else { 0 }))
    }

    #[inline(always)]
    fn items(&mut self, each: impl FnMut(&mut Self) -> Result<(), RequestError>) -> Result<Span, RequestError> {
        if self.peek() != b'[' {
            return self.value();
        }
        let start = self.position();
        Cursor::items(self, each)?;
        Ok(Span::new(start, self.position()))
    }

    #[inline(always)]
    fn members<const N: usize>(
        &mut self,
        likely: [&[u8]; N],
        each: impl FnMut(&mut Self, Option<usize>, &[u8]) -> Result<(), RequestError>,
    ) -> Result<Span, RequestError> {
        self.peek();
        let start = self.position();
        Cursor::members(self, likely, each)?;
        Ok(Span::new(start, self.position()))
    }

    #[inline(always)]
    fn is_at_object(&mut self) -> bool {
        self.peek() == b'{'
    }

    fn at(&self, value: &Span) -> Self {
        Cursor::new(self.bytes(), value.start() as usize, MAX_DEPTH)
    }

    #[inline(always)]
    fn form(&self, value: &Span) -> Form {
        if value.is_absent() {
            return Form::Absent;
        }
        match scan::byte(self.bytes(), value.start() as usize) {
            b'"' => Form::Text,
            b'{' => Form::Object,
            b'[' => Form::List,
            b'n' => Form::Null,
            b't' => Form::True,
            b'f' => Form::False,
            _ if is_whole_number(value.raw(self.bytes())) => Form::Digits,
            _ => Form::Other,
        }
    }

    #[inline(always)]
    fn is_given(&self, value: &Span) -> bool {
        !value.is_absent() && scan::byte(self.bytes(), value.start() as usize) != b'n'
    }

    #[inline(always)]
    fn is_empty(&self, value: &Span) -> bool {
        match value.raw(self.bytes()) {
            [] | [b'n', ..] | [b'"', b'"'] => true,
            list @ [b'[', ..] => scan::skip_space(list, 1) == list.len() - 1,
            _ => false,
        }
    }

    #[inline(always)]
    fn text<'a>(&'a self, value: &'a Span) -> Cow<'a, [u8]> {
        match value.raw(self.bytes()) {
            [b'"', body @ .., _] if string::is_utf8(body) => string::unescaped(body, value.is_escaped()),
            [b'"', body @ .., _] => {
                string::unescaped(string::lossy(body).as_bytes(), value.is_escaped()).into_owned().into()
            }
            digits if is_whole_number(digits) => Cow::Borrowed(digits),
            _ => Cow::Borrowed(&[]),
        }
    }

    #[inline(always)]
    fn word<'a>(&'a self, value: &'a Span) -> Cow<'a, [u8]> {
        match value.raw(self.bytes()) {
            [b'"', body @ .., _] => string::unescaped(body, value.is_escaped()),
            _ => Cow::Borrowed(&[]),
        }
    }

    #[inline]
    fn holds_object(&self, string: &Span) -> bool {
        let (body, closing_quote) = (string.start() as usize + 1, string.end() as usize - 1);
        skip_flat_object(self.bytes(), body) == Some(closing_quote) || is_json_object(&self.word(string))
    }

    fn json(&self, value: &Span) -> Result<String, RequestError> {
        let (raw, mut compact, mut at) = (value.raw(self.bytes()), Vec::new(), 0);
        while at < raw.len() {
            let end = if raw[at] == b'"' { string::skip(raw, at + 1)?.0 } else { at + 1 };
            compact.extend_from_slice(&raw[at..end]);
            at = scan::skip_space(raw, end);
        }
        Ok(string::lossy(&compact).into_owned())
    }

    #[inline(always)]
    fn span(&self, value: &Span) -> (u32, u32) {
        (value.start(), value.end())
    }

    fn refusal(&self, message: &'static str) -> RequestError {
        RequestError { message, offset: self.position() }
    }
}

/// The end of a JSON object that stands inside a string, if it has only numbers and strings without escapes of their
/// own, as in `"{\"path\": \"a.txt\"}"`. Most arguments are like that, and need not be unescaped to be checked.
fn skip_flat_object(bytes: &[u8], mut at: usize) -> Option<usize> {
    let skip_quote = |at: usize| (bytes.get(at..at + 2)? == br#"\""#).then_some(at + 2);
    let skip_string = |at| skip_quote(string::find_special(bytes, skip_quote(at)?));
    let skip_byte = |at, wanted| (scan::byte(bytes, at) == wanted).then(|| scan::skip_space(bytes, at + 1));
    at = skip_byte(at, b'{')?;
    loop {
        at = skip_byte(skip_string(at)?, b':')?;
        at = skip_string(at).or_else(|| scan::skip_number(bytes, at).ok())?;
        match skip_byte(at, b',') {
            Some(next) => at = next,
            None => return skip_byte(at, b'}'),
        }
    }
}

fn is_whole_number(raw: &[u8]) -> bool {
    raw.strip_prefix(b"-").unwrap_or(raw).iter().all(u8::is_ascii_digit)
}

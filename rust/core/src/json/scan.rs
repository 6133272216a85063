//! The JSON grammar, as one loop that checks a value and tells a visitor where its parts lie.

use std::ops::Range;

use super::string;
use super::syntax::Kind;
pub use super::syntax::{Error, ErrorKind, byte};

/// An object member's key, between its quotes. It is empty for any other value.
#[derive(Clone, Copy, Default)]
pub struct Key {
    pub start: usize,
    pub end: usize,
    pub escaped: bool,
}

pub trait Visitor {
    /// Whether `NaN`, `Infinity` and `-Infinity` count as numbers, as they do for Python's `json`.
    const READS_NON_FINITE: bool = false;

    fn scalar(&mut self, _key: Key, _kind: Kind, _range: Range<usize>, _escaped: bool) {}
    fn open(&mut self, _key: Key, _kind: Kind, _start: usize) {}
    fn close(&mut self, _end: usize) {}
}

impl Visitor for () {}

#[inline(always)]
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

#[inline(always)]
pub fn skip_space(bytes: &[u8], mut at: usize) -> usize {
    while is_space(byte(bytes, at)) {
        at += 1;
    }
    at
}

pub fn trim(bytes: &[u8]) -> &[u8] {
    let end = bytes.iter().rposition(|&byte| !is_space(byte)).map_or(0, |last| last + 1);
    &bytes[skip_space(&bytes[..end], 0)..end]
}

/// Moves `at` to the next token and returns that token's first byte.
#[inline(always)]
pub fn token(bytes: &[u8], at: &mut usize) -> u8 {
    let first = byte(bytes, *at);
    if first > b' ' {
        return first;
    }
    *at = skip_space(bytes, *at);
    byte(bytes, *at)
}

#[inline(always)]
fn skip_digits(bytes: &[u8], start: usize) -> Result<usize, Error> {
    let mut at = start;
    while byte(bytes, at).is_ascii_digit() {
        at += 1;
    }
    if at == start { Err(Error::unexpected(bytes, at)) } else { Ok(at) }
}

#[inline(always)]
pub fn skip_number(bytes: &[u8], mut at: usize) -> Result<usize, Error> {
    at += usize::from(byte(bytes, at) == b'-');
    at = if byte(bytes, at) == b'0' { at + 1 } else { skip_digits(bytes, at)? };
    if byte(bytes, at) == b'.' {
        at = skip_digits(bytes, at + 1)?;
    }
    if matches!(byte(bytes, at), b'e' | b'E') {
        let sign = usize::from(matches!(byte(bytes, at + 1), b'+' | b'-'));
        at = skip_digits(bytes, at + 1 + sign)?;
    }
    Ok(at)
}

#[inline(always)]
fn skip_word<const N: usize>(bytes: &[u8], at: usize, word: &[u8; N]) -> Result<usize, Error> {
    if bytes[at..].first_chunk() == Some(word) {
        return Ok(at + N);
    }
    let agreed = bytes[at..].iter().zip(word).take_while(|(found, wanted)| found == wanted).count();
    Err(Error::unexpected(bytes, at + agreed))
}

#[cold]
fn skip_non_finite(bytes: &[u8], at: usize, not_a_number: Error) -> Result<usize, Error> {
    match bytes[at.min(bytes.len())..] {
        [b'N', ..] => skip_word(bytes, at, b"NaN"),
        [b'I', ..] => skip_word(bytes, at, b"Infinity"),
        [b'-', b'I', ..] => skip_word(bytes, at, b"-Infinity"),
        _ => Err(not_a_number),
    }
}

/// Reads `"key":` and leaves `at` after the colon.
#[inline(always)]
pub fn read_key(bytes: &[u8], at: &mut usize) -> Result<Key, Error> {
    if token(bytes, at) != b'"' {
        return Err(Error::unexpected(bytes, *at));
    }
    let start = *at + 1;
    let (after, escaped) = string::skip(bytes, start)?;
    *at = after;
    if token(bytes, at) != b':' {
        return Err(Error::unexpected(bytes, *at));
    }
    *at += 1;
    Ok(Key { start, end: after - 1, escaped })
}

/// One bit for each open container, set for an object.
#[derive(Default)]
struct Containers {
    depth: usize,
    innermost: u64,
    outer: Vec<u64>,
}

impl Containers {
    #[inline(always)]
    fn push(&mut self, is_object: bool) {
        if self.depth % 64 == 63 {
            self.outer.push(self.innermost);
        }
        self.innermost = self.innermost << 1 | u64::from(is_object);
        self.depth += 1;
    }

    #[inline(always)]
    fn pop(&mut self) {
        self.depth -= 1;
        self.innermost = if self.depth % 64 == 63 { self.outer.pop().unwrap_or(0) } else { self.innermost >> 1 };
    }

    #[inline(always)]
    fn in_object(&self) -> bool {
        self.innermost & 1 == 1
    }
}

/// Checks the value at `at`, which may hold `max_depth` levels of containers, and returns its end.
#[inline(always)]
pub fn walk<V: Visitor>(bytes: &[u8], mut at: usize, max_depth: usize, visitor: &mut V) -> Result<usize, Error> {
    let mut open = Containers::default();
    let mut key = Key::default();
    loop {
        let first = token(bytes, &mut at);
        let start = at;
        if first == b'"' {
            let escaped;
            (at, escaped) = string::skip(bytes, at + 1)?;
            visitor.scalar(key, Kind::String, start..at, escaped);
        } else if first == b'{' || first == b'[' {
            if open.depth == max_depth {
                return Err(Error { kind: ErrorKind::Depth, offset: at });
            }
            visitor.open(key, if first == b'{' { Kind::Object } else { Kind::Array }, start);
            at += 1;
            // In ASCII each closing bracket stands two after its opening one.
            if token(bytes, &mut at) != first + 2 {
                open.push(first == b'{');
                key = if first == b'{' { read_key(bytes, &mut at)? } else { Key::default() };
                continue;
            }
            at += 1;
            visitor.close(at);
        } else {
            let kind;
            (kind, at) = match first {
                b'n' => (Kind::Null, skip_word(bytes, at, b"null")?),
                b't' => (Kind::Bool, skip_word(bytes, at, b"true")?),
                b'f' => (Kind::Bool, skip_word(bytes, at, b"false")?),
                _ => match skip_number(bytes, at) {
                    Err(error) if V::READS_NON_FINITE => (Kind::Number, skip_non_finite(bytes, at, error)?),
                    end => (Kind::Number, end?),
                },
            };
            visitor.scalar(key, kind, start..at, false);
        }
        loop {
            if open.depth == 0 {
                return Ok(at);
            }
            let next = token(bytes, &mut at);
            at += 1;
            if next == b',' {
                key = if open.in_object() { read_key(bytes, &mut at)? } else { Key::default() };
                break;
            }
            if next != if open.in_object() { b'}' } else { b']' } {
                return Err(Error::unexpected(bytes, at - 1));
            }
            open.pop();
            visitor.close(at);
        }
    }
}

pub fn skip_value(bytes: &[u8], at: usize, max_depth: usize) -> Result<usize, Error> {
    walk(bytes, at, max_depth, &mut ())
}

/// Checks that only white space follows `at`.
pub fn expect_end(bytes: &[u8], at: usize) -> Result<(), Error> {
    let at = skip_space(bytes, at);
    if at == bytes.len() { Ok(()) } else { Err(Error::unexpected(bytes, at)) }
}

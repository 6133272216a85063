//! JSON strings. A string's *body* is the bytes between its quotes, escapes and all.

use std::borrow::Cow;

use wide::u8x16;

use super::long_string;
use super::syntax::{Error, byte};

/// Up to this length a string without escapes is read in line.
const SHORT: usize = 64;

#[inline(always)]
fn special_bits(block: &[u8; 16]) -> u32 {
    let block = u8x16::from_array(*block);
    let control = block.min(u8x16::splat(0x1f)).simd_eq(block);
    (block.simd_eq(u8x16::splat(b'"')) | block.simd_eq(u8x16::splat(b'\\')) | control).to_bitmask()
}

/// The position of the next quote, backslash or control character, or the end of `bytes`.
#[inline(always)]
pub fn find_special(bytes: &[u8], mut at: usize) -> usize {
    while let Some(block) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let bits = special_bits(block);
        if bits != 0 {
            return at + bits.trailing_zeros() as usize;
        }
        at += 16;
    }
    if let Some(block) = bytes.last_chunk() {
        let bits = (special_bits(block) | 1 << 16) >> (16 - bytes.len().saturating_sub(at));
        return at + bits.trailing_zeros() as usize;
    }
    while !matches!(byte(bytes, at), b'"' | b'\\' | 0..0x20) {
        at += 1;
    }
    at
}

/// Checks the string whose body starts at `start`. Returns the position after its closing quote, and whether it has
/// escapes. UTF-8 is not checked: what invalid bytes mean is for the reader of the string to say.
#[inline(always)]
pub fn skip(bytes: &[u8], start: usize) -> Result<(usize, bool), Error> {
    let mut at = start;
    for _ in 0..SHORT / 16 {
        let Some(block) = bytes.get(at..at.wrapping_add(16)).and_then(<[u8]>::first_chunk) else {
            return skip_stepwise(bytes, at);
        };
        let bits = special_bits(block);
        if bits != 0 {
            let length = bits.trailing_zeros() as usize;
            at += length;
            if block[length & 15] == b'"' {
                return Ok((at + 1, false));
            }
            break;
        }
        at += 16;
    }
    long_string::skip(bytes, at).map_or_else(|| skip_stepwise(bytes, at), Ok)
}

/// One escape at a time: for the last bytes of the input, and to find where a fault lies.
#[inline(never)]
fn skip_stepwise(bytes: &[u8], from: usize) -> Result<(usize, bool), Error> {
    let first = find_special(bytes, from);
    let mut at = first;
    loop {
        match byte(bytes, at) {
            b'"' => return Ok((at + 1, at != first)),
            b'\\' => at = find_special(bytes, skip_escape(bytes, at)?),
            _ => return Err(Error::unexpected(bytes, at)),
        }
    }
}

#[inline(always)]
fn skip_escape(bytes: &[u8], backslash: usize) -> Result<usize, Error> {
    match byte(bytes, backslash + 1) {
        b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Ok(backslash + 2),
        b'u' => match (backslash + 2..backslash + 6).find(|&at| !byte(bytes, at).is_ascii_hexdigit()) {
            None => Ok(backslash + 6),
            Some(at) => Err(Error::unexpected(bytes, at)),
        },
        _ => Err(Error::unexpected(bytes, backslash + 1)),
    }
}

/// Appends what a checked body stands for. A lone surrogate is written as WTF-8, and joins its other half if that is
/// what `out` ends with, so a pair that was split over two strings becomes one character.
pub fn unescape(body: &[u8], out: &mut Vec<u8>) {
    out.reserve(body.len());
    let mut at = 0;
    loop {
        let backslash = find_special(body, at);
        out.extend_from_slice(body.get(at..backslash).unwrap_or_default());
        if backslash >= body.len() {
            return;
        }
        at = backslash + 2;
        match byte(body, backslash + 1) {
            b'b' => out.push(8),
            b'f' => out.push(12),
            b'n' => out.push(b'\n'),
            b'r' => out.push(b'\r'),
            b't' => out.push(b'\t'),
            b'u' => {
                let digits = (at..at + 4).map(|at| byte(body, at));
                push_unit(digits.fold(0, |unit, digit| unit << 4 | u32::from((digit & 15) + 9 * (digit >> 6))), out);
                at += 4;
            }
            other => out.push(other),
        }
    }
}

/// A checked body without its escapes, for comparing. The encoding is not looked at.
#[inline(always)]
pub fn unescaped(body: &[u8], escaped: bool) -> Cow<'_, [u8]> {
    #[cold]
    fn owned(body: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        unescape(body, &mut out);
        out
    }
    if escaped { Cow::Owned(owned(body)) } else { Cow::Borrowed(body) }
}

fn push_unit(mut code: u32, out: &mut Vec<u8>) {
    if let (0xDC00..0xE000, Some(&[_, second, third])) = (code, open_surrogate(out)) {
        code = 0x10000 + (u32::from(second & 0x0f) << 16 | u32::from(third & 0x3f) << 10 | code & 0x3ff);
        out.truncate(out.len() - 3);
    }
    match char::from_u32(code) {
        Some(character) => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        None => out.extend([0xED, 0x80 | (code >> 6 & 0x3f) as u8, 0x80 | (code & 0x3f) as u8]),
    }
}

/// The first half of a surrogate pair, if WTF-8 `bytes` end with one.
pub fn open_surrogate(bytes: &[u8]) -> Option<&[u8; 3]> {
    bytes.last_chunk().filter(|end| matches!(end, [0xED, 0xA0..0xB0, _]))
}

/// WTF-8 `bytes` without such a half, which a longer copy of them would have joined to its other.
pub fn whole_characters(bytes: &[u8]) -> &[u8] {
    open_surrogate(bytes).and_then(|half| bytes.strip_suffix(half)).unwrap_or(bytes)
}

pub fn is_utf8(bytes: &[u8]) -> bool {
    bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok()
}

/// `bytes` as text, with U+FFFD for what is not UTF-8.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// Turns each lone surrogate in WTF-8 `bytes` into U+FFFD, which is as long.
pub fn replace_surrogates(bytes: &mut [u8]) {
    let mut at = 0;
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr(0xED, rest)) {
        at += found;
        if let Some(half @ [_, 0xA0..=0xBF, _]) = bytes.get_mut(at..at + 3) {
            half.copy_from_slice("\u{FFFD}".as_bytes());
        }
        at += 1;
    }
}

/// What a checked body stands for, with U+FFFD for invalid UTF-8 and for lone surrogates.
pub fn text(body: &[u8], escaped: bool) -> Cow<'_, str> {
    let valid = lossy(body);
    if !escaped {
        return valid;
    }
    let mut out = Vec::new();
    unescape(valid.as_bytes(), &mut out);
    replace_surrogates(&mut out);
    Cow::Owned(String::from_utf8(out).unwrap_or_default())
}

/// Appends `text` as a string's body.
pub fn escape(text: &[u8], out: &mut Vec<u8>) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    out.reserve(text.len());
    let mut at = 0;
    loop {
        let special = find_special(text, at);
        out.extend_from_slice(&text[at..special]);
        match text.get(special) {
            None => return,
            Some(&quoted @ (b'"' | b'\\')) => out.extend([b'\\', quoted]),
            Some(8) => out.extend(b"\\b"),
            Some(12) => out.extend(b"\\f"),
            Some(b'\n') => out.extend(b"\\n"),
            Some(b'\r') => out.extend(b"\\r"),
            Some(b'\t') => out.extend(b"\\t"),
            Some(&control) => {
                out.extend([b'\\', b'u', b'0', b'0', HEX[usize::from(control >> 4)], HEX[usize::from(control & 15)]]);
            }
        }
        at = special + 1;
    }
}

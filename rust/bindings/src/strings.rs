//! Bytes as `str`.

use std::hash::BuildHasher;
use std::mem::MaybeUninit;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;
use toolwire_core::json::string;

const LONGEST_COMMON_WORD: usize = 64;

/// `bytes` as `str`, with U+FFFD for what is not UTF-8.
#[inline]
pub fn text<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    if bytes.is_ascii() {
        PyString::from_bytes(py, bytes).map(Bound::into_any)
    } else {
        wide_text(py, &string::lossy(bytes))
    }
}

/// `widest` bounds the code points as tightly as CPython's classes of string allow, and `T` is that class's unit.
/// `fill` must write every unit.
#[inline(always)]
fn new_string<T>(
    py: Python<'_>,
    length: usize,
    widest: u32,
    fill: impl FnOnce(&mut [MaybeUninit<T>]),
) -> PyResult<Bound<'_, PyAny>> {
    // SAFETY: the new string has room for `length` units of `T`, and nothing else refers to it while it is filled.
    unsafe {
        let string = Bound::from_owned_ptr_or_err(py, ffi::PyUnicode_New(length as isize, widest))?;
        fill(std::slice::from_raw_parts_mut(ffi::PyUnicode_DATA(string.as_ptr()).cast(), length));
        Ok(string)
    }
}

/// `text` is not all ASCII. CPython's decoder guesses that it is, and copies all it has at each wider character.
/// Without this a stream of non-ASCII text takes a seventh longer.
fn wide_text<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyAny>> {
    let length = text.chars().count();
    // A character's first byte grows with its code point.
    match text.bytes().fold(0, u8::max) {
        ..0xC4 => new_string(py, length, 0xff, |units| widen(text, units, |code| code as u8)),
        0xC4..0xF0 => new_string(py, length, 0xffff, |units| widen(text, units, |code| code as u16)),
        _ => new_string(py, length, char::MAX.into(), |units| widen(text, units, |code| code)),
    }
}

#[inline(always)]
fn widen<T>(mut text: &str, units: &mut [MaybeUninit<T>], unit: impl Fn(u32) -> T) {
    const RUN: usize = 16;
    for units in units.chunks_mut(RUN) {
        if let Some(run) = text.as_bytes().first_chunk::<RUN>().filter(|run| run.is_ascii()) {
            units.iter_mut().zip(run).for_each(|(slot, &byte)| _ = slot.write(unit(byte.into())));
            text = &text[RUN..];
        } else {
            let mut characters = text.chars();
            units.iter_mut().zip(&mut characters).for_each(|(slot, character)| _ = slot.write(unit(character.into())));
            text = characters.as_str();
        }
    }
}

/// Like `text`, for the words that come in every stream: keys, reasons, sources. A shared string keeps its hash.
/// Without it, short Anthropic and Gemini streams take 6 to 7% longer.
#[inline]
pub fn common<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    type Entry = PyOnceLock<(Box<[u8]>, Py<PyAny>)>;
    static KNOWN: [Entry; 1024] = [const { PyOnceLock::new() }; _];
    if bytes.len() <= LONGEST_COMMON_WORD {
        let place = foldhash::fast::FixedState::default().hash_one(bytes) as usize;
        // Entries are never replaced, so no lock is needed and the table stays small.
        for entry in [place, place >> 10].map(|place| &KNOWN[place % KNOWN.len()]) {
            let (known, string) =
                entry.get_or_try_init(py, || text(py, bytes).map(|string| (bytes.into(), string.unbind())))?;
            if **known == *bytes {
                return Ok(string.bind(py).clone());
            }
        }
    }
    text(py, bytes)
}

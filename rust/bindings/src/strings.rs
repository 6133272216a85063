//! Bytes as `str`.

use std::hash::BuildHasher;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;
use toolwire_core::json::string;

const LONGEST_COMMON_WORD: usize = 64;

/// `bytes` as `str`, with U+FFFD for what is not UTF-8.
#[inline]
pub fn text<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    let text = PyString::from_bytes(py, bytes).unwrap_or_else(|_| PyString::new(py, &string::lossy(bytes)));
    Ok(text.into_any())
}

/// Like `text`, for the words that come in every stream: keys, reasons, sources. A shared string keeps its hash.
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

//! What callers pass in.

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyMemoryView};
use toolwire_core::limits::Limits;
use toolwire_core::wires::Wire;

/// Below this, an input takes less time than getting the GIL back can.
pub const DETACH_BYTES: usize = 256 << 10;

#[inline]
pub fn detached<T: Send>(py: Python<'_>, size: usize, work: impl FnOnce() -> T + Send) -> T {
    if size < DETACH_BYTES { work() } else { py.detach(work) }
}

pub fn unknown<const N: usize>(what: &str, given: &str, names: [&str; N]) -> PyErr {
    PyValueError::new_err(format!("unknown {what} '{}': expected one of {}", given.escape_debug(), names.join(", ")))
}

/// Any buffer but `bytes` is copied, because its owner could change it while it is read.
#[inline]
pub fn as_bytes<'py>(chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    match chunk.cast::<PyBytes>() {
        Ok(bytes) => Ok(bytes.clone()),
        Err(_) => Ok(PyMemoryView::from(chunk)?.call_method0(intern!(chunk.py(), "tobytes"))?.cast_into()?),
    }
}

pub fn wire(name: &str) -> PyResult<Wire> {
    let found = Wire::NAMES.iter().find(|(known, _)| *known == name);
    found.map(|&(_, wire)| wire).ok_or_else(|| unknown("wire", name, Wire::NAMES.map(|(name, _)| name)))
}

pub fn limits(py: Python<'_>, given: Option<&Bound<'_, PyAny>>) -> PyResult<Limits> {
    static DEFAULT: PyOnceLock<Limits> = PyOnceLock::new();
    let read = |limits: &Bound<'_, PyAny>| {
        let field = |name| limits.getattr(name)?.extract::<u64>().map(|limit| limit.try_into().unwrap_or(usize::MAX));
        let (frame_bytes, buffered_bytes) = (field("frame_bytes")?, field("buffered_bytes")?);
        Ok(Limits { frame_bytes, buffered_bytes, calls: field("calls")?, depth: field("depth")? })
    };
    match given {
        Some(limits) => read(limits),
        None => {
            DEFAULT.get_or_try_init(py, || read(&py.import("toolwire._limits")?.getattr("Limits")?.call0()?)).copied()
        }
    }
}

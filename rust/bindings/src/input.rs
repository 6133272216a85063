//! What callers pass in.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyList, PyMemoryView, PyString, PyType};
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
        Err(_) => copy_buffer(chunk),
    }
}

#[inline(always)]
pub fn into_bytes(chunk: Bound<'_, PyAny>) -> PyResult<Bound<'_, PyBytes>> {
    chunk.cast_into_exact().or_else(|other| as_bytes(&other.into_inner()))
}

#[cold]
fn copy_buffer<'py>(chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    match PyMemoryView::from(chunk) {
        Ok(view) => Ok(view.call_method0(intern!(chunk.py(), "tobytes"))?.cast_into()?),
        Err(error) if error.is_instance_of::<PyTypeError>(chunk.py()) => {
            Err(PyTypeError::new_err(format!("a bytes-like object is required, not '{}'", chunk.get_type().name()?)))
        }
        Err(error) => Err(error),
    }
}

pub fn wire(name: &str) -> PyResult<Wire> {
    Wire::named(name).ok_or_else(|| unknown("wire", name, Wire::ALL.map(Wire::name)))
}

pub fn limits(given: Option<&Bound<'_, PyAny>>) -> PyResult<Limits> {
    let Some(limits) = given else { return Ok(Limits::default()) };
    let field = |name| limits.getattr(name)?.extract::<u64>().map(|limit| limit.try_into().unwrap_or(usize::MAX));
    let (frame_bytes, buffered_bytes) = (field("frame_bytes")?, field("buffered_bytes")?);
    Ok(Limits { frame_bytes, buffered_bytes, calls: field("calls")?, depth: field("depth")? })
}

pub fn taken_ids(given: Option<&Bound<'_, PyAny>>) -> PyResult<Vec<String>> {
    let Some(ids) = given else { return Ok(Vec::new()) };
    if ids.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err("taken_ids must be a collection of IDs, not one string"));
    }
    ids.try_iter()?.map(|id| Ok(id?.cast::<PyString>()?.to_string_lossy().into_owned())).collect()
}

/// The chunks of what the caller has in hand, and its wire. An SDK's stream or an HTTP response has to be opened.
pub fn chunks<'py>(source: Bound<'py, PyAny>, wire: Option<&str>) -> PyResult<(Bound<'py, PyAny>, Wire)> {
    static OPEN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if let Some(wire) = wire.map(self::wire).transpose()?
        && is_plain(&source, wire)?
    {
        return Ok((source, wire));
    }
    let opened = OPEN.import(source.py(), "toolwire._sources", "open_chunks")?.call1((source, wire))?;
    let (chunks, name): (Bound<PyAny>, String) = opened.extract()?;
    Ok((chunks, self::wire(&name)?))
}

/// Whether a source surely holds chunks. To ask Python would take longer than reading a short stream.
fn is_plain(source: &Bound<'_, PyAny>, wire: Wire) -> PyResult<bool> {
    static GENERATOR: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let py = source.py();
    if source.is_exact_instance_of::<PyList>() {
        return Ok(true);
    }
    if source.is_exact_instance(GENERATOR.import(py, "types", "GeneratorType")?) {
        // google-genai's stream is a generator too.
        return Ok(wire != Wire::Gemini || !source.getattr(intern!(py, "__name__"))?.eq("generate_content_stream")?);
    }
    Ok(!source.is_instance_of::<PyDict>() && source.get_type().module().is_ok_and(|module| module == "builtins"))
}

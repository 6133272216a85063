//! `rewrite_ids`, and what it shares with `rewrite_messages`.

mod messages;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyList, PyMemoryView, PyString, PyTuple};
use pyo3::{ffi, intern};
use toolwire_core::ids::{self, Options, Plan, RequestError, SHAPES, Splice, TARGETS};

use crate::events::NOTICE;
use crate::input::{as_bytes, detached, unknown};

pub fn options(target: &str, wire: Option<&str>, repair: bool) -> PyResult<Options> {
    let Some(row) = TARGETS.iter().find(|row| row.name == target) else {
        return Err(unknown("target", target, TARGETS.each_ref().map(|row| row.name)));
    };
    let shape = wire.map_or(Ok(row.shape), |wire| {
        let found = SHAPES.iter().find(|(name, _)| *name == wire);
        found.map(|&(_, shape)| shape).ok_or_else(|| unknown("wire", wire, SHAPES.map(|(name, _)| name)))
    })?;
    Ok(Options { target: row, shape, repair })
}

fn request_error(py: Python<'_>, error: RequestError) -> PyErr {
    static CLASS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let class = CLASS.import(py, "toolwire._errors", "RequestError");
    class.and_then(|class| class.call1((error.message, error.offset))).map_or_else(|error| error, PyErr::from_value)
}

/// An ID as `str`, lone surrogates included.
pub fn id_string<'py>(py: Python<'py>, id: &[u8]) -> PyResult<Bound<'py, PyString>> {
    PyString::from_bytes(py, id)
        .or_else(|_| PyString::from_encoded_object(&PyBytes::new(py, id), Some(c"utf-8"), Some(c"surrogatepass")))
}

/// Makes a `Rewrite`'s changes and notices when they are asked for.
#[pyclass(frozen, module = "toolwire._native")]
struct Report(Plan);

#[pymethods]
impl Report {
    fn changes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        static CLASS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (class, plan, list) = (CLASS.import(py, "toolwire._rewrite", "Change")?, &self.0, PyList::empty(py));
        let string = |id: Option<&[u8]>| id.map(|id| id_string(py, id)).transpose();
        for mark in plan.marks.iter().filter(|mark| mark.changes()) {
            list.append(class.call1((plan.path(mark), string(plan.old_id(mark))?, string(plan.new_id(mark))?))?)?;
        }
        Ok(list)
    }

    fn notices<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let list = PyList::empty(py);
        self.0.notices().into_iter().try_for_each(|notice| list.append(NOTICE.make(py, notice)?))?;
        Ok(list)
    }
}

pub fn result<'py>(body: &Bound<'py, PyAny>, plan: Plan) -> PyResult<Bound<'py, PyAny>> {
    static CLASS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = body.py();
    let report = if plan.is_quiet() { PyTuple::empty(py).into_any() } else { Bound::new(py, Report(plan))?.into_any() };
    CLASS.import(py, "toolwire._rewrite", "Rewrite")?.call1((body, &report, &report))
}

/// A buffer that is too large is refused before it is copied.
fn body_bytes<'py>(body: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    let py = body.py();
    if !body.is_instance_of::<PyBytes>()
        && PyMemoryView::from(body)?.getattr(intern!(py, "nbytes"))?.extract::<usize>()? > ids::MAX_BYTES
    {
        return Err(request_error(py, RequestError::TOO_LARGE));
    }
    as_bytes(body)
}

/// Writes straight into a new `bytes`. `PyBytes::new_with` would first fill it with zeros, holding the GIL, which
/// makes rewriting a 1 MB body a quarter slower.
fn spliced<'py>(py: Python<'py>, splice: &Splice) -> PyResult<Bound<'py, PyAny>> {
    let length = splice.output_length();
    // SAFETY: with a null source the call returns a new `bytes` of `length` uninitialised bytes, or null with an error
    // set. Nothing else refers to it before it is returned, and it outlives `rest`.
    let (bytes, mut rest) = unsafe {
        let bytes =
            Bound::from_owned_ptr_or_err(py, ffi::PyBytes_FromStringAndSize(std::ptr::null(), length as isize))?;
        let start = ffi::PyBytes_AsString(bytes.as_ptr()).cast::<std::mem::MaybeUninit<u8>>();
        (bytes, std::slice::from_raw_parts_mut(start, length))
    };
    detached(py, length, move || {
        splice.write(|piece| {
            let (filled, after) = std::mem::take(&mut rest).split_at_mut(piece.len());
            // SAFETY: `filled` is as long as `piece`, and lies in the new object, which `piece` does not.
            unsafe { filled.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(piece.as_ptr(), piece.len()) };
            rest = after;
        });
        assert!(rest.is_empty(), "the pieces add up to the output's length");
    });
    Ok(bytes)
}

/// Makes the tool-call IDs in a JSON request body legal for `target`, unique and paired. No other byte changes.
///
/// `wire` names the body's shape if it is not the target's own. `repair` also mends calls and results that don't pair.
#[pyfunction]
#[pyo3(signature = (body, target = "anthropic", *, wire = None, repair = false))]
pub fn rewrite_ids<'py>(
    body: &Bound<'py, PyAny>,
    target: &str,
    wire: Option<&str>,
    repair: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, options) = (body.py(), options(target, wire, repair)?);
    let owner = body_bytes(body)?;
    let input = owner.as_bytes();
    let read = || ids::read_body(input, options).map(|plan| (Splice::new(input, &plan), plan));
    let (splice, plan) = detached(py, input.len(), read).map_err(|error| request_error(py, error))?;
    if plan.needs_mending() {
        let mend = || ids::mend_body(splice.map(|splice| splice.to_vec()).as_deref().unwrap_or(input), &plan);
        let mended = detached(py, input.len(), mend).map_err(|error| request_error(py, error))?;
        return result(&PyBytes::new(py, &mended), plan);
    }
    match splice {
        Some(splice) => result(&spliced(py, &splice)?, plan),
        None => result(body, plan),
    }
}

/// Adds the request side's functions to the extension module.
pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(rewrite_ids, module)?)?;
    module.add_function(wrap_pyfunction!(messages::rewrite_messages, module)?)
}

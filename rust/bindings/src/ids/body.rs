//! `rewrite_ids` and `scan_request`, which take a request as bytes.

use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyList, PyMemoryView};
use pyo3::{ffi, intern};
use toolwire_core::ids::{self, Options, RequestError, Rewrite, Shape, Splice};

use super::report::{id_string, result};
use super::table::{shape_named, target_named};
use crate::input::{as_bytes, detached};

fn request_error(py: Python<'_>, error: RequestError) -> PyErr {
    static CLASS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let class = CLASS.import(py, "toolwire._errors", "RequestError");
    class.and_then(|class| class.call1((error.message, error.offset))).map_or_else(|error| error, PyErr::from_value)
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
fn spliced<'py>(py: Python<'py>, splice: &Splice, body: &[u8]) -> PyResult<Bound<'py, PyAny>> {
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
        for piece in splice.pieces(body) {
            let (filled, after) = std::mem::take(&mut rest).split_at_mut(piece.len());
            // SAFETY: `filled` is as long as `piece`, and lies in the new object, which `piece` does not.
            unsafe { filled.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(piece.as_ptr(), piece.len()) };
            rest = after;
        }
        assert!(rest.is_empty(), "the pieces add up to the output's length");
    });
    Ok(bytes)
}

/// `given` is the caller's object, and `input` its bytes.
fn finish<'py>(given: &Bound<'py, PyAny>, input: &[u8], rewrite: Rewrite) -> PyResult<Bound<'py, PyAny>> {
    match rewrite.splice {
        Some(splice) => result(&spliced(given.py(), &splice, input)?, rewrite.report),
        None => result(given, rewrite.report),
    }
}

/// Makes the tool-call IDs in a JSON request body legal for `target`, unique and paired. No other byte changes.
///
/// `wire` names the body's shape, which is otherwise found from the body. `repair` also mends all else that the target
/// is known to refuse in a history. `model` takes the place of the body's.
#[pyfunction]
#[pyo3(signature = (body, target = "anthropic", *, wire = None, repair = false, model = None))]
pub fn rewrite_ids<'py>(
    body: &Bound<'py, PyAny>,
    target: &str,
    wire: Option<&str>,
    repair: bool,
    model: Option<&str>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, options) = (body.py(), Options { target: target_named(target)?, repair });
    let (shape, owner) = (wire.map(shape_named).transpose()?, body_bytes(body)?);
    let input = owner.as_bytes();
    let rewrite = detached(py, input.len(), || Rewrite::new(input, shape, options, model));
    finish(body, input, rewrite.map_err(|error| request_error(py, error))?)
}

/// What one reading of a request shows. The target can then be chosen, and the request rewritten without another.
#[pyclass(frozen, module = "toolwire._native")]
pub struct Scan {
    given: Py<PyAny>,
    bytes: Py<PyBytes>,
    /// The first `rewrite` uses it up, and a later one reads the body again.
    scan: Mutex<Option<ids::Scan>>,
    shape: Option<Shape>,
    #[pyo3(get)]
    has_shape: bool,
    #[pyo3(get)]
    model: Option<String>,
    #[pyo3(get)]
    stream: bool,
}

#[pymethods]
impl Scan {
    #[getter]
    fn wire(&self) -> Option<&'static str> {
        self.shape.map(Shape::name)
    }

    /// The `Rewrite`, and the IDs that the history's calls then have. Without a target nothing changes.
    #[pyo3(signature = (target, *, repair = false, model = None))]
    fn rewrite<'py>(
        &self,
        py: Python<'py>,
        target: Option<&str>,
        repair: bool,
        model: Option<&str>,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyList>)> {
        let options = target.map(target_named).transpose()?.map(|target| Options { target, repair });
        let (input, scan) = (self.bytes.as_bytes(py), self.scan.lock().ok().and_then(|mut scan| scan.take()));
        let rewrite = detached(py, input.len(), || match (scan, self.shape, options) {
            // The body shows no shape, so the target's own applies.
            (_, None, Some(options)) => Rewrite::new(input, None, options, model),
            (Some(scan), ..) => Ok(scan.rewrite(input, options, model)),
            (None, ..) => Ok(ids::Scan::new(input, self.shape)?.rewrite(input, options, model)),
        });
        let rewrite = rewrite.map_err(|error| request_error(py, error))?;
        let call_ids = rewrite.call_ids().map(|id| id_string(py, id)).collect::<PyResult<Vec<_>>>()?;
        Ok((finish(self.given.bind(py), input, rewrite)?, PyList::new(py, call_ids)?))
    }
}

/// Reads a JSON request body once. `wire` names its shape, which is otherwise found from the body.
#[pyfunction]
#[pyo3(signature = (body, wire = None))]
pub fn scan_request(body: &Bound<'_, PyAny>, wire: Option<&str>) -> PyResult<Scan> {
    let (py, shape, bytes) = (body.py(), wire.map(shape_named).transpose()?, body_bytes(body)?);
    let input = bytes.as_bytes();
    let scan = detached(py, input.len(), || ids::Scan::new(input, shape)).map_err(|error| request_error(py, error))?;
    Ok(Scan {
        given: body.clone().unbind(),
        bytes: bytes.unbind(),
        shape: scan.shape(),
        has_shape: scan.has_shape(),
        model: scan.model().map(str::to_owned),
        stream: scan.stream(),
        scan: Mutex::new(Some(scan)),
    })
}

//! The `Rewrite` that both functions return.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyList, PyString, PyTuple};
use toolwire_core::ids;

/// An ID as `str`, lone surrogates included.
pub fn id_string<'py>(py: Python<'py>, id: &[u8]) -> PyResult<Bound<'py, PyString>> {
    PyString::from_bytes(py, id)
        .or_else(|_| PyString::from_encoded_object(&PyBytes::new(py, id), Some(c"utf-8"), Some(c"surrogatepass")))
}

/// Makes a `Rewrite`'s changes and notices when they are asked for.
#[pyclass(frozen, module = "toolwire._native")]
struct Report(ids::Report);

#[pymethods]
impl Report {
    fn changes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        static CLASS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (class, list) = (CLASS.import(py, "toolwire._rewrite", "Change")?, PyList::empty(py));
        let string = |id: Option<&[u8]>| id.map(|id| id_string(py, id)).transpose();
        for change in self.0.changes() {
            list.append(class.call1((self.0.path(change.at), string(change.old)?, string(change.new)?))?)?;
        }
        Ok(list)
    }

    fn notices<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        static CLASS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (class, list) = (CLASS.import(py, "toolwire._events", "Notice")?, PyList::empty(py));
        self.0.notices().into_iter().try_for_each(|notice| list.append(class.call1(notice)?))?;
        Ok(list)
    }
}

pub fn result<'py>(body: &Bound<'py, PyAny>, report: ids::Report) -> PyResult<Bound<'py, PyAny>> {
    static CLASS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = body.py();
    let report =
        if report.is_quiet() { PyTuple::empty(py).into_any() } else { Bound::new(py, Report(report))?.into_any() };
    CLASS.import(py, "toolwire._rewrite", "Rewrite")?.call1((body, &report, &report))
}

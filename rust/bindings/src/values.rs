//! JSON as Python values.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};
use toolwire_core::json::{Document, Kind, Value, string};

/// `bytes` as `str`, with U+FFFD for what is not UTF-8.
#[inline]
pub fn text<'py>(py: Python<'py>, bytes: &[u8]) -> Bound<'py, PyAny> {
    PyString::from_bytes(py, bytes).unwrap_or_else(|_| PyString::new(py, &string::lossy(bytes))).into_any()
}

/// Reads JSON that the core has checked or written.
pub fn read<T>(json: &[u8], reader: impl FnOnce(Value) -> PyResult<T>) -> PyResult<T> {
    let document =
        Document::parse(json, usize::MAX).map_err(|_| PyValueError::new_err("JSON over 4 GiB can't be read"))?;
    reader(document.root())
}

fn key<'py>(py: Python<'py>, member: Value) -> Bound<'py, PyAny> {
    text(py, member.key_text().as_bytes())
}

/// A scalar, or an empty container.
fn shallow<'py>(py: Python<'py>, value: Value) -> PyResult<Bound<'py, PyAny>> {
    match value.kind() {
        Kind::Null => Ok(py.None().into_bound(py)),
        Kind::Bool => value.is_true().into_bound_py_any(py),
        Kind::String if value.has_escapes() => Ok(text(py, value.text().as_bytes())),
        Kind::String => Ok(text(py, value.body())),
        Kind::Array => Ok(PyList::empty(py).into_any()),
        Kind::Object => Ok(PyDict::new(py).into_any()),
        Kind::Number => match value.int() {
            Some(number) => number.into_bound_py_any(py),
            None => {
                let spelling = string::lossy(value.raw());
                match spelling.parse::<i128>() {
                    Ok(number) => number.into_bound_py_any(py),
                    Err(_) => spelling.parse::<f64>()?.into_bound_py_any(py),
                }
            }
        },
    }
}

pub fn to_python<'py>(py: Python<'py>, value: Value) -> PyResult<Bound<'py, PyAny>> {
    let root = shallow(py, value)?;
    // Containers wait here to be filled, as recursion would bound the depth.
    let mut unfilled = Vec::new();
    let mut next = Some((value, root.clone()));
    while let Some((value, container)) = next {
        for child in value.children() {
            let object = shallow(py, child)?;
            match container.cast::<PyDict>() {
                Ok(members) => members.set_item(key(py, child), &object)?,
                Err(_) => container.cast::<PyList>()?.append(&object)?,
            }
            if child.children().next().is_some() {
                unfilled.push((child, object));
            }
        }
        next = unfilled.pop();
    }
    Ok(root)
}

//! JSON as Python values.

use std::borrow::Cow;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use toolwire_core::json::{Document, Kind, Value, string};

use crate::strings::{common, text};

/// Reads JSON that the core has checked or written.
pub fn read<T>(json: &[u8], reader: impl FnOnce(Value) -> PyResult<T>) -> PyResult<T> {
    let document =
        Document::parse(json, usize::MAX).map_err(|_| PyValueError::new_err("JSON over 4 GiB can't be read"))?;
    reader(document.root())
}

/// The value of JSON that the core has checked. A long signature is usual, and need not be checked again.
pub fn json_to_python<'py>(py: Python<'py>, json: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    match json {
        [b'"', body @ .., b'"'] if string::find_special(body, 0) == body.len() => text(py, body),
        _ => read(json, |value| to_python(py, value)),
    }
}

/// `text` deals with the encoding of a key that has no escapes.
fn key(member: Value) -> Cow<[u8]> {
    match member.key() {
        Cow::Owned(_) => member.key_text().into_owned().into_bytes().into(),
        plain => plain,
    }
}

/// A scalar, or an empty container.
fn shallow<'py>(py: Python<'py>, value: Value) -> PyResult<Bound<'py, PyAny>> {
    match value.kind() {
        Kind::Null => Ok(py.None().into_bound(py)),
        Kind::Bool => value.is_true().into_bound_py_any(py),
        Kind::String if value.has_escapes() => text(py, value.text().as_bytes()),
        Kind::String => text(py, value.body()),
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
                Ok(members) => members.set_item(common(py, &key(child))?, &object)?,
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

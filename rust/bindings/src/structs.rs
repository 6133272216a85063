//! Makes instances of the event classes, which are `msgspec.Struct`s.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;

/// A class in `toolwire._events` with `N` fields.
pub struct Struct<const N: usize> {
    name: &'static str,
    class: PyOnceLock<Py<PyAny>>,
}

impl<const N: usize> Struct<N> {
    pub const fn named(name: &'static str) -> Self {
        Self { name, class: PyOnceLock::new() }
    }

    #[inline]
    pub fn make<'py>(&self, py: Python<'py>, fields: [Bound<'py, PyAny>; N]) -> PyResult<Bound<'py, PyAny>> {
        self.class.import(py, "toolwire._events", self.name)?.call1(PyTuple::new(py, fields)?)
    }
}

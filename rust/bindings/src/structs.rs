//! Makes instances of the event classes, which are `msgspec.Struct`s.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// A class in `toolwire._events`.
pub struct Struct {
    name: &'static str,
    class: PyOnceLock<Py<PyAny>>,
}

impl Struct {
    pub const fn named(name: &'static str) -> Self {
        Self { name, class: PyOnceLock::new() }
    }

    #[inline(always)]
    pub fn make<'py>(&self, py: Python<'py>, fields: impl PyCallArgs<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.class.import(py, "toolwire._events", self.name)?.call1(fields)
    }
}

//! `FrameParser`.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyList;
use toolwire_core::event::Fault;
use toolwire_core::sse::frames::{self, Frame};

use crate::structs::Struct;
use crate::values::text;
use crate::{events, input};

/// A field that mostly stays the same from frame to frame, so that its string can be used again.
#[derive(Default)]
struct Repeated {
    bytes: Vec<u8>,
    string: Option<Py<PyAny>>,
}

impl Repeated {
    #[inline]
    fn get<'py>(&mut self, py: Python<'py>, bytes: &[u8]) -> Bound<'py, PyAny> {
        if let Some(string) = self.string.as_ref().filter(|_| self.bytes == bytes) {
            return string.bind(py).clone();
        }
        bytes.clone_into(&mut self.bytes);
        self.string.insert(text(py, bytes).unbind()).bind(py).clone()
    }
}

/// Turns bytes into server-sent events, by the WHATWG rules.
#[pyclass(module = "toolwire")]
pub struct FrameParser {
    core: frames::FrameParser,
    fault: Option<Fault>,
    event: Repeated,
    id: Repeated,
}

impl FrameParser {
    fn check(&self, py: Python<'_>) -> PyResult<()> {
        self.fault.as_ref().map_or(Ok(()), |fault| Err(PyErr::from_value(events::error(py, fault)?)))
    }
}

#[pymethods]
impl FrameParser {
    #[new]
    #[pyo3(signature = (*, limits = None))]
    fn new(py: Python<'_>, limits: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let core = frames::FrameParser::new(input::limits(py, limits)?);
        Ok(Self { core, fault: None, event: Repeated::default(), id: Repeated::default() })
    }

    /// Returns the frames that `chunk` completes. A `LimitError` is raised once those before it have been returned.
    #[pyo3(signature = (chunk, /))]
    fn feed<'py>(&mut self, chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        static FRAME: Struct<4> = Struct::named("Frame");
        let (py, owner) = (chunk.py(), input::as_bytes(chunk)?);
        self.check(py)?;
        let (list, mut added) = (PyList::empty(py), Ok(()));
        let mut add = |frame: Frame| {
            let (event, id) = (self.event.get(py, frame.event), self.id.get(py, frame.id));
            list.append(FRAME.make(py, [event, text(py, frame.data), id, frame.retry.into_bound_py_any(py)?])?)
        };
        self.fault = self
            .core
            .feed(owner.as_bytes(), |frame| added = add(frame).and(std::mem::replace(&mut added, Ok(()))))
            .err();
        added?;
        if list.is_empty() { self.check(py).map(|()| list) } else { Ok(list) }
    }

    /// Ends the input. The rules discard an unfinished frame, so the list is empty.
    fn close<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.check(py).map(|()| PyList::empty(py))
    }
}

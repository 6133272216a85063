//! `FrameParser`.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use toolwire_core::fault::Fault;
use toolwire_core::framing::whatwg::{self, Frame};

use crate::strings::text;
use crate::structs::Struct;
use crate::{events, input};

/// A field that mostly stays the same from frame to frame, so that its string can be used again.
#[derive(Default)]
struct Repeated {
    bytes: Vec<u8>,
    string: Option<Py<PyAny>>,
}

impl Repeated {
    #[inline]
    fn get<'py>(&mut self, py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyAny>> {
        // An empty vector points nowhere, and AVX-512's `memcmp` takes 140 ns to read nothing from there.
        let same = if bytes.is_empty() { self.bytes.is_empty() } else { self.bytes == bytes };
        if let Some(string) = self.string.as_ref().filter(|_| same) {
            return Ok(string.bind(py).clone());
        }
        bytes.clone_into(&mut self.bytes);
        Ok(self.string.insert(text(py, bytes)?.unbind()).bind(py).clone())
    }
}

/// Turns bytes into server-sent events, by the WHATWG rules.
#[pyclass(module = "toolwire")]
pub struct FrameParser {
    core: whatwg::FrameParser,
    fault: Option<Fault>,
    event: Repeated,
    id: Repeated,
}

impl FrameParser {
    /// Fills `frames`, which is empty.
    #[inline]
    pub fn read(&mut self, chunk: &Bound<'_, PyBytes>, frames: &mut Vec<Py<PyAny>>) -> PyResult<()> {
        static FRAME: Struct = Struct::named("Frame");
        let py = chunk.py();
        self.check(py)?;
        let mut make = |frame: Frame| {
            let (event, id) = (self.event.get(py, frame.event)?, self.id.get(py, frame.id)?);
            FRAME.make(py, (event, text(py, frame.data)?, id, frame.retry.into_bound_py_any(py)?))
        };
        let mut failure = None;
        let take =
            |frame: Frame| make(frame).map_or_else(|error| failure = Some(error), |frame| frames.push(frame.unbind()));
        self.fault = self.core.feed(chunk.as_bytes(), take).err();
        match failure {
            Some(error) => Err(error),
            None if frames.is_empty() => self.check(py),
            None => Ok(()),
        }
    }

    #[inline]
    pub fn check(&self, py: Python<'_>) -> PyResult<()> {
        self.fault.as_ref().map_or(Ok(()), |fault| Err(PyErr::from_value(events::error(py, fault)?)))
    }
}

#[pymethods]
impl FrameParser {
    #[new]
    #[pyo3(signature = (*, limits = None))]
    pub fn new(limits: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let core = whatwg::FrameParser::new(input::limits(limits)?);
        Ok(Self { core, fault: None, event: Repeated::default(), id: Repeated::default() })
    }

    /// Returns the frames that `chunk` completes. A `LimitError` is raised once those before it have been returned.
    #[pyo3(signature = (chunk, /))]
    fn feed<'py>(&mut self, chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        let mut frames = Vec::new();
        self.read(&input::as_bytes(chunk)?, &mut frames)?;
        PyList::new(chunk.py(), frames)
    }

    /// Ends the input. The rules discard an unfinished frame, so the list is empty.
    fn close<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.check(py).map(|()| PyList::empty(py))
    }
}

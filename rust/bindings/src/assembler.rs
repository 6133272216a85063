//! `Assembler`.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyList, PyString};
use toolwire_core::assembler;
use toolwire_core::reply::Options;

use crate::{events, input};

/// Turns one reply's bytes into events. It never raises for what the stream holds: a fault is `Finish.error`.
#[pyclass(module = "toolwire")]
pub struct Assembler(pub assembler::Assembler);

impl Assembler {
    /// Returns the chunk's only event if that is plain text. Any other events are left in the core.
    #[inline(always)]
    pub fn read<'py>(&mut self, chunk: &Bound<'py, PyBytes>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, bytes) = (chunk.py(), chunk.as_bytes());
        if bytes.len() < input::DETACH_BYTES {
            return self.0.feed_for_text(bytes).map(|text| events::plain_text(py, text)).transpose();
        }
        py.detach(|| self.0.feed(bytes));
        Ok(None)
    }

    #[inline]
    fn take_events<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let list = events::list(py, self.0.wire(), self.0.reply());
        self.0.clear_events();
        list
    }
}

#[pymethods]
impl Assembler {
    #[new]
    #[pyo3(signature = (wire, *, text = true, previews = false, turn = false, limits = None))]
    pub fn new(
        wire: &str,
        text: bool,
        previews: bool,
        turn: bool,
        limits: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let options = Options { text, previews, turn };
        Ok(Self(assembler::Assembler::new(input::wire(wire)?, options, input::limits(limits)?)))
    }

    /// Takes the next bytes, cut anywhere, and returns the events that they complete.
    #[pyo3(signature = (chunk, /))]
    fn feed<'py>(&mut self, chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        match self.read(&input::as_bytes(chunk)?)? {
            Some(text) => PyList::new(chunk.py(), [text]),
            None => self.take_events(chunk.py()),
        }
    }

    /// Takes one payload that is already framed, such as a WebSocket message or an event that boto3 has decoded.
    #[pyo3(signature = (data, /))]
    fn feed_payload<'py>(&mut self, data: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        let py = data.py();
        let owner = match data.cast::<PyString>() {
            Ok(text) => text
                .encode_utf8()
                .or_else(|_| input::as_bytes(&text.call_method1("encode", ("utf-8", "surrogatepass"))?))?,
            Err(_) if data.is_instance_of::<PyDict>() => {
                // This writes `bytes` as base64, as they were on the wire before boto3 decoded them.
                static ENCODE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
                ENCODE.import(py, "msgspec.json", "encode")?.call1((data,))?.cast_into()?
            }
            Err(_) => input::as_bytes(data)?,
        };
        let bytes = owner.as_bytes();
        input::detached(py, bytes.len(), || self.0.feed_payload(bytes));
        self.take_events(py)
    }

    /// Ends the input, and returns the last events.
    fn close<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.0.close();
        self.take_events(py)
    }

    /// The usage so far.
    #[getter]
    fn usage<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        events::usage(py, self.0.wire(), self.0.reply())
    }
}

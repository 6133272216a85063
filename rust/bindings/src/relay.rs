//! `Relay`.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyList, PyString};
use pyo3::{PyTraverseError, PyVisit};
use toolwire_core::relay::{self, Hook, Question};

use crate::{events, input};

/// Turns one reply's bytes into bytes that are right for a client that only appends deltas.
#[pyclass(module = "toolwire")]
pub struct Relay {
    core: relay::Relay,
    pub on_call: Option<Py<PyAny>>,
}

fn ask(on_call: &Bound<'_, PyAny>, question: Question) -> PyResult<Option<String>> {
    static ASK: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = on_call.py();
    let event = match question {
        Question::Call(call) => events::call(py, call)?,
        Question::Item(item) => events::item(py, item)?,
    };
    ASK.import(py, "toolwire._on_call", "ask")?.call1((on_call, event))?.extract()
}

impl Relay {
    #[inline]
    pub fn read<'py>(&mut self, chunk: Bound<'py, PyBytes>) -> PyResult<Bound<'py, PyBytes>> {
        let (py, bytes) = (chunk.py(), chunk.as_bytes());
        self.step(py, bytes.len(), |core, hook| core.feed(bytes, hook))?;
        Ok(self.take_output(py, Some(chunk)))
    }

    /// Runs one step of the core, which reads `size` bytes.
    #[inline]
    fn step(&mut self, py: Python<'_>, size: usize, step: impl FnOnce(&mut relay::Relay, Hook) + Send) -> PyResult<()> {
        let Self { core, on_call } = self;
        let Some(on_call) = on_call else {
            input::detached(py, size, || step(core, None));
            return Ok(());
        };
        // Only the likes of KeyboardInterrupt get past `ask`. They refuse the call, and are then raised.
        let mut interruption = None;
        let mut hook = |question: Question| {
            ask(on_call.bind(py), question).unwrap_or_else(|error| {
                interruption = Some(error);
                Some("the check of a tool call was interrupted".into())
            })
        };
        step(core, Some(&mut hook));
        interruption.map_or(Ok(()), Err)
    }

    /// A chunk that passes unchanged is given back, not copied.
    #[inline]
    fn take_output<'py>(&mut self, py: Python<'py>, chunk: Option<Bound<'py, PyBytes>>) -> Bound<'py, PyBytes> {
        let output = self.core.output();
        let bytes = chunk.filter(|chunk| chunk.as_bytes() == output).unwrap_or_else(|| PyBytes::new(py, output));
        self.core.clear_output();
        bytes
    }
}

#[pymethods]
impl Relay {
    #[new]
    #[pyo3(signature = (wire, *, on_call = None, limits = None))]
    pub fn new(
        py: Python<'_>,
        wire: &str,
        on_call: Option<Bound<'_, PyAny>>,
        limits: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        if on_call.as_ref().is_some_and(|on_call| !on_call.is_callable()) {
            return Err(PyTypeError::new_err("on_call must be callable"));
        }
        Ok(Self {
            core: relay::Relay::new(input::wire(wire)?, input::limits(py, limits)?),
            on_call: on_call.map(Bound::unbind),
        })
    }

    /// Takes the next bytes, cut anywhere, and returns the bytes to send.
    #[pyo3(signature = (chunk, /))]
    fn feed<'py>(&mut self, chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
        self.read(input::as_bytes(chunk)?)
    }

    /// Ends the input, and returns the last bytes to send.
    pub fn close<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        self.step(py, 0, |core, hook| core.close(hook))?;
        Ok(self.take_output(py, None))
    }

    /// Returns the bytes that end the stream with an error, or none if it has ended.
    pub fn abort<'py>(&mut self, message: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyBytes>> {
        let (py, message) = (message.py(), message.to_string_lossy());
        self.step(py, 0, |core, hook| core.abort(&message, hook))?;
        Ok(self.take_output(py, None))
    }

    /// Drains the calls, items, notices and `Finish` seen so far.
    fn take_events<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let list = events::list(py, self.core.reply());
        self.core.clear_events();
        list
    }

    /// The usage so far.
    #[getter]
    fn usage<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        events::usage(py, self.core.reply())
    }

    /// Whether the relay has ended the stream with an error of its own, and will give no more bytes.
    #[getter]
    pub fn failed(&self) -> bool {
        self.core.failed()
    }

    // A hook is often a method of the object that holds the relay. That cycle is broken on the hook's side, since a
    // relay that had lost its hook would let every call through.
    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.on_call)
    }
}

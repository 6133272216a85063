//! `Relay` and `mend_reply`.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyList, PyString};
use pyo3::{PyTraverseError, PyVisit};
use toolwire_core::relay::{self, Hook, Options, Question};
use toolwire_core::wires::Wire;

use crate::structs::Struct;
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

/// Runs `work`, which reads `size` bytes, with `on_call` as its hook.
#[inline]
fn with_hook<T: Send>(
    py: Python<'_>,
    on_call: Option<&Bound<'_, PyAny>>,
    size: usize,
    work: impl FnOnce(Hook) -> T + Send,
) -> PyResult<T> {
    let Some(on_call) = on_call else { return Ok(input::detached(py, size, || work(None))) };
    // Only the likes of KeyboardInterrupt get past `ask`. They refuse the call, and are then raised.
    let mut interruption = None;
    let mut hook = |question: Question| {
        ask(on_call, question).unwrap_or_else(|error| {
            interruption = Some(error);
            Some("the check of a tool call was interrupted".into())
        })
    };
    let result = work(Some(&mut hook));
    interruption.map_or(Ok(result), Err)
}

fn check_hook(on_call: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
    match on_call {
        Some(on_call) if !on_call.is_callable() => Err(PyTypeError::new_err("on_call must be callable")),
        _ => Ok(()),
    }
}

/// Mends the calls in a reply that is not streamed. A sound body comes back as the same object.
#[pyfunction]
#[pyo3(signature = (body, wire, *, on_call = None, taken_ids = None, limits = None))]
pub fn mend_reply<'py>(
    body: Bound<'py, PyAny>,
    wire: &str,
    on_call: Option<&Bound<'py, PyAny>>,
    taken_ids: Option<&Bound<'py, PyAny>>,
    limits: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    static MENDED: Struct = Struct::named("MendedReply");
    check_hook(on_call)?;
    let (py, owner, wire) = (body.py(), input::as_bytes(&body)?, input::wire(wire)?);
    let (bytes, taken_ids, limits) = (owner.as_bytes(), input::taken_ids(taken_ids)?, input::limits(limits)?);
    let mended = with_hook(py, on_call, bytes.len(), |hook| relay::mend_reply(bytes, wire, taken_ids, limits, hook))?;
    let body = mended.body.map_or(body, |mended| PyBytes::new(py, &mended).into_any());
    let error = mended.failure.map(|failure| (failure.code, failure.message));
    MENDED.make(py, (body, events::list(py, wire, &mended.reply)?, error))
}

impl Relay {
    #[inline]
    pub fn for_wire(
        wire: Wire,
        on_call: Option<Bound<'_, PyAny>>,
        live: bool,
        taken_ids: Option<&Bound<'_, PyAny>>,
        limits: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        check_hook(on_call.as_ref())?;
        if live && on_call.is_some() {
            return Err(PyValueError::new_err(
                "live can't be used with on_call, which must see a call before any of it is sent",
            ));
        }
        let options = Options { live, screened: on_call.is_some(), taken_ids: input::taken_ids(taken_ids)? };
        Ok(Self { core: relay::Relay::new(wire, options, input::limits(limits)?), on_call: on_call.map(Bound::unbind) })
    }

    #[inline]
    pub fn read<'py>(&mut self, chunk: Bound<'py, PyBytes>) -> PyResult<Bound<'py, PyBytes>> {
        let (py, bytes) = (chunk.py(), chunk.as_bytes());
        if self.core.feed_unchanged(bytes) {
            return Ok(chunk);
        }
        self.step(py, bytes.len(), |core, hook| core.feed(bytes, hook))?;
        Ok(self.take_output(py, Some(chunk)))
    }

    /// Runs one step of the core, which reads `size` bytes.
    #[inline]
    fn step(&mut self, py: Python<'_>, size: usize, step: impl FnOnce(&mut relay::Relay, Hook) + Send) -> PyResult<()> {
        let core = &mut self.core;
        with_hook(py, self.on_call.as_ref().map(|on_call| on_call.bind(py)), size, |hook| step(core, hook))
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
    #[pyo3(signature = (wire, *, on_call = None, live = false, taken_ids = None, limits = None))]
    fn new(
        wire: &str,
        on_call: Option<Bound<'_, PyAny>>,
        live: bool,
        taken_ids: Option<&Bound<'_, PyAny>>,
        limits: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        Self::for_wire(input::wire(wire)?, on_call, live, taken_ids, limits)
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
        let list = events::list(py, self.core.wire(), self.core.reply());
        self.core.clear_events();
        list
    }

    /// The usage so far.
    #[getter]
    fn usage<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        events::usage(py, self.core.wire(), self.core.reply())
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

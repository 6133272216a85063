//! `frames`, `events` and `relay` with no Python between the source and the caller. The twin's are generators.

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyIterator, PyList};
use pyo3::{PyTraverseError, PyVisit, intern};
use toolwire_core::model::Event;
use toolwire_core::reply::Options;

use crate::assembler::Assembler;
use crate::frames::FrameParser;
use crate::input::{self, into_bytes};
use crate::relay::Relay;

type Next<'py> = PyResult<Option<Bound<'py, PyAny>>>;

/// The caller's chunks, until they are closed.
struct Source(Option<(Py<PyAny>, Py<PyIterator>)>);

impl Source {
    fn new(chunks: Bound<'_, PyAny>) -> PyResult<Self> {
        let iterator = chunks.try_iter()?;
        Ok(Self(Some((chunks.unbind(), iterator.unbind()))))
    }

    #[inline]
    fn next<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        let Some((_, iterator)) = &self.0 else { return Ok(None) };
        iterator.bind(py).clone().next().map(|chunk| into_bytes(chunk?)).transpose()
    }

    fn close(&mut self, py: Python<'_>) -> PyResult<()> {
        let chunks = self.0.take().map(|(chunks, _)| chunks.into_bound(py));
        // A list has no `close`, and finding that out would cost an exception.
        match chunks.filter(|chunks| !chunks.is_exact_instance_of::<PyList>()) {
            Some(chunks) => chunks.getattr_opt(intern!(py, "close"))?.map_or(Ok(()), |close| close.call0().map(drop)),
            None => Ok(()),
        }
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        if self.0.is_some() {
            Python::try_attach(|py| {
                let unwinding = PyErr::take(py);
                self.close(py).unwrap_or_else(|error| error.write_unraisable(py, None));
                unwinding.into_iter().for_each(|error| error.restore(py));
            });
        }
    }
}

// There is one for each stream, so a box would only add an allocation.
#[allow(clippy::large_enum_variant)]
enum Machine {
    Frames { parser: FrameParser, ready: Vec<Py<PyAny>> },
    Events { assembler: Assembler, taken: usize },
    Relay { relay: Relay, broken_by: Option<PyErr> },
    Ended,
}

/// A lazy iterator that closes its source when it ends, is closed or is dropped.
#[pyclass(module = "toolwire")]
pub struct Iterator {
    source: Source,
    machine: Machine,
}

impl Iterator {
    #[inline]
    fn advance<'py>(&mut self, py: Python<'py>) -> Next<'py> {
        let source = &mut self.source;
        match &mut self.machine {
            Machine::Frames { parser, ready } => next_frame(py, source, parser, ready),
            Machine::Events { assembler, taken } => next_event(py, source, assembler, taken),
            Machine::Relay { relay, broken_by } => next_output(py, source, relay, broken_by),
            Machine::Ended => Ok(None),
        }
    }
}

#[inline]
fn next_frame<'py>(
    py: Python<'py>,
    source: &Source,
    parser: &mut FrameParser,
    ready: &mut Vec<Py<PyAny>>,
) -> Next<'py> {
    while ready.is_empty() {
        let Some(chunk) = source.next(py)? else { return parser.check(py).map(|()| None) };
        parser.read(&chunk, ready)?;
        ready.reverse();
    }
    Ok(ready.pop().map(|frame| frame.into_bound(py)))
}

#[inline]
fn next_event<'py>(py: Python<'py>, source: &mut Source, assembler: &mut Assembler, taken: &mut usize) -> Next<'py> {
    while *taken == assembler.0.reply().events.list.len() {
        if assembler.0.reply().finished {
            return Ok(None);
        }
        *taken = 0;
        assembler.0.clear_events();
        let Some(chunk) = source.next(py)? else {
            assembler.0.close();
            continue;
        };
        if let Some(text) = assembler.read(&chunk)? {
            return Ok(Some(text));
        }
    }
    let reply = assembler.0.reply();
    let event = &reply.events.list[*taken];
    *taken += 1;
    let object = crate::events::event(py, assembler.0.wire(), reply, event)?;
    if matches!(event, Event::Finish) {
        source.close(py)?;
        if reply.fault.is_some() {
            return Err(PyErr::from_value(object.getattr(intern!(py, "error"))?));
        }
    }
    Ok(Some(object))
}

#[inline]
fn next_output<'py>(
    py: Python<'py>,
    source: &mut Source,
    relay: &mut Relay,
    broken_by: &mut Option<PyErr>,
) -> Next<'py> {
    while source.0.is_some() {
        let (output, goes_on) = match source.next(py) {
            Ok(Some(chunk)) => (relay.read(chunk)?, !relay.failed()),
            Ok(None) => (relay.close(py)?, false),
            Err(error) if error.is_instance_of::<PyException>(py) => {
                *broken_by = Some(error);
                (relay.abort(py.import("toolwire._errors")?.getattr("SOURCE_FAILED")?.cast()?)?, false)
            }
            Err(interruption) => return Err(interruption),
        };
        if !goes_on {
            source.close(py)?;
        }
        if !output.as_bytes().is_empty() {
            return Ok(Some(output.into_any()));
        }
    }
    broken_by.take().map_or(Ok(None), Err)
}

#[pymethods]
impl Iterator {
    fn __iter__(iterator: Py<Self>) -> Py<Self> {
        iterator
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> Next<'py> {
        match self.advance(py) {
            Ok(Some(object)) => Ok(Some(object)),
            ended => ended.and(self.close(py).map(|()| None)),
        }
    }

    /// Stops early, and closes the source.
    fn close(&mut self, py: Python<'_>) -> PyResult<()> {
        self.machine = Machine::Ended;
        self.source.close(py)
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        if let Machine::Relay { relay, .. } = &self.machine {
            visit.call(&relay.on_call)?;
        }
        self.source.0.iter().try_for_each(|(chunks, iterator)| visit.call(chunks).and(visit.call(iterator)))
    }

    fn __clear__(&mut self) {
        (self.machine, self.source.0) = (Machine::Ended, None);
    }
}

/// The server-sent events in `chunks`, by the WHATWG rules.
#[pyfunction]
#[pyo3(signature = (chunks, *, limits = None))]
pub fn frames(chunks: Bound<'_, PyAny>, limits: Option<&Bound<'_, PyAny>>) -> PyResult<Iterator> {
    let machine = Machine::Frames { parser: FrameParser::new(limits)?, ready: Vec::new() };
    Ok(Iterator { machine, source: Source::new(chunks)? })
}

/// The events of one reply, up to its `Finish`. A fault is raised in place of that.
#[pyfunction]
#[pyo3(signature = (chunks, wire = None, *, text = true, previews = false, turn = false, limits = None))]
pub fn events(
    chunks: Bound<'_, PyAny>,
    wire: Option<&str>,
    text: bool,
    previews: bool,
    turn: bool,
    limits: Option<&Bound<'_, PyAny>>,
) -> PyResult<Iterator> {
    let ((chunks, wire), options) = (input::chunks(chunks, wire)?, Options { text, previews, turn });
    let assembler = Assembler(toolwire_core::assembler::Assembler::new(wire, options, input::limits(limits)?));
    Ok(Iterator { machine: Machine::Events { assembler, taken: 0 }, source: Source::new(chunks)? })
}

/// The bytes to send for one reply. If the source raises, so does this, after the wire's error event.
#[pyfunction]
#[pyo3(signature = (chunks, wire = None, *, on_call = None, live = false, taken_ids = None, limits = None))]
pub fn relay(
    chunks: Bound<'_, PyAny>,
    wire: Option<&str>,
    on_call: Option<Bound<'_, PyAny>>,
    live: bool,
    taken_ids: Option<&Bound<'_, PyAny>>,
    limits: Option<&Bound<'_, PyAny>>,
) -> PyResult<Iterator> {
    let (chunks, wire) = input::chunks(chunks, wire)?;
    let relay = Relay::for_wire(wire, on_call, live, taken_ids, limits)?;
    Ok(Iterator { machine: Machine::Relay { relay, broken_by: None }, source: Source::new(chunks)? })
}

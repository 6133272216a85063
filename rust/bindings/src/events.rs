//! The core's events as Python objects.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList, PyString};
use pyo3::{IntoPyObjectExt, intern};
use toolwire_core::calls::{Call, Source, Verdict};
use toolwire_core::event::{Correction, Event, Fault, FaultKind, Item, TextKind};
use toolwire_core::json::Draft;
use toolwire_core::reply::Reply;

use crate::structs::Struct;
use crate::values::{read, text, to_python};

type Object<'py> = PyResult<Bound<'py, PyAny>>;

#[inline]
pub fn int(py: Python<'_>, number: i64) -> Bound<'_, PyAny> {
    let Ok(number) = number.into_pyobject(py);
    number.into_any()
}

fn none(py: Python<'_>) -> Bound<'_, PyAny> {
    py.None().into_bound(py)
}

fn word<'py>(py: Python<'py>, word: &str) -> Bound<'py, PyAny> {
    text(py, word.as_bytes())
}

fn optional<'py>(py: Python<'py>, given: &str) -> Bound<'py, PyAny> {
    if given.is_empty() { none(py) } else { word(py, given) }
}

#[inline]
pub fn list<'py>(py: Python<'py>, reply: &Reply) -> PyResult<Bound<'py, PyList>> {
    if let [only] = &reply.events.list[..] {
        return PyList::new(py, [event(py, reply, only)?]);
    }
    let list = PyList::empty(py);
    reply.events.list.iter().try_for_each(|each| list.append(event(py, reply, each)?))?;
    Ok(list)
}

#[inline(always)]
pub fn event<'py>(py: Python<'py>, reply: &Reply, event: &Event) -> Object<'py> {
    static TEXT: Struct<2> = Struct::named("Text");
    static REASONING: Struct<2> = Struct::named("Reasoning");
    static REFUSAL: Struct<2> = Struct::named("Refusal");
    let Event::Text { kind, choice, text: range } = event else { return rare_event(py, reply, event) };
    let class = match kind {
        TextKind::Text => &TEXT,
        TextKind::Reasoning => &REASONING,
        TextKind::Refusal => &REFUSAL,
    };
    class.make(py, [text(py, &reply.events.text[range.clone()]), int(py, *choice)])
}

fn rare_event<'py>(py: Python<'py>, reply: &Reply, rare: &Event) -> Object<'py> {
    static STARTED: Struct<3> = Struct::named("ToolCallStarted");
    static DELTA: Struct<3> = Struct::named("ArgumentsDelta");
    let preview = |class: &Struct<3>, call: usize, shown: &[u8]| {
        let call = &reply.calls[call];
        class.make(py, [int(py, call.index as i64), int(py, call.choice), text(py, shown)])
    };
    match rare {
        Event::Text { .. } => event(py, reply, rare),
        Event::Settled { call: position } => call(py, &reply.calls[*position]),
        Event::Started { call, name } => preview(&STARTED, *call, name.as_bytes()),
        Event::Delta { call, text } => preview(&DELTA, *call, &reply.events.text[text.clone()]),
        Event::Item(built_in) => item(py, built_in),
        Event::Notice { call, correction } => notice(py, call.map(|call| &reply.calls[call]), *correction),
        Event::Finish => finish(py, reply),
    }
}

pub fn call<'py>(py: Python<'py>, call: &Call) -> Object<'py> {
    static WHOLE: Struct<8> = Struct::named("ToolCall");
    static BROKEN: Struct<6> = Struct::named("BrokenToolCall");
    static SOURCES: [PyOnceLock<Py<PyString>>; Source::ItemDone as usize + 1] = [const { PyOnceLock::new() }; _];
    let (index, id, name) = (int(py, call.index as i64), word(py, &call.id), word(py, &call.name));
    let (arguments, choice) = (text(py, call.arguments.settled()), int(py, call.choice));
    if let Verdict::Broken(reason) = call.verdict {
        return BROKEN.make(py, [index, id, name, arguments, choice, word(py, reason.name())]);
    }
    let kind = if call.arguments.custom { intern!(py, "custom") } else { intern!(py, "function") };
    let source = call.arguments.source;
    let source = SOURCES[source as usize].get_or_init(py, || PyString::intern(py, source.name()).unbind());
    let extra = PyDict::new(py);
    for (key, field) in call.extra.iter().flat_map(Draft::members) {
        if let Draft::Raw(json) = field {
            extra.set_item(key, read(json, |value| to_python(py, value))?)?;
        }
    }
    let (kind, source) = (kind.clone().into_any(), source.bind(py).clone().into_any());
    WHOLE.make(py, [index, id, name, arguments, kind, source, choice, extra.into_any()])
}

pub fn item<'py>(py: Python<'py>, item: &Item) -> Object<'py> {
    static ITEM: Struct<3> = Struct::named("Item");
    ITEM.make(py, [word(py, &item.kind), word(py, &item.json), item.needs_result.into_bound_py_any(py)?])
}

fn notice<'py>(py: Python<'py>, call: Option<&Call>, correction: Correction) -> Object<'py> {
    static NOTICE: Struct<2> = Struct::named("Notice");
    let (code, message) = correction.describe(call);
    NOTICE.make(py, [word(py, code), word(py, &message)])
}

pub fn usage<'py>(py: Python<'py>, reply: &Reply) -> Object<'py> {
    static USAGE: Struct<6> = Struct::named("Usage");
    if reply.usage.is_empty() {
        return Ok(none(py));
    }
    read(&reply.usage, |raw| {
        let tokens = reply.wire.tokens(raw);
        let counts = [tokens.input, tokens.output, tokens.cached, tokens.cache_write, tokens.reasoning];
        let [input, output, cached, cache_write, reasoning] = counts.map(|count| int(py, count));
        USAGE.make(py, [input, output, cached, cache_write, reasoning, to_python(py, raw)?])
    })
}

pub fn error<'py>(py: Python<'py>, fault: &Fault) -> Object<'py> {
    let errors = py.import(intern!(py, "toolwire._errors"))?;
    let class = match fault.kind {
        FaultKind::Protocol => "ProtocolError",
        FaultKind::Truncated => "TruncatedError",
        FaultKind::Limit => "LimitError",
        FaultKind::Provider => {
            return errors
                .call_method1("provider_error", (read(fault.message.as_bytes(), |error| to_python(py, error))?,));
        }
    };
    errors.call_method1(class, (&fault.message,))
}

fn finish<'py>(py: Python<'py>, reply: &Reply) -> Object<'py> {
    static FINISH: Struct<7> = Struct::named("Finish");
    let usage = usage(py, reply)?;
    let error = match &reply.fault {
        Some(fault) => error(py, fault).and_then(|error| error.setattr("usage", &usage).map(|()| error))?,
        None => none(py),
    };
    let turn = if reply.options.turn { read(&reply.wire.turn(reply), |turn| to_python(py, turn))? } else { none(py) };
    let (reason, provider_reason) =
        (word(py, reply.reason().name()), optional(py, &reply.first_choice.provider_reason));
    FINISH.make(
        py,
        [reason, provider_reason, usage, error, optional(py, &reply.response_id), optional(py, &reply.model), turn],
    )
}

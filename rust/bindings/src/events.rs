//! The core's events as Python objects.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use pyo3::{IntoPyObjectExt, intern};
use toolwire_core::calls::{Call, State};
use toolwire_core::fault::{Fault, FaultKind};
use toolwire_core::json::Draft;
use toolwire_core::model::{CallKind, Correction, Event, Item, PlainText, TextKind};
use toolwire_core::reply::Reply;
use toolwire_core::wires::Wire;

use crate::strings::{common, text};
use crate::structs::Struct;
use crate::values::{json_to_python, read, to_python};

pub static NOTICE: Struct = Struct::named("Notice");

type Object<'py> = PyResult<Bound<'py, PyAny>>;

#[inline]
pub fn int(py: Python<'_>, number: i64) -> Bound<'_, PyAny> {
    let Ok(number) = number.into_pyobject(py);
    number.into_any()
}

fn none(py: Python<'_>) -> Bound<'_, PyAny> {
    py.None().into_bound(py)
}

fn optional<'py>(py: Python<'py>, given: &str) -> Object<'py> {
    if given.is_empty() { Ok(none(py)) } else { text(py, given.as_bytes()) }
}

#[inline]
pub fn list<'py>(py: Python<'py>, wire: Wire, reply: &Reply) -> PyResult<Bound<'py, PyList>> {
    if let [only] = &reply.events.list[..] {
        return PyList::new(py, [event(py, wire, reply, only)?]);
    }
    let list = PyList::empty(py);
    reply.events.list.iter().try_for_each(|each| list.append(event(py, wire, reply, each)?))?;
    Ok(list)
}

#[inline(always)]
pub fn plain_text<'py>(py: Python<'py>, event: PlainText) -> Object<'py> {
    static TEXT: Struct = Struct::named("Text");
    static REASONING: Struct = Struct::named("Reasoning");
    static REFUSAL: Struct = Struct::named("Refusal");
    let class = match event.kind {
        TextKind::Text => &TEXT,
        TextKind::Reasoning => &REASONING,
        TextKind::Refusal => &REFUSAL,
    };
    class.make(py, (text(py, event.text)?, int(py, event.choice)))
}

#[inline(always)]
pub fn event<'py>(py: Python<'py>, wire: Wire, reply: &Reply, event: &Event) -> Object<'py> {
    let &Event::Text { kind, choice, ref text } = event else { return rare_event(py, wire, reply, event) };
    plain_text(py, PlainText { kind, choice, text: &reply.events.text[text.clone()] })
}

fn rare_event<'py>(py: Python<'py>, wire: Wire, reply: &Reply, rare: &Event) -> Object<'py> {
    static STARTED: Struct = Struct::named("ToolCallStarted");
    static DELTA: Struct = Struct::named("ArgumentsDelta");
    let preview = |class: &Struct, call: usize, shown: &[u8]| {
        let call = &reply.calls[call];
        class.make(py, (int(py, call.index as i64), int(py, call.choice), text(py, shown)?))
    };
    match rare {
        Event::Text { .. } => event(py, wire, reply, rare),
        Event::Settled { call: position } => call(py, &reply.calls[*position]),
        Event::Started { call, name } => preview(&STARTED, *call, name.as_bytes()),
        Event::Delta { call, text } => preview(&DELTA, *call, &reply.events.text[text.clone()]),
        Event::Item(built_in) => item(py, built_in),
        Event::Notice { call, correction } => notice(py, call.map(|call| &reply.calls[call]), *correction),
        Event::Finish => finish(py, wire, reply),
    }
}

pub fn call<'py>(py: Python<'py>, call: &Call) -> Object<'py> {
    static WHOLE: Struct = Struct::named("ToolCall");
    static BROKEN: Struct = Struct::named("BrokenToolCall");
    let (index, id, name) =
        (int(py, call.index as i64), text(py, call.client_id().as_bytes())?, text(py, call.tool_name().as_bytes())?);
    let (arguments, choice) = (text(py, call.arguments.settled())?, int(py, call.choice));
    if let State::Broken(reason) = call.state {
        return BROKEN.make(py, (index, id, name, arguments, choice, common(py, reason.name().as_bytes())?));
    }
    let kind = common(py, if call.kind == CallKind::Custom { b"custom" } else { b"function" })?;
    let source = common(py, call.arguments.source.name().as_bytes())?;
    let extra = PyDict::new(py);
    for (key, field) in call.extra.iter().flat_map(Draft::members) {
        if let Draft::Raw(json) = field {
            extra.set_item(common(py, key.as_bytes())?, json_to_python(py, json)?)?;
        }
    }
    WHOLE.make(py, (index, id, name, arguments, kind, source, choice, extra.into_any()))
}

pub fn item<'py>(py: Python<'py>, item: &Item) -> Object<'py> {
    static ITEM: Struct = Struct::named("Item");
    ITEM.make(py, (text(py, item.kind.as_bytes())?, text(py, &item.json)?, item.needs_result.into_bound_py_any(py)?))
}

fn notice<'py>(py: Python<'py>, call: Option<&Call>, correction: Correction) -> Object<'py> {
    let (code, message) = toolwire_core::calls::describe(correction, call);
    NOTICE.make(py, (common(py, code.as_bytes())?, text(py, message.as_bytes())?))
}

pub fn usage<'py>(py: Python<'py>, wire: Wire, reply: &Reply) -> Object<'py> {
    static USAGE: Struct = Struct::named("Usage");
    if reply.usage.is_empty() {
        return Ok(none(py));
    }
    read(&reply.usage, |raw| {
        let tokens = wire.tokens(raw);
        let counts = [tokens.input, tokens.output, tokens.cached, tokens.cache_write, tokens.reasoning];
        let [input, output, cached, cache_write, reasoning] = counts.map(|count| int(py, count));
        USAGE.make(py, (input, output, cached, cache_write, reasoning, to_python(py, raw)?))
    })
}

pub fn error<'py>(py: Python<'py>, fault: &Fault) -> Object<'py> {
    let errors = py.import(intern!(py, "toolwire._errors"))?;
    let class = match fault.kind {
        FaultKind::Protocol => "ProtocolError",
        FaultKind::Truncated => "TruncatedError",
        FaultKind::Limit => "LimitError",
        FaultKind::Provider => {
            return errors.call_method1("provider_error", (json_to_python(py, fault.message.as_bytes())?,));
        }
    };
    errors.call_method1(class, (&fault.message,))
}

fn turn<'py>(py: Python<'py>, wire: Wire, reply: &Reply) -> Object<'py> {
    let Some(json) = wire.turn(reply) else { return Ok(none(py)) };
    let turn = json_to_python(py, &json)?;
    if wire == Wire::Converse {
        py.import(intern!(py, "toolwire._blobs"))?.call_method1("decode_blobs", (&turn,))?;
    }
    Ok(turn)
}

fn finish<'py>(py: Python<'py>, wire: Wire, reply: &Reply) -> Object<'py> {
    static FINISH: Struct = Struct::named("Finish");
    let usage = usage(py, wire, reply)?;
    let error = match &reply.fault {
        Some(fault) => error(py, fault).and_then(|error| error.setattr("usage", &usage).map(|()| error))?,
        None => none(py),
    };
    let turn = turn(py, wire, reply)?;
    let (reason, provider_reason) =
        (common(py, reply.reason().name().as_bytes())?, optional(py, &reply.first_choice().provider_reason)?);
    FINISH.make(
        py,
        (reason, provider_reason, usage, error, optional(py, &reply.response_id)?, optional(py, &reply.model)?, turn),
    )
}

//! The sidecar's `Policy`, answered by `toolwire.serve._policy.Policy`.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyList};
use toolwire_sidecar::fault::{Fault, Kind};
use toolwire_sidecar::policy::{
    Address, BodyFacts, HeaderMap, HeaderName, HeaderValue, HookSet, Hooks, Plan, Policy, Reader, ReplyContext, Route,
    Shown, StatusCode,
};

use super::hooks::PythonHooks;
use super::reader::PythonReader;
use crate::input;

/// Runs `call` with the GIL. An exception fails the one exchange, and its type alone is told: its text may hold a prompt.
pub fn attached<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T, Fault> {
    let described = |py: Python<'_>, error: PyErr| {
        let name = error.get_type(py).name().map(|name| name.to_string()).unwrap_or_default();
        Kind::Internal.because(format!("the sidecar or one of its hooks raised {name}"))
    };
    Python::try_attach(|py| call(py).map_err(|error| described(py, error)))
        .unwrap_or_else(|| Err(Kind::Shutdown.because("the sidecar is shutting down")))
}

pub type Pairs = Vec<(PyBackedBytes, PyBackedBytes)>;

pub fn header_map(pairs: &Pairs) -> HeaderMap {
    let parsed = pairs.iter().map(|(name, value)| (HeaderName::from_bytes(name), HeaderValue::from_bytes(value)));
    parsed.filter_map(|(name, value)| Some((name.ok()?, value.ok()?))).collect()
}

fn header_list<'py>(py: Python<'py>, headers: &HeaderMap) -> PyResult<Bound<'py, PyList>> {
    let pairs: Vec<_> = headers.iter().map(|(name, value)| (name.as_str().as_bytes(), value.as_bytes())).collect();
    PyList::new(py, pairs)
}

fn parts<'a>(address: &Address<'a>) -> (&'a str, &'a str, &'a str) {
    (address.method, address.host, address.path)
}

pub struct PythonPolicy {
    policy: Py<PyAny>,
    hook_set: HookSet,
}

impl PythonPolicy {
    pub fn new(policy: Bound<'_, PyAny>) -> PyResult<Self> {
        let (target, on_call, on_event) = policy.call_method0("hook_set")?.extract()?;
        Ok(Self { policy: policy.unbind(), hook_set: HookSet { target, on_call, on_event } })
    }
}

impl Policy for PythonPolicy {
    fn hook_set(&self) -> HookSet {
        self.hook_set
    }

    fn route(&self, address: &Address) -> Result<Option<Route>, Fault> {
        attached(|py| {
            let route = self.policy.bind(py).call_method1("route", (parts(address),))?;
            if route.is_none() {
                return Ok(None);
            }
            Ok(Some(Route {
                wire: input::wire(route.getattr("wire")?.extract()?)?,
                has_history: route.getattr("has_history")?.extract()?,
                marker: route.getattr("marker")?.extract()?,
                wants_binary: route.getattr("streams")?.extract()?,
                error_format: route.getattr("error_format")?.extract()?,
            }))
        })
    }

    fn plan(&self, address: &Address, body: BodyFacts, chosen: Option<&str>) -> Result<Option<Plan>, Fault> {
        attached(|py| {
            let (policy, address) = (self.policy.bind(py), parts(address));
            let plan = match body {
                BodyFacts::Absent => policy.call_method1("plan", (address,)),
                BodyFacts::Unreadable { start } => policy.call_method1("plan_unread", (address, start)),
                BodyFacts::Scanned { model, has_shape, has_marker } => {
                    policy.call_method1("plan", (address, model, has_shape, has_marker, chosen))
                }
            }?;
            if plan.is_none() {
                return Ok(None);
            }
            Ok(Some(Plan {
                reply: plan.getattr("reply")?.extract()?,
                is_turn: plan.getattr("is_turn")?.extract()?,
                relays: plan.getattr("relays")?.extract()?,
                reads_reply: plan.getattr("reads_reply")?.extract()?,
                has_history: plan.getattr("has_history")?.extract()?,
                target: plan.getattr("target")?.extract()?,
                repair: plan.getattr("repair")?.extract()?,
                model: plan.getattr("model")?.extract()?,
            }))
        })
    }

    fn websocket_refusal(&self, address: &Address) -> Result<Option<String>, Fault> {
        attached(|py| self.policy.bind(py).call_method1("websocket_refusal", (parts(address),))?.extract())
    }

    fn hooks(&self, request: &Shown) -> Result<Box<dyn Hooks>, Fault> {
        let Shown { address, query, headers, body, model, body_asks_for_stream } = *request;
        attached(|py| {
            let arguments =
                (parts(address), query, header_list(py, headers)?, PyBytes::new(py, body), model, body_asks_for_stream);
            Ok(Box::new(PythonHooks(self.policy.call_method1(py, "hooks", arguments)?)) as _)
        })
    }

    fn reader(&self, context: &ReplyContext) -> Result<Box<dyn Reader>, Fault> {
        let ReplyContext { route, plan, wants_stream, taken_ids, hooks, status, headers } = *context;
        attached(|py| {
            let arguments = (
                (route.wire.name(), &route.error_format, route.wants_binary),
                &plan.reply,
                wants_stream,
                taken_ids,
                hooks.and_then(PythonHooks::object),
                status.as_u16(),
                header_list(py, headers)?,
            );
            Ok(Box::new(PythonReader(self.policy.call_method1(py, "reader", arguments)?)) as _)
        })
    }

    fn error_reply(&self, format: Option<&str>, status: StatusCode, message: &str) -> (HeaderMap, Vec<u8>) {
        let ask = |py: Python<'_>| {
            let reply = self.policy.bind(py).call_method1("error_reply", (format, status.as_u16(), message))?;
            let (headers, body): (Pairs, Vec<u8>) = reply.extract()?;
            Ok((header_map(&headers), body))
        };
        attached(ask).unwrap_or_default()
    }
}

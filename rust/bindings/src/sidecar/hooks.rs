//! The sidecar's `Hooks`, answered by `toolwire.serve._policy.BoundHooks`.

use std::any::Any;

use pyo3::prelude::*;
use toolwire_core::relay::Question;
use toolwire_core::reply::Reply;
use toolwire_core::wires::Wire;
use toolwire_sidecar::fault::Fault;
use toolwire_sidecar::policy::Hooks;

use super::policy::attached;
use crate::events;

pub struct PythonHooks(pub Py<PyAny>);

impl PythonHooks {
    pub fn object(hooks: &dyn Hooks) -> Option<&Py<PyAny>> {
        Some(&(hooks as &dyn Any).downcast_ref::<Self>()?.0)
    }
}

// `on_event`'s own exceptions are logged in Python, so there is nothing left to do here with a report that fails.
impl Hooks for PythonHooks {
    fn target(&self) -> Result<Option<String>, Fault> {
        attached(|py| self.0.bind(py).call_method0("target")?.extract())
    }

    fn on_call(&self, question: Question) -> Option<String> {
        let ask = |py: Python<'_>| {
            let event = match question {
                Question::Call(call) => events::call(py, call)?,
                Question::Item(item) => events::item(py, item)?,
            };
            self.0.bind(py).call_method1("refusal", (event,))?.extract()
        };
        attached(ask).unwrap_or_else(|fault| Some(fault.message.into()))
    }

    fn on_notices(&self, notices: &[(&'static str, String)]) {
        let _ = attached(|py| self.0.bind(py).call_method1("report_notices", (notices,)).map(drop));
    }

    fn on_events(&self, wire: Wire, reply: &Reply) {
        let _ = attached(|py| self.0.bind(py).call_method1("report", (events::list(py, wire, reply)?,)).map(drop));
    }

    fn on_no_reply(&self, message: &str) {
        let _ = attached(|py| self.0.bind(py).call_method1("report_no_reply", (message,)).map(drop));
    }
}

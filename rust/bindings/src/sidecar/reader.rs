//! The sidecar's `Reader`, answered by `toolwire.serve._reader.Reader`.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use toolwire_core::fault::FaultKind;
use toolwire_core::model::Tokens;
use toolwire_sidecar::fault::Fault;
use toolwire_sidecar::policy::{Findings, Finish, Input, Output, Reader, ReaderState, StatusCode};

use super::policy::{Pairs, attached, header_map};

pub struct PythonReader(pub Py<PyAny>);

/// `toolwire.serve._reader.Step`.
#[derive(FromPyObject)]
struct Step {
    head: Option<Head>,
    output: Vec<u8>,
    state: String,
    notices: Vec<String>,
    broken: Vec<String>,
    finish: Option<(String, Option<String>, Option<[i64; 5]>)>,
}

#[derive(FromPyObject)]
struct Head {
    status: u16,
    headers: Pairs,
}

impl Reader for PythonReader {
    fn read(&mut self, input: Input) -> Result<Output, Fault> {
        attached(|py| {
            let reader = self.0.bind(py);
            let step = match input {
                Input::Nothing => reader.call_method0("resume"),
                Input::Chunk(chunk) => reader.call_method1("feed", (chunk,)),
                Input::End => reader.call_method0("close"),
                Input::Abort(message) => reader.call_method1("abort", (message,)),
            };
            output(step?.extract()?)
        })
    }
}

fn fault_kind(name: &str) -> FaultKind {
    match name {
        "provider" => FaultKind::Provider,
        "truncated" => FaultKind::Truncated,
        "limit" => FaultKind::Limit,
        _ => FaultKind::Protocol,
    }
}

fn output(step: Step) -> PyResult<Output> {
    let state = match step.state.as_str() {
        "needs_input" => ReaderState::NeedsInput,
        "has_more" => ReaderState::HasMore,
        "passes" => ReaderState::Passes,
        "done" => ReaderState::Done,
        "cut" => ReaderState::Cut,
        _ => return Err(PyValueError::new_err("unknown state")),
    };
    let head = |head: Head| Some((StatusCode::from_u16(head.status).ok()?, header_map(&head.headers)));
    let tokens = |[input, output, cached, cache_write, reasoning]: [i64; 5]| Tokens {
        input,
        output,
        cached,
        cache_write,
        reasoning,
    };
    let finish = step.finish.map(|(reason, fault, counts)| Finish {
        reason,
        fault: fault.as_deref().map(fault_kind),
        tokens: counts.map(tokens),
    });
    let findings = Findings { notices: step.notices, broken: step.broken, finish };
    Ok(Output { head: step.head.and_then(head), bytes: step.output, state, findings })
}

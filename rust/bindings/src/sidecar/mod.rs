//! `Sidecar`: starts and stops the proxy in `toolwire-sidecar`.

mod hooks;
mod policy;
mod reader;

use std::path::PathBuf;
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use toolwire_sidecar::{Server, Settings};

#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: toolwire_sidecar::Allocator = toolwire_sidecar::Allocator;

/// A running sidecar. `toolwire.serve.run` is the way to start one.
#[pyclass(module = "toolwire._native")]
pub struct Sidecar {
    server: Option<Server>,
    /// The host and port that it listens on.
    #[pyo3(get)]
    address: String,
}

/// `toolwire.serve._settings.Settings`.
#[derive(FromPyObject)]
struct GivenSettings {
    upstreams: Vec<(String, String)>,
    host: String,
    port: u16,
    workers: usize,
    timeout: f64,
    proxy: Option<String>,
    body_bytes: usize,
    capture: Option<PathBuf>,
    live: bool,
}

fn duration(seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds).map_err(|error| PyValueError::new_err(error.to_string()))
}

#[pymethods]
impl Sidecar {
    #[new]
    fn new(py: Python<'_>, settings: GivenSettings, policy: Bound<'_, PyAny>) -> PyResult<Self> {
        let GivenSettings { upstreams, host, port, workers, timeout, proxy, body_bytes, capture, live } = settings;
        let timeout = duration(timeout)?;
        let settings = Settings { upstreams, host, port, workers, timeout, proxy, body_bytes, capture, live };
        let policy = Box::new(policy::PythonPolicy::new(policy)?);
        let server = py.detach(|| Server::start(&settings, policy)).map_err(PyValueError::new_err)?;
        Ok(Self { address: server.address().to_string(), server: Some(server) })
    }

    /// Stops taking requests, and waits up to `seconds` for the open ones. True once they have all ended.
    fn drain(&self, py: Python<'_>, seconds: f64) -> PyResult<bool> {
        let wait = duration(seconds)?;
        Ok(py.detach(|| self.server.as_ref().is_none_or(|server| server.drain(wait))))
    }

    /// Ends what is still open with an error, and stops the threads.
    fn stop(&mut self, py: Python<'_>) {
        if let Some(server) = self.server.take() {
            py.detach(|| server.stop());
        }
    }
}

//! The `toolwire._native` module. It converts values and decides nothing.

mod assembler;
mod events;
mod frames;
mod ids;
mod input;
mod iterators;
mod relay;
#[cfg(feature = "sidecar")]
mod sidecar;
mod strings;
mod structs;
mod values;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::iterators::{events, frames, relay};
    #[cfg(feature = "sidecar")]
    #[pymodule_export]
    use crate::sidecar::Sidecar;
    #[pymodule_export]
    use crate::{assembler::Assembler, frames::FrameParser, relay::Relay, relay::mend_reply};

    #[pymodule_init]
    fn init(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::ids::register(module)
    }
}

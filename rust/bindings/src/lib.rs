//! The `toolwire._native` module. It converts values and decides nothing.

mod ids;
mod messages;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{ids::rewrite_ids, messages::rewrite_messages};
}

//! The `toolwire._native` module. It converts values and decides nothing.

use pyo3::prelude::*;

#[pymodule]
mod _native {}

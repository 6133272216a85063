//! The vendor table, by name.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use toolwire_core::ids::{self, Shape, TARGETS, Target};

use crate::input::unknown;

pub fn target_named(name: &str) -> PyResult<&'static Target> {
    Target::named(name).ok_or_else(|| unknown("target", name, TARGETS.each_ref().map(|target| target.name)))
}

pub fn shape_named(name: &str) -> PyResult<Shape> {
    Shape::named(name).ok_or_else(|| unknown("wire", name, Shape::ALL.map(Shape::name)))
}

/// Each target, with the shapes that it has. Its own comes first.
#[pyfunction]
pub fn targets(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let table = PyDict::new(py);
    for target in &TARGETS {
        table.set_item(target.name, PyTuple::new(py, target.shapes.iter().map(|shape| shape.name()))?)?;
    }
    Ok(table)
}

/// The target for a request to `host`, or `None` to leave it alone, and whether to repair it.
///
/// `target` and `repair` are what the user asked for, if anything.
#[pyfunction]
#[pyo3(signature = (host, wire, model = "", *, target = None, repair = None))]
pub fn choose_target(
    host: &str,
    wire: &str,
    model: &str,
    target: Option<&str>,
    repair: Option<bool>,
) -> PyResult<(Option<&'static str>, bool)> {
    let chosen = ids::choose_target(host, shape_named(wire)?, model, target.map(target_named).transpose()?, repair);
    Ok(chosen.map_or((None, false), |options| (Some(options.target.name), options.repair)))
}

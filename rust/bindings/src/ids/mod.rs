//! The request side of the extension module.

mod body;
mod messages;
mod objects;
mod report;
mod table;

use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<body::Scan>()?;
    module.add_function(wrap_pyfunction!(table::choose_target, module)?)?;
    module.add_function(wrap_pyfunction!(body::rewrite_ids, module)?)?;
    module.add_function(wrap_pyfunction!(messages::rewrite_messages, module)?)?;
    module.add_function(wrap_pyfunction!(body::scan_request, module)?)?;
    module.add_function(wrap_pyfunction!(table::targets, module)?)
}

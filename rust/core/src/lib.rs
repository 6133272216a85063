//! toolwire's rules, with no I/O and no Python. `python/toolwire/pure` is this crate's twin, file for file.

pub mod ids;
pub mod json;

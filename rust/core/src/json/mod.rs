//! JSON that is read in place.
//!
//! This is our own code because toolwire needs the byte range of every value, and must read strings that hold a lone
//! surrogate or invalid UTF-8. `jiter` refuses lone surrogates, even in a string that it skips, and `serde_json` gives
//! a range only by reading the value a second time. The fuzzers compare this module with `serde_json`.

mod cursor;
mod draft;
pub mod fingerprint;
mod long_string;
mod nesting;
mod prefix;
pub mod scan;
pub mod string;
mod syntax;
mod value;
pub mod write;

pub use cursor::Cursor;
pub use draft::Draft;
pub use nesting::Nesting;
pub use prefix::{ObjectPrefix, Outlook};
pub use syntax::{Error, ErrorKind, Kind};
pub use value::{Document, Value, whole_number};

//! Whether a text is a JSON object.

use crate::json::{ErrorKind, scan};
use crate::model::Broken;

pub fn opens_object(text: &[u8]) -> bool {
    scan::byte(text, scan::skip_space(text, 0)) == b'{'
}

pub fn is_empty_object(text: &[u8]) -> bool {
    matches!(scan::trim(text), [b'{', inside @ .., b'}'] if scan::trim(inside).is_empty())
}

/// Checks that `text` is one JSON object.
pub fn check_object(text: &[u8], max_depth: usize) -> Result<(), Broken> {
    match scan::skip_value(text, 0, max_depth).and_then(|end| scan::expect_end(text, end)) {
        Ok(()) if opens_object(text) => Ok(()),
        Err(error) if error.kind == ErrorKind::End => Err(Broken::CutOff),
        Err(error) if error.kind == ErrorKind::Depth => Err(Broken::TooDeep),
        _ => Err(Broken::NotAnObject),
    }
}

//! The lines of server-sent events.

pub const BOM: &[u8] = "\u{FEFF}".as_bytes();

/// The position of the first CR or LF from `from` on.
#[inline]
pub fn line_end(bytes: &[u8], from: usize) -> Option<usize> {
    let rest = bytes.get(from..)?;
    // Every other line or so is blank, and needs no search.
    if matches!(rest.first()?, b'\n' | b'\r') {
        return Some(from);
    }
    memchr::memchr2(b'\n', b'\r', rest).map(|found| from + found)
}

/// A line's field name, and where in the line its value starts. A comment's name is empty.
#[inline]
pub fn split_field(line: &[u8]) -> (&[u8], usize) {
    match line.iter().position(|&byte| byte == b':') {
        Some(colon) => (&line[..colon], colon + 1 + usize::from(line.get(colon + 1) == Some(&b' '))),
        None => (line, line.len()),
    }
}

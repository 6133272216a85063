//! What every reader of JSON shares: the kinds of value, and the errors.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `null`, or a member that is not there.
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The input stops inside a value.
    End,
    Syntax,
    Depth,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    /// The first byte that no JSON text could have there.
    pub offset: usize,
}

impl Error {
    #[cold]
    pub fn unexpected(bytes: &[u8], offset: usize) -> Self {
        let kind = if offset < bytes.len() { ErrorKind::Syntax } else { ErrorKind::End };
        Self { kind, offset: offset.min(bytes.len()) }
    }
}

/// The byte at `at`, or past the end a NUL, which is legal nowhere in JSON.
#[inline(always)]
pub fn byte(bytes: &[u8], at: usize) -> u8 {
    bytes.get(at).copied().unwrap_or(0)
}

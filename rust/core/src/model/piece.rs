//! A piece of text or of arguments, still spelled as in its frame.

use crate::json::{Value, string};

#[derive(Clone, Copy, Default)]
pub struct Piece<'a> {
    pub spelling: &'a [u8],
    pub escaped: bool,
}

impl<'a> Piece<'a> {
    /// A string stands for its text, and any other value for itself: some servers send arguments as an object.
    #[inline]
    pub fn of(value: Value<'a>) -> Self {
        let spelling = if value.is_string() || value.is_null() { value.body() } else { value.raw() };
        Self { spelling, escaped: value.has_escapes() }
    }

    /// The text of a string, and nothing for any other value.
    #[inline]
    pub fn of_text(value: Value<'a>) -> Self {
        Self { spelling: value.body(), escaped: value.has_escapes() }
    }

    pub fn is_empty(self) -> bool {
        self.spelling.is_empty()
    }

    /// Appends the piece as WTF-8, and returns whether it was valid UTF-8.
    #[inline(always)]
    pub fn decode_into(self, out: &mut Vec<u8>) -> bool {
        if self.escaped || !self.spelling.is_ascii() {
            return self.decode_any_into(out);
        }
        out.extend_from_slice(self.spelling);
        true
    }

    fn decode_any_into(self, out: &mut Vec<u8>) -> bool {
        let mut write = |bytes| if self.escaped { string::unescape(bytes, out) } else { out.extend_from_slice(bytes) };
        let valid = string::is_utf8(self.spelling);
        let mended = (!valid).then(|| String::from_utf8_lossy(self.spelling));
        write(mended.as_ref().map_or(self.spelling, |mended| mended.as_bytes()));
        valid
    }

    pub fn decode(self) -> Vec<u8> {
        let mut out = Vec::new();
        self.decode_into(&mut out);
        out
    }
}

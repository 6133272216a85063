//! The characters that an ID or a tool's name may have.

/// ASCII letters and digits, and some more characters.
pub struct Alphabet([bool; 256]);

/// What every target but Mistral accepts, and so what new IDs are made of.
pub static PORTABLE: Alphabet = Alphabet::with(b"_-");
pub static DOTTED: Alphabet = Alphabet::with(b"_.:-");

impl Alphabet {
    pub const fn with(more: &[u8]) -> Self {
        let mut allowed = [false; 256];
        let mut at = 0;
        while at < 256 {
            allowed[at] = (at as u8).is_ascii_alphanumeric();
            at += 1;
        }
        at = 0;
        while at < more.len() {
            allowed[more[at] as usize] = true;
            at += 1;
        }
        Self(allowed)
    }

    #[inline(always)]
    pub fn has(&self, byte: u8) -> bool {
        self.0[usize::from(byte)]
    }

    /// Looks at every byte, since a loop with no early exit is the faster one for text that passes.
    #[inline]
    pub fn covers(&self, text: &[u8]) -> bool {
        text.iter().fold(true, |all, &byte| all & self.has(byte))
    }
}

/// The first byte of each code point in WTF-8 `text`.
pub fn code_points(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().copied().filter(|byte| byte & 0xC0 != 0x80)
}

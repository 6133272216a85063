//! What each provider accepts as an ID, and the shapes that a request can have.

use wide::u8x16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Anthropic,
    Converse,
    Chat,
    Responses,
}

pub const SHAPES: [(&str, Shape); 4] = [
    ("anthropic", Shape::Anthropic),
    ("converse", Shape::Converse),
    ("chat", Shape::Chat),
    ("responses", Shape::Responses),
];

impl Shape {
    /// Whether results are blocks in a message, rather than messages.
    pub fn has_blocks(self) -> bool {
        matches!(self, Self::Anthropic | Self::Converse)
    }

    /// The request's key for the conversation.
    pub fn history(self) -> &'static str {
        if self == Self::Responses { "input" } else { "messages" }
    }
}

/// ASCII letters and digits, and some more characters.
pub struct Alphabet {
    allowed: [bool; 256],
    /// The further characters, filled up with a digit.
    more: [u8x16; 4],
}

impl Alphabet {
    pub const fn with(more: &[u8]) -> Self {
        let mut alphabet = Self { allowed: [false; 256], more: [u8x16::from_array([b'0'; 16]); 4] };
        let mut at = 0;
        while at < 256 {
            alphabet.allowed[at] = (at as u8).is_ascii_alphanumeric();
            at += 1;
        }
        at = 0;
        while at < more.len() {
            alphabet.allowed[more[at] as usize] = true;
            alphabet.more[at] = u8x16::from_array([more[at]; 16]);
            at += 1;
        }
        alphabet
    }

    #[inline(always)]
    pub fn has(&self, byte: u8) -> bool {
        self.allowed[usize::from(byte)]
    }

    #[inline]
    pub fn spells(&self, id: &[u8]) -> bool {
        let Some(last) = id.last_chunk() else { return id.iter().all(|&byte| self.has(byte)) };
        let within = |block: u8x16, first: u8, last: u8| {
            let offset = block - u8x16::splat(first);
            offset.min(u8x16::splat(last - first)).simd_eq(offset)
        };
        let allowed = |block: &[u8; 16]| {
            let block = u8x16::from_array(*block);
            let alphanumeric = within(block, b'0', b'9') | within(block | u8x16::splat(0x20), b'a', b'z');
            self.more.iter().fold(alphanumeric, |allowed, &more| allowed | block.simd_eq(more))
        };
        id.as_chunks().0.iter().fold(allowed(last), |all, block| all & allowed(block)).to_bitmask() == 0xFFFF
    }
}

/// What every target but a hashed one accepts, and so what new IDs are made of.
pub static PORTABLE: Alphabet = Alphabet::with(b"_-");

pub struct Target {
    pub name: &'static str,
    pub shape: Shape,
    /// `None` allows any character.
    pub alphabet: Option<&'static Alphabet>,
    /// Of a legal ID, in code points.
    pub lengths: (usize, usize),
    /// The most that a new ID has.
    pub new_length: usize,
    /// Whether a new ID is a digest, for a target that has no room for a readable one.
    pub hashed: bool,
}

const fn row(
    name: &'static str,
    shape: Shape,
    alphabet: Option<&'static Alphabet>,
    lengths: (usize, usize),
    new_length: usize,
    hashed: bool,
) -> Target {
    Target { name, shape, alphabet, lengths, new_length, hashed }
}

pub static TARGETS: [Target; 5] = [
    row("anthropic", Shape::Anthropic, Some(&PORTABLE), (1, usize::MAX), 64, false),
    row("bedrock", Shape::Converse, Some(&Alphabet::with(b"_.:-")), (1, 64), 64, false),
    row("openai", Shape::Chat, None, (1, 40), 40, false),
    row("responses", Shape::Responses, None, (1, 64), 64, false),
    row("mistral", Shape::Chat, Some(&Alphabet::with(b"")), (9, 9), 9, true),
];

impl Target {
    #[inline]
    pub fn allows(&self, id: &[u8]) -> bool {
        let (least, most) = self.lengths;
        match self.alphabet {
            Some(alphabet) => (least..=most).contains(&id.len()) && alphabet.spells(id),
            None => id.len() >= least && (id.len() <= most || code_points(id).count() <= most),
        }
    }
}

/// The first byte of each code point in WTF-8 `id`.
pub fn code_points(id: &[u8]) -> impl Iterator<Item = u8> {
    id.iter().copied().filter(|byte| byte & 0xC0 != 0x80)
}

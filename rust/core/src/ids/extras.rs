//! The members of a Chat message or call that only some vendors take.

const KEYS: [&str; 20] = [
    "reasoning_content",
    "reasoning",
    "reasoning_details",
    "reasoning_text",
    "reasoning_opaque",
    "thinking_blocks",
    "extra_content",
    "provider_specific_fields",
    "thought_signature",
    "thoughtSignature",
    "cache_control",
    "call_id",
    "response_item_id",
    "finish_reason",
    "annotations",
    "parsed",
    "refusal",
    "audio",
    "function_call",
    "prefix",
];

/// Which of them one object has, as one bit for each of `KEYS`.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    present: u32,
    /// Those whose value is not null, `""` or `[]`.
    filled: u32,
}

impl Extras {
    /// Does nothing for a key that is not one of them.
    pub fn add(&mut self, key: &[u8], is_empty: bool) {
        let Some(position) = KEYS.iter().position(|known| known.as_bytes() == key) else { return };
        let bit = 1 << position;
        self.present |= bit;
        self.filled = if is_empty { self.filled & !bit } else { self.filled | bit };
    }

    pub fn is_empty(self) -> bool {
        self.present == 0
    }

    /// Each key that is present, and whether its value is filled.
    pub fn keys(self) -> impl Iterator<Item = (&'static str, bool)> {
        let present = (0..KEYS.len()).filter(move |position| self.present & (1 << position) != 0);
        present.map(move |position| (KEYS[position], self.filled & (1 << position) != 0))
    }
}

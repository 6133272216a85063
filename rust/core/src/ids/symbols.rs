//! Each distinct ID of a request, kept once and known by a number, so that the rules compare and look up numbers.

use std::hash::{BuildHasher, Hasher};

use hashbrown::HashTable;

use crate::Hashing;

pub type Symbol = u32;

/// Starts the key of a tool's name. WTF-8 never has this byte, so no ID can equal such a key.
const TOOL_PREFIX: u8 = 0xFF;

/// Up to this many symbols, comparing with each is faster than hashing.
const FEW: usize = 16;

#[derive(Default)]
pub struct Symbols {
    text: Vec<u8>,
    /// Where each symbol starts and ends in `text`.
    bounds: Vec<(usize, usize)>,
    /// The last bytes of each of the first few, where IDs differ most.
    tails: [u32; FEW],
    /// Each symbol with its hash, so that growing reads no text.
    table: HashTable<(Symbol, u32)>,
    hasher: Hashing,
}

/// `HashTable` takes the bucket from a hash's low bits and a tag from its high ones.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Symbols {
    pub fn count(&self) -> usize {
        self.bounds.len()
    }

    #[inline(always)]
    pub fn get(&self, symbol: Symbol) -> &[u8] {
        let (start, end) = self.bounds[symbol as usize];
        &self.text[start..end]
    }

    #[inline]
    pub fn intern(&mut self, id: &[u8]) -> Symbol {
        let next = self.count() as Symbol;
        if self.count() < FEW {
            let tail = id.last_chunk().map_or(0, |&tail| u32::from_ne_bytes(tail));
            if let Some(known) =
                (0..next).rfind(|&symbol| self.tails[symbol as usize] == tail && self.get(symbol) == id)
            {
                return known;
            }
            self.tails[next as usize] = tail;
        } else {
            if self.table.len() == self.table.capacity() {
                self.grow();
            }
            let hash = self.hash(id);
            if let Some(&(known, _)) =
                self.table.find(widen(hash), |&(symbol, its)| its == hash && self.get(symbol) == id)
            {
                return known;
            }
            self.index(next, hash);
        }
        if next == 0 {
            self.text.reserve(64 * FEW);
            self.bounds.reserve(2 * FEW);
        }
        let start = self.text.len();
        self.text.extend_from_slice(id);
        self.bounds.push((start, self.text.len()));
        next
    }

    /// A tool's name as a key for pairing, which differs from every ID.
    pub fn intern_tool(&mut self, tool: &[u8]) -> Symbol {
        self.intern(&[&[TOOL_PREFIX], tool].concat())
    }

    /// The ID, or the tool's name.
    pub fn label(&self, symbol: Symbol) -> &[u8] {
        let key = self.get(symbol);
        key.strip_prefix(&[TOOL_PREFIX]).unwrap_or(key)
    }

    /// Grows the table in larger steps than it would take by itself, and adds the symbols that it lacks.
    #[cold]
    fn grow(&mut self) {
        self.table.reserve((3 * self.count()).max(100), |&(_, hash)| widen(hash));
        for symbol in self.table.len() as Symbol..self.count() as Symbol {
            self.index(symbol, self.hash(self.get(symbol)));
        }
    }

    #[inline(always)]
    fn hash(&self, id: &[u8]) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(id);
        hasher.finish() as u32
    }

    #[inline(always)]
    fn index(&mut self, symbol: Symbol, hash: u32) {
        self.table.insert_unique(widen(hash), (symbol, hash), |&(_, hash)| widen(hash));
    }
}

/// An ID in quotes, as printable ASCII, cut at 80 bytes.
pub fn quoted(id: &[u8]) -> String {
    const MOST: usize = 80;
    let mut shown = String::with_capacity(id.len().min(MOST) + 2);
    shown.push('"');
    for &byte in id.iter().take(MOST) {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => shown.push(char::from(byte)),
            _ => shown.push_str(&format!("\\x{byte:02x}")),
        }
    }
    shown.push_str(if id.len() > MOST { "\"..." } else { "\"" });
    shown
}

//! Each distinct ID of a request, kept once and known by a number, so that the rules compare and look up numbers.

use std::hash::{BuildHasher, Hasher};

use hashbrown::HashTable;

use crate::Hashing;

pub type Name = u32;

/// A byte that WTF-8 never has.
const TOOL_PREFIX: u8 = 0xFF;

/// Up to this many names, comparing with each is faster than hashing.
const FEW: usize = 16;

#[derive(Default)]
pub struct Names {
    text: Vec<u8>,
    /// Where each name starts and ends in `text`.
    bounds: Vec<(usize, usize)>,
    /// The last bytes of each of the first few, where IDs differ most.
    tails: [u32; FEW],
    /// Each name with its hash, so that growing reads no text.
    table: HashTable<(Name, u32)>,
    hasher: Hashing,
}

/// The table reads both ends of a 64-bit hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Names {
    pub fn count(&self) -> usize {
        self.bounds.len()
    }

    #[inline(always)]
    pub fn get(&self, name: Name) -> &[u8] {
        let (start, end) = self.bounds[name as usize];
        &self.text[start..end]
    }

    #[inline]
    pub fn intern(&mut self, id: &[u8]) -> Name {
        let next = self.count() as Name;
        if self.count() < FEW {
            let tail = id.last_chunk().map_or(0, |&tail| u32::from_ne_bytes(tail));
            if let Some(known) = (0..next).rfind(|&name| self.tails[name as usize] == tail && self.get(name) == id) {
                return known;
            }
            self.tails[next as usize] = tail;
        } else {
            if self.table.len() == self.table.capacity() {
                self.grow();
            }
            let hash = self.hash(id);
            if let Some(&(known, _)) = self.table.find(widen(hash), |&(name, its)| its == hash && self.get(name) == id)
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
    pub fn intern_tool(&mut self, tool: &[u8]) -> Name {
        self.intern(&[&[TOOL_PREFIX], tool].concat())
    }

    /// The ID, or the tool's name.
    pub fn label(&self, name: Name) -> &[u8] {
        let key = self.get(name);
        key.strip_prefix(&[TOOL_PREFIX]).unwrap_or(key)
    }

    /// Grows the table in larger steps than it would take by itself, and adds the names that it lacks.
    #[cold]
    fn grow(&mut self) {
        self.table.reserve((3 * self.count()).max(100), |&(_, hash)| widen(hash));
        for name in self.table.len() as Name..self.count() as Name {
            self.index(name, self.hash(self.get(name)));
        }
    }

    #[inline(always)]
    fn hash(&self, id: &[u8]) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(id);
        hasher.finish() as u32
    }

    #[inline(always)]
    fn index(&mut self, name: Name, hash: u32) {
        self.table.insert_unique(widen(hash), (name, hash), |&(_, hash)| widen(hash));
    }
}

/// An ID in quotes, as printable ASCII, cut at 80 bytes.
pub fn show(id: &[u8]) -> String {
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

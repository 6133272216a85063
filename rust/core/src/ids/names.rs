//! Each distinct ID of a request, kept once and known by a number, so that the rules compare and look up numbers.

use std::hash::{BuildHasher, Hasher};

use hashbrown::HashTable;

use crate::Hashing;

pub type Name = u32;

/// So few are found sooner by looking at each than by hashing.
const FEW: usize = 16;

pub struct Names {
    text: Vec<u8>,
    /// Where each name starts in `text`, and where the last one ends.
    bounds: Vec<usize>,
    /// The last bytes of each of the first few, where IDs differ most.
    tails: [u32; FEW],
    /// Each name with its hash, so that growing reads no text.
    table: HashTable<(Name, u32)>,
    hasher: Hashing,
}

impl Default for Names {
    fn default() -> Self {
        let mut bounds = Vec::with_capacity(2 * FEW);
        bounds.push(0);
        Self {
            text: Vec::with_capacity(64 * FEW),
            bounds,
            tails: [0; FEW],
            table: HashTable::new(),
            hasher: Hashing::default(),
        }
    }
}

/// The table reads both ends of a 64-bit hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Names {
    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    #[inline(always)]
    pub fn get(&self, name: Name) -> &[u8] {
        &self.text[self.bounds[name as usize]..self.bounds[name as usize + 1]]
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
        self.text.extend_from_slice(id);
        self.bounds.push(self.text.len());
        next
    }

    /// In larger steps than the table would take.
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

//! Where a request's body is kept.

use memmap2::MmapMut;

use crate::budget::Budget;

/// While bodies take more than this, new ones are mapped. malloc is quicker, but would keep a burst's memory for good,
/// as holes between the allocations of the streams that opened meanwhile.
const MAX_HEAP_BYTES: usize = 1 << 20;
const MIN_MAPPED_BYTES: usize = 4 << 10;

pub enum Storage {
    Heap(Vec<u8>),
    Mapped { map: MmapMut, length: usize },
}

impl Storage {
    pub fn with_capacity(capacity: usize, budget: &Budget) -> Self {
        if capacity >= MIN_MAPPED_BYTES
            && budget.used() > MAX_HEAP_BYTES
            && let Ok(map) = MmapMut::map_anon(capacity)
        {
            return Self::Mapped { map, length: 0 };
        }
        Self::Heap(Vec::with_capacity(capacity))
    }

    pub fn extend(&mut self, piece: &[u8]) {
        match self {
            Self::Heap(bytes) => bytes.extend_from_slice(piece),
            Self::Mapped { map, length } => match map.get_mut(*length..*length + piece.len()) {
                Some(room) => {
                    room.copy_from_slice(piece);
                    *length += piece.len();
                }
                None => *self = Self::Heap([&map[..*length], piece].concat()),
            },
        }
    }

    pub fn as_slice(&self) -> &[u8] {
        match self {
            Self::Heap(bytes) => bytes,
            Self::Mapped { map, length } => &map[..*length],
        }
    }
}

//! Keeps the unused half of hyper's buffers out of memory, on Linux.
//!
//! hyper gives each stream five buffers of about 8 KiB, and has no setting for their size. It uses only the ends of
//! each, but malloc carves them out of memory that request bodies have been in, so all of it is resident. Here each gets
//! a slot with a whole page in its middle, which takes no memory until it is written to. Without that, 1,000 streams
//! take about 7 MB more in `tests/heavy/test_many_streams.py`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::RangeInclusive;
use std::ptr;
use std::sync::{Mutex, OnceLock};

use memmap2::{MmapOptions, MmapRaw};

const PAGE_BYTES: usize = 4 << 10;
const SLOT_BYTES: usize = 2 * PAGE_BYTES;
const SLOT_COUNT: usize = 1 << 15;
/// How far into a page a slot starts. A slot's end so shares a page with the next one's start: one of the five buffers
/// is a block of tokio's `mpsc`, which has its header at its end.
const SLOT_SHIFT: usize = 512;
const HYPER_BUFFER_BYTES: RangeInclusive<usize> = 7 << 10..=SLOT_BYTES;

static SLOTS: OnceLock<Slots> = OnceLock::new();

struct Slots {
    memory: MmapRaw,
    /// The offsets of the free slots. It has room for all, so a push never allocates.
    free: Mutex<Vec<u32>>,
}

/// Makes the slots, if the system has small pages and the address space to spare.
pub(crate) fn switch_on() {
    // SAFETY: sysconf only reads a constant.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    if usize::try_from(page_bytes) == Ok(PAGE_BYTES)
        && let Ok(memory) = MmapOptions::new().len(SLOT_SHIFT + SLOT_COUNT * SLOT_BYTES).no_reserve_swap().map_anon()
    {
        let _ = memory.advise(memmap2::Advice::NoHugePage); // A huge page is resident as a whole.
        let free = (0..SLOT_COUNT).rev().map(|slot| (SLOT_SHIFT + slot * SLOT_BYTES) as u32).collect();
        let _ = SLOTS.set(Slots { memory: memory.into(), free: Mutex::new(free) });
    }
}

impl Slots {
    fn take(&self) -> Option<*mut u8> {
        let offset = self.free.lock().ok()?.pop()? as usize;
        let slot = self.memory.as_mut_ptr().wrapping_add(offset);
        // SAFETY: this is the whole page inside a slot that nothing is using.
        unsafe { libc::madvise(slot.add(PAGE_BYTES - SLOT_SHIFT).cast(), PAGE_BYTES, libc::MADV_DONTNEED) };
        Some(slot)
    }

    fn give_back(&self, slot: *mut u8) {
        if let Ok(mut free) = self.free.lock() {
            free.push(self.offset_of(slot) as u32);
        }
    }

    fn offset_of(&self, block: *mut u8) -> usize {
        block.addr().wrapping_sub(self.memory.as_ptr().addr())
    }

    /// The slots, if a block of this layout belongs in one.
    #[inline]
    fn for_layout(layout: Layout) -> Option<&'static Self> {
        if HYPER_BUFFER_BYTES.contains(&layout.size()) && layout.align() <= SLOT_SHIFT { SLOTS.get() } else { None }
    }

    /// The slots, if this block is one of them.
    #[inline]
    fn holding(block: *mut u8, layout: Layout) -> Option<&'static Self> {
        Self::for_layout(layout).filter(|slots| slots.offset_of(block) < slots.memory.len())
    }
}

/// The system's allocator, except for blocks of hyper's size once a sidecar runs.
pub struct Allocator;

// SAFETY: a slot is large and aligned enough for its layout, and is on the free list only while nothing uses it. Every
// other block comes from `System` and goes back to it, with the caller's own promises.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see the impl.
        Slots::for_layout(layout).and_then(Slots::take).unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see the impl.
        unsafe { System.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let Some(slots) = Slots::holding(block, layout) else {
            // SAFETY: see the impl.
            return unsafe { System.realloc(block, layout, new_size) };
        };
        // SAFETY: the caller promises that the new layout is valid, and both blocks hold as much as is copied.
        unsafe {
            let moved = System.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, layout.size().min(new_size));
                slots.give_back(block);
            }
            moved
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match Slots::holding(block, layout) {
            Some(slots) => slots.give_back(block),
            // SAFETY: see the impl.
            None => unsafe { System.dealloc(block, layout) },
        }
    }
}

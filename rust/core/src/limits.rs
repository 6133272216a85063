//! How much one stream may make us hold.

use crate::fault::{Fault, FaultKind};

#[derive(Clone, Copy)]
pub struct Limits {
    pub frame_bytes: usize,
    pub buffered_bytes: usize,
    pub calls: usize,
    pub depth: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { frame_bytes: 64 << 20, buffered_bytes: 256 << 20, calls: 4096, depth: 128 }
    }
}

#[cold]
fn passed(what: &str, name: &str, limit: usize) -> Fault {
    Fault::new(FaultKind::Limit, format!("{what} passed the limit {name}={limit}"))
}

impl Limits {
    pub fn frame_fault(&self) -> Fault {
        passed("a frame", "frame_bytes", self.frame_bytes)
    }

    pub fn buffer_fault(&self) -> Fault {
        passed("what the stream has to hold", "buffered_bytes", self.buffered_bytes)
    }

    pub fn count_fault(&self, things: &str) -> Fault {
        passed(&format!("the number of {things}"), "calls", self.calls)
    }

    pub fn depth_fault(&self) -> Fault {
        passed("the nesting of JSON", "depth", self.depth)
    }
}

/// The one account of buffered bytes, shared by calls, the turn and a relay's held frames.
pub struct Budget {
    pub limits: Limits,
    used: usize,
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        Self { limits, used: 0 }
    }

    #[inline]
    pub fn charge(&mut self, bytes: usize) -> Result<(), Fault> {
        self.used += bytes;
        if self.used > self.limits.buffered_bytes { Err(self.limits.buffer_fault()) } else { Ok(()) }
    }

    #[inline]
    pub fn release(&mut self, bytes: usize) {
        self.used = self.used.saturating_sub(bytes);
    }
}

//! The state that requests share: in the whole process, and on one worker thread.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::budget::Budget;
use crate::cache::CachedPolicy;
use crate::report::Reporter;
use crate::upstream::{Sender, Upstreams};

/// How long clients get, after the drain's deadline, to take their error events.
pub const LAST_WRITES: Duration = Duration::from_secs(1);

pub struct Shared {
    pub upstreams: Upstreams,
    pub policy: CachedPolicy,
    pub reporter: Reporter,
    pub budget: Arc<Budget>,
    /// Rewriting a body makes a copy that the budget does not count, so very large ones take turns.
    pub large_rewrites: Semaphore,
    pub timeout: Duration,
    pub live: bool,
    /// Every connection and exchange.
    pub tasks: TaskTracker,
    /// No new requests are taken.
    pub draining: CancellationToken,
    /// The drain's deadline has come, and open exchanges end with an error.
    pub deadline: CancellationToken,
}

impl Shared {
    /// Returns when even a client that is being sent an error is no longer waited for.
    pub async fn out_of_time(&self) {
        self.deadline.cancelled().await;
        Box::pin(tokio::time::sleep(LAST_WRITES)).await;
    }
}

/// Each worker has its own upstream connections, so that a frame never crosses threads.
pub struct Worker {
    pub shared: Arc<Shared>,
    pub sender: Sender,
    pub websocket_sender: Sender,
}

/// Runs work on `size` bytes. If that could take long enough for other streams to notice, they move to another thread.
pub fn off_worker_if_large<T>(size: usize, work: impl FnOnce() -> T) -> T {
    const LARGE_BYTES: usize = 1 << 20;
    if size < LARGE_BYTES { work() } else { tokio::task::block_in_place(work) }
}

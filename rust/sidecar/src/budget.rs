//! The bound on the request bodies that are in memory together.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::Notify;

use crate::fault::{Fault, Kind};

/// Bodies above this size may not take the last eighth of the budget, so that they never keep ordinary ones out.
const LARGE_BYTES: usize = 4 << 20;
const MAX_WAIT: Duration = Duration::from_secs(10);

/// Not a semaphore: that serves waiters in order, so one large request would hold up all behind it.
pub struct Budget {
    total: usize,
    used: AtomicUsize,
    freed: Notify,
}

/// One body's share, which is given back when this is dropped.
pub struct Reservation {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Budget {
    pub fn new(total: usize) -> Arc<Self> {
        Arc::new(Self { total, used: AtomicUsize::new(0), freed: Notify::new() })
    }

    pub fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    pub fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { budget: self.clone(), bytes: 0 }
    }
}

impl Reservation {
    /// Grows to at least `bytes`, and waits a while for room if there is none.
    pub async fn cover(&mut self, bytes: usize) -> Result<(), Fault> {
        if bytes <= self.bytes {
            return Ok(());
        }
        let Self { budget, bytes: reserved } = self;
        let ceiling = if bytes > LARGE_BYTES { budget.total - budget.total / 8 } else { budget.total };
        if bytes > ceiling {
            return Err(Kind::RequestTooLarge.because("the request is too large for the sidecar's --body-memory"));
        }
        let more = bytes - *reserved;
        let fit = |used: usize| Some(used + more).filter(|&sum| sum <= ceiling);
        let waiting = async {
            loop {
                let freed = budget.freed.notified();
                if budget.used.fetch_update(Ordering::SeqCst, Ordering::SeqCst, fit).is_ok() {
                    return;
                }
                freed.await;
            }
        };
        tokio::time::timeout(MAX_WAIT, waiting)
            .await
            .map_err(|_| Kind::Overloaded.because("the sidecar holds too many large requests; try again"))?;
        *reserved = bytes;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Ordering::SeqCst);
        self.budget.freed.notify_waiters();
    }
}

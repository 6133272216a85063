//! A thread that does slow writing, so that a full pipe or a slow disk never stalls a stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};
use std::{io, iter, thread};

/// The thread rests between batches, since waking it for each item would cost more than the item.
const REST: Duration = Duration::from_millis(10);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Queue<T> {
    sender: SyncSender<T>,
    unwritten: Arc<AtomicUsize>,
}

impl<T: Send + 'static> Queue<T> {
    pub fn start(name: &str, capacity: usize, mut write: impl FnMut(Vec<T>) + Send + 'static) -> io::Result<Self> {
        let (sender, receiver) = sync_channel(capacity);
        let queue = Self { sender, unwritten: Arc::default() };
        let unwritten = queue.unwritten.clone();
        thread::Builder::new().name(name.into()).spawn(move || {
            while let Ok(first) = receiver.recv() {
                let batch: Vec<T> = iter::once(first).chain(receiver.try_iter().take(capacity)).collect();
                let count = batch.len();
                write(batch);
                unwritten.fetch_sub(count, Ordering::SeqCst);
                thread::sleep(REST);
            }
        })?;
        Ok(queue)
    }

    /// False if the queue is full, and the item was dropped.
    pub fn push(&self, item: T) -> bool {
        self.unwritten.fetch_add(1, Ordering::SeqCst);
        let is_queued = self.sender.try_send(item).is_ok();
        if !is_queued {
            self.unwritten.fetch_sub(1, Ordering::SeqCst);
        }
        is_queued
    }

    pub fn flush(&self) {
        let start = Instant::now();
        while self.unwritten.load(Ordering::SeqCst) > 0 && start.elapsed() < FLUSH_TIMEOUT {
            thread::sleep(REST);
        }
    }
}

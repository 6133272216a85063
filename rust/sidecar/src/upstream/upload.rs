//! A request's body on its way to the upstream.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use parking_lot::Mutex;
use tokio::time::Instant;

/// A large body is handed over in pieces of this size, so that a slow upstream can be told from a stalled one.
const PIECE_BYTES: usize = 256 << 10;

pub enum Source {
    /// A body in memory, which can be sent again.
    Held(Bytes),
    /// A body that is passed on as the client sends it.
    Streamed(Box<Incoming>),
}

#[derive(Clone, Copy)]
pub struct Progress {
    /// When the upstream last took a piece.
    pub at: Instant,
    /// The client is to blame if nothing more comes.
    pub awaits_client: bool,
}

pub struct Upload {
    source: Source,
    progress: Arc<Mutex<Progress>>,
}

impl Upload {
    pub fn new(source: Source) -> (Self, Arc<Mutex<Progress>>) {
        let progress = Arc::new(Mutex::new(Progress { at: Instant::now(), awaits_client: false }));
        (Self { source, progress: progress.clone() }, progress)
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = match &mut self.source {
            Source::Held(rest) if rest.is_empty() => Poll::Ready(None),
            Source::Held(rest) => Poll::Ready(Some(Ok(Frame::data(rest.split_to(rest.len().min(PIECE_BYTES)))))),
            Source::Streamed(body) => Pin::new(&mut **body).poll_frame(cx),
        };
        let mut progress = self.progress.lock();
        progress.awaits_client = matches!(frame, Poll::Pending | Poll::Ready(Some(Err(_))));
        if frame.is_ready() {
            progress.at = Instant::now();
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        match &self.source {
            Source::Held(rest) => rest.is_empty(),
            Source::Streamed(body) => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.source {
            Source::Held(rest) => SizeHint::with_exact(rest.len() as u64),
            Source::Streamed(body) => body.size_hint(),
        }
    }
}

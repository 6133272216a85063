//! A reply's body on its way from the upstream.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::{Instant, Sleep, sleep, timeout};

use crate::fault::{Fault, Kind};

/// How long an upstream gets, after its last event, to end the body.
const END_TIMEOUT: Duration = Duration::from_secs(1);

/// The next chunk, or `None` at the body's end.
type Next = Result<Option<Bytes>, Fault>;

pub struct Download {
    /// `None` once it has ended.
    body: Option<Incoming>,
    keeps_connection: bool,
    timeout: Duration,
    silence: Pin<Box<Sleep>>,
    /// Counts this reply among those that its client is carrying.
    _lease: Arc<()>,
}

impl Download {
    pub(super) fn new(body: Incoming, timeout: Duration, lease: Arc<()>) -> Self {
        Self { body: Some(body), keeps_connection: false, timeout, silence: Box::pin(sleep(timeout)), _lease: lease }
    }

    /// Waits for the next chunk.
    pub async fn next(&mut self) -> Next {
        self.silence.as_mut().reset(Instant::now() + self.timeout);
        poll_fn(|cx| {
            if let Poll::Ready(next) = self.poll_chunk(cx) {
                return Poll::Ready(next);
            }
            ready!(self.silence.as_mut().poll(cx));
            Poll::Ready(Err(Kind::UpstreamTimeout.because("the upstream broke off its reply (it timed out)")))
        })
        .await
    }

    /// The next chunk if it has been read from the socket already, so that all that one read gave can go out in one
    /// write. hyper hands over one HTTP chunk at a time, from a task of its own, so that task is given a turn first.
    pub async fn next_if_read(&mut self) -> Option<Next> {
        let mut has_yielded = false;
        poll_fn(|cx| match self.poll_chunk(cx) {
            Poll::Ready(next) => Poll::Ready(Some(next)),
            Poll::Pending if has_yielded => Poll::Ready(None),
            Poll::Pending => {
                // tokio's `yield_now` would also poll the sockets, at the cost of a system call for each frame.
                has_yielded = true;
                cx.waker().wake_by_ref();
                Poll::Pending
            }
        })
        .await
    }

    fn poll_chunk(&mut self, cx: &mut Context) -> Poll<Next> {
        while let Some(body) = self.body.as_mut().filter(|body| body.size_hint().exact() != Some(0)) {
            let Some(frame) = ready!(Pin::new(body).poll_frame(cx)) else { break };
            let frame = frame.map_err(|_| Kind::UpstreamBroke.because("the upstream broke off its reply"))?;
            if let Ok(chunk) = frame.into_data() {
                return Poll::Ready(Ok(Some(chunk)));
            }
        }
        self.body = None;
        Poll::Ready(Ok(None))
    }

    /// Says that the last event has come. An SDK hangs up at that point, and dropping the body just before its end
    /// would close a connection that could have been used again.
    pub fn keep_connection(&mut self) {
        self.keeps_connection = true;
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        if let Some(mut body) = self.body.take().filter(|_| self.keeps_connection) {
            tokio::spawn(timeout(END_TIMEOUT, async move { while let Some(Ok(_)) = body.frame().await {} }));
        }
    }
}

//! A client's socket, and how to tell that the client has gone.
//!
//! A client that has left and one that has only closed its sending side both show as the end of the input. They
//! differ once they are written to: the first answers with a reset.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::sleep;

use crate::timed_writes::TimedWrites;

/// Every reply begins with "HTTP/", so this much of it can be sent before the upstream has answered.
const PROBE: &[u8] = b"H";
/// hyper doubles its 8 KiB buffer whenever a read fills it, up to 400 KB, and keeps it for as long as the reply lasts.
const MAX_READ_BYTES: usize = (8 << 10) - 1;
/// With many connections open, reads stop short of the page that `allocator` keeps out of memory.
const MAX_READ_BYTES_IF_CROWDED: usize = 3584;
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// hyper reads and writes through one clone, while another watches.
#[derive(Clone)]
pub struct ClientSocket(Arc<Mutex<State>>);

struct State {
    stream: TimedWrites,
    max_read_bytes: usize,
    awaits_reply: bool,
    /// The probe has gone out, so it is left off the next write.
    is_ahead: bool,
    wrote_since_check: bool,
}

impl ClientSocket {
    pub fn new(stream: TimedWrites, is_crowded: bool) -> Self {
        let max_read_bytes = if is_crowded { MAX_READ_BYTES_IF_CROWDED } else { MAX_READ_BYTES };
        let state = State { stream, max_read_bytes, awaits_reply: false, is_ahead: false, wrote_since_check: false };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Says whether a request has come whose reply has not begun.
    pub fn set_awaits_reply(&self, awaits_reply: bool) {
        self.0.lock().awaits_reply = awaits_reply;
    }

    /// Returns once the client has gone. It must be polled in the same task as the connection.
    pub async fn gone(&self) {
        if self.end_of_input().await.is_err() {
            return;
        }
        let was_probed = self.0.lock().probe();
        loop {
            sleep(CHECK_INTERVAL).await;
            let mut state = self.0.lock();
            let was_reset = !matches!(state.stream.tcp.take_error(), Ok(None));
            // In mid-reply there is nothing to probe with. A client that closes then is kept only while bytes flow.
            let is_flowing = mem::take(&mut state.wrote_since_check) || state.stream.is_blocked();
            if was_reset || !(was_probed || is_flowing) {
                return;
            }
        }
    }

    async fn end_of_input(&self) -> io::Result<()> {
        poll_fn(|cx| match ready!(self.0.lock().stream.tcp.poll_peek(cx, &mut ReadBuf::new(&mut [0])))? {
            0 => Poll::Ready(Ok(())),
            // The bytes are hyper's to read, and this is polled again when it has done so.
            _ => Poll::Pending,
        })
        .await
    }
}

impl State {
    fn probe(&mut self) -> bool {
        // While a write is blocked, the reply to an earlier, pipelined request is still going out.
        self.is_ahead = self.awaits_reply && !self.stream.is_blocked() && self.stream.tcp.try_write(PROBE).is_ok();
        self.is_ahead
    }
}

impl AsyncRead for ClientSocket {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let mut state = self.0.lock();
        let mut limited = ReadBuf::new(buffer.initialize_unfilled_to(buffer.remaining().min(state.max_read_bytes)));
        ready!(Pin::new(&mut state.stream).poll_read(cx, &mut limited))?;
        let count = limited.filled().len();
        buffer.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for ClientSocket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        let mut state = self.0.lock();
        state.wrote_since_check = true;
        if mem::take(&mut state.is_ahead) {
            return Poll::Ready(Ok(PROBE.len()));
        }
        Pin::new(&mut state.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.lock().stream).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.lock().stream).poll_shutdown(cx)
    }
}

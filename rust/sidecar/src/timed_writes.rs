//! A TCP stream whose writes fail if the peer stops reading. hyper has no such time-out.

use std::io::{self, IoSlice, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};

/// A write this small, as most frames are, is joined first: `send` costs the kernel less than `writev` does.
const JOINED_BYTES: usize = 512;

pub struct TimedWrites {
    pub tcp: TcpStream,
    timeout: Duration,
    /// Runs while a write is waiting for room.
    blocked: Option<Pin<Box<Sleep>>>,
}

impl TimedWrites {
    pub fn new(tcp: TcpStream, timeout: Duration) -> Self {
        Self { tcp, timeout, blocked: None }
    }

    pub fn is_blocked(&self) -> bool {
        self.blocked.is_some()
    }

    fn timed(&mut self, cx: &mut Context, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if written.is_ready() {
            self.blocked = None;
            return written;
        }
        let timer = self.blocked.get_or_insert_with(|| Box::pin(sleep(self.timeout)));
        ready!(timer.as_mut().poll(cx));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl Drop for TimedWrites {
    fn drop(&mut self) {
        // A plain close would queue behind the unsent bytes, and the kernel would keep the connection open.
        if self.is_blocked() {
            let _ = self.tcp.set_zero_linger();
        }
    }
}

impl AsyncRead for TimedWrites {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_read(cx, buffer)
    }
}

impl AsyncWrite for TimedWrites {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.tcp).poll_write(cx, bytes);
        self.timed(cx, written)
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        if slices.iter().map(|slice| slice.len()).sum::<usize>() <= JOINED_BYTES {
            let mut joined = [0; JOINED_BYTES];
            let length = joined.as_mut_slice().write_vectored(slices)?;
            return self.poll_write(cx, &joined[..length]);
        }
        let written = Pin::new(&mut self.tcp).poll_write_vectored(cx, slices);
        self.timed(cx, written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(cx)
    }
}

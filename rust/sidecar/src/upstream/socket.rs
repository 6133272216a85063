//! A connection to an upstream, which can tell when the upstream closed it without having received the request.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{error, fmt};

use hyper_util::client::legacy::connect::{Connected, Connection};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use crate::timed_writes::TimedWrites;

/// The upstream can't have read the whole request, so sending it again can't run it twice.
#[derive(Debug)]
pub struct NotReceived;

impl fmt::Display for NotReceived {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the connection was closed before it took the request")
    }
}

impl error::Error for NotReceived {}

/// TCP under any number of layers of TLS: a proxy may add one of its own.
trait Transport: AsyncRead + AsyncWrite + Send + Unpin {
    fn tcp(&self) -> &TcpStream;
}

impl Transport for TimedWrites {
    fn tcp(&self) -> &TcpStream {
        &self.tcp
    }
}

impl Transport for TlsStream<Box<dyn Transport>> {
    fn tcp(&self) -> &TcpStream {
        self.get_ref().0.tcp()
    }
}

pub struct UpstreamSocket {
    transport: Box<dyn Transport>,
    is_http2: bool,
    is_proxy: bool,
    /// Nothing has been read since the last write.
    awaits_reply: bool,
    write_failed: bool,
    hang_up: HangUp,
    /// Waits for `hang_up`, once a write has had to wait.
    hanging_up: Option<Pin<Box<WaitForCancellationFutureOwned>>>,
}

/// Fails the writes that an HTTP/1 connection is waiting on. When a request is given up, hyper still tries to write
/// what it has buffered, and so would keep the socket and the body for as long as the upstream does not read.
#[derive(Clone, Default)]
pub struct HangUp(pub CancellationToken);

impl UpstreamSocket {
    pub fn new(stream: TimedWrites) -> Self {
        Self {
            transport: Box::new(stream),
            is_http2: false,
            is_proxy: false,
            awaits_reply: false,
            write_failed: false,
            hang_up: HangUp::default(),
            hanging_up: None,
        }
    }

    /// Marks the peer as a proxy, which takes whole URLs in the request line.
    pub fn into_proxy(self) -> Self {
        Self { is_proxy: true, ..self }
    }

    pub async fn with_tls(self, tls: &TlsConnector, name: ServerName<'static>) -> io::Result<Self> {
        let stream = tls.connect(name, self.transport).await?;
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok(Self { transport: Box::new(stream), is_http2, awaits_reply: false, ..self })
    }
}

impl Connection for UpstreamSocket {
    fn connected(&self) -> Connected {
        let connected = Connected::new().proxy(self.is_proxy);
        if self.is_http2 { connected.negotiated_h2() } else { connected.extra(self.hang_up.clone()) }
    }
}

impl AsyncRead for UpstreamSocket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let result = ready!(Pin::new(&mut self.transport).poll_read(cx, buffer));
        if buffer.filled().len() > before {
            self.awaits_reply = false;
        } else if self.awaits_reply && !self.is_http2 {
            // An orderly close acknowledges all that the peer had received. A reset proves nothing.
            let is_orderly = result.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::UnexpectedEof);
            if self.write_failed || (is_orderly && has_unacknowledged_bytes(self.transport.tcp())) {
                return Poll::Ready(Err(io::Error::other(NotReceived)));
            }
        }
        Poll::Ready(result)
    }
}

impl UpstreamSocket {
    /// An upstream may answer early, say with a 413, and close. hyper would report the failed write and lose that
    /// answer, so writes to a closed peer seem to succeed, and the next read decides.
    fn after_write<T>(&mut self, cx: &mut Context, result: Poll<io::Result<T>>, success: T) -> Poll<io::Result<T>> {
        match result {
            Poll::Ready(Err(error)) if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => {
                self.write_failed = true;
                Poll::Ready(Ok(success))
            }
            Poll::Ready(_) => result,
            Poll::Pending => {
                let hanging_up =
                    self.hanging_up.get_or_insert_with(|| Box::pin(self.hang_up.0.clone().cancelled_owned()));
                hanging_up.as_mut().poll(cx).map(|()| Err(ErrorKind::ConnectionAborted.into()))
            }
        }
    }
}

impl AsyncWrite for UpstreamSocket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        self.awaits_reply = true;
        let written = Pin::new(&mut self.transport).poll_write_vectored(cx, slices);
        self.after_write(cx, written, slices.iter().map(|slice| slice.len()).sum())
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let flushed = Pin::new(&mut self.transport).poll_flush(cx);
        self.after_write(cx, flushed, ())
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let shut_down = Pin::new(&mut self.transport).poll_shutdown(cx);
        self.after_write(cx, shut_down, ())
    }
}

#[cfg(target_os = "linux")]
fn has_unacknowledged_bytes(tcp: &TcpStream) -> bool {
    use std::os::fd::AsRawFd;

    let mut count: libc::c_int = 0;
    // SAFETY: `tcp` keeps the descriptor open, and TIOCOUTQ writes one `int`, to `count`. No safe crate wraps it.
    let status = unsafe { libc::ioctl(tcp.as_raw_fd(), libc::TIOCOUTQ, &raw mut count) };
    status == 0 && count > 0
}

#[cfg(not(target_os = "linux"))]
fn has_unacknowledged_bytes(_: &TcpStream) -> bool {
    false
}

//! The channel on which an exchange hands its reply to the client's connection.
//!
//! It holds one piece, so a slow client slows the upstream. tokio's `mpsc` would take 2 KB more for each stream, and
//! several more cache misses for each frame.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use hyper::Response;
use hyper::body::{Body, Frame};
use hyper::http::response::Parts;
use parking_lot::Mutex;

/// What goes out in one write. The first piece, and no other, has a head.
pub struct Piece {
    pub head: Option<Box<Parts>>,
    pub bytes: Bytes,
    pub is_last: bool,
}

#[derive(Default)]
struct Channel {
    piece: Option<Piece>,
    /// One of the two ends has been dropped.
    is_closed: bool,
    awaits_room: bool,
    exchange: Option<Waker>,
    connection: Option<Waker>,
}

fn remember(slot: &mut Option<Waker>, cx: &Context) {
    match slot {
        Some(waker) => waker.clone_from(cx.waker()),
        None => *slot = Some(cx.waker().clone()),
    }
}

fn wake(slot: &Option<Waker>) {
    if let Some(waker) = slot {
        waker.wake_by_ref();
    }
}

/// The exchange's end. If it is dropped before the last piece, the client's connection is cut.
pub struct Responder(Arc<Mutex<Channel>>);

/// The connection's end.
pub struct PendingReply(Arc<Mutex<Channel>>);

pub fn channel() -> (Responder, PendingReply) {
    let channel = Arc::<Mutex<Channel>>::default();
    (Responder(channel.clone()), PendingReply(channel))
}

impl Responder {
    /// Waits until the connection has taken the last piece. False if the client has gone.
    pub async fn has_room(&self) -> bool {
        poll_fn(|cx| {
            let mut channel = self.0.lock();
            channel.awaits_room = channel.piece.is_some() && !channel.is_closed;
            if channel.awaits_room {
                remember(&mut channel.exchange, cx);
                return Poll::Pending;
            }
            Poll::Ready(!channel.is_closed)
        })
        .await
    }

    /// `has_room` must have come first.
    pub fn send(&self, piece: Piece) {
        let mut channel = self.0.lock();
        channel.piece = Some(piece);
        wake(&channel.connection);
    }

    pub async fn client_gone(&self) {
        poll_fn(|cx| {
            let mut channel = self.0.lock();
            remember(&mut channel.exchange, cx);
            if channel.is_closed { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        let mut channel = self.0.lock();
        channel.is_closed = true;
        wake(&channel.connection);
    }
}

impl PendingReply {
    pub async fn response(self) -> io::Result<Response<ReplyBody>> {
        let Piece { head, bytes, is_last } = poll_fn(|cx| self.poll_piece(cx)).await?;
        let head = head.ok_or(io::ErrorKind::InvalidData)?;
        Ok(Response::from_parts(*head, ReplyBody { next: bytes, rest: (!is_last).then_some(self) }))
    }

    fn poll_piece(&self, cx: &Context) -> Poll<io::Result<Piece>> {
        let mut channel = self.0.lock();
        if let Some(piece) = channel.piece.take() {
            if channel.awaits_room {
                wake(&channel.exchange);
            }
            return Poll::Ready(Ok(piece));
        }
        if channel.is_closed {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        remember(&mut channel.connection, cx);
        Poll::Pending
    }
}

impl Drop for PendingReply {
    fn drop(&mut self) {
        let mut channel = self.0.lock();
        channel.is_closed = true;
        wake(&channel.exchange);
    }
}

pub struct ReplyBody {
    next: Bytes,
    rest: Option<PendingReply>,
}

impl ReplyBody {
    pub fn whole(bytes: impl Into<Bytes>) -> Self {
        Self { next: bytes.into(), rest: None }
    }
}

impl Body for ReplyBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        while self.next.is_empty() {
            let Some(rest) = &self.rest else { return Poll::Ready(None) };
            let piece = ready!(rest.poll_piece(cx))?;
            self.next = piece.bytes;
            if piece.is_last {
                self.rest = None;
            }
        }
        Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.next)))))
    }

    fn is_end_stream(&self) -> bool {
        self.next.is_empty() && self.rest.is_none()
    }
}

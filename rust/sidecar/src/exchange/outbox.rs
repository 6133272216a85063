//! What waits to be written to the client, and the record of what has been.

use std::mem;

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::http::response::Parts;
use hyper::{HeaderMap, Response, StatusCode};
use tokio::task::block_in_place;

use crate::client::{Piece, Responder};
use crate::fault::{Fault, Kind};
use crate::headers;
use crate::report::{Record, Recording, Reporter};
use crate::worker::Shared;

/// Past this, output is written without waiting for more.
const FULL_BYTES: usize = 64 << 10;

pub struct Outbox<'a> {
    responder: &'a Responder,
    reporter: &'a Reporter,
    head: Option<Box<Parts>>,
    head_was_sent: bool,
    is_cut: bool,
    pub bytes: Vec<u8>,
    pub record: Record,
    pub recording: Option<Recording>,
}

impl<'a> Outbox<'a> {
    pub fn new(responder: &'a Responder, reporter: &'a Reporter, record: Record) -> Self {
        let bytes = Vec::new();
        Self { responder, reporter, head: None, head_was_sent: false, is_cut: false, bytes, record, recording: None }
    }

    pub fn has_head(&self) -> bool {
        self.head_was_sent || self.head.is_some()
    }

    pub fn set_head(&mut self, head: Box<Parts>) {
        self.head = Some(head);
    }

    pub fn set_new_head(&mut self, status: StatusCode, headers: HeaderMap) {
        let (mut head, ()) = Response::new(()).into_parts();
        (head.status, head.headers) = (status, headers);
        self.set_head(Box::new(head));
    }

    /// Replaces the reply, which must not have begun. `kept` are the upstream's headers, if it has answered.
    pub fn answer_with_error(&mut self, shared: &Shared, format: Option<&str>, fault: &Fault, mut kept: HeaderMap) {
        let status = fault.kind.status();
        let (own, body) = block_in_place(|| shared.policy.uncached.error_reply(format, status, &fault.message));
        headers::remove_body_description(&mut kept);
        kept.remove(CONTENT_TYPE);
        kept.extend(own);
        if matches!(fault.kind, Kind::CallRefused | Kind::UncheckedReply) {
            // The SDKs would otherwise pay for the same reply three times.
            kept.insert("x-should-retry", HeaderValue::from_static("false"));
        }
        self.set_new_head(status, kept);
        self.bytes = body;
    }

    /// Makes `finish` drop the connection, so that the reply does not look complete.
    pub fn cut(&mut self) {
        self.is_cut = true;
    }

    pub async fn flush_if_full(&mut self) -> Result<(), Fault> {
        if self.bytes.len() >= FULL_BYTES { self.flush().await } else { Ok(()) }
    }

    /// If this is dropped while it waits for the client, nothing is lost.
    pub async fn flush(&mut self) -> Result<(), Fault> {
        if self.head.is_some() || !self.bytes.is_empty() {
            if !self.responder.has_room().await {
                return Err(Kind::ClientLeft.because("the client left"));
            }
            self.send(false);
        }
        Ok(())
    }

    pub async fn finish(&mut self) {
        if self.is_cut {
            // hyper discards what it has not written when a body fails, so it is given its turn first.
            if self.flush().await.is_ok() {
                self.responder.has_room().await;
            }
        } else if self.responder.has_room().await {
            self.send(true);
        }
        self.reporter.exchange_ended(&mut self.record, self.recording.take());
    }

    fn send(&mut self, is_last: bool) {
        if let Some(head) = &self.head {
            self.head_was_sent = true;
            self.reporter.reply_began(&mut self.record, head.status.as_u16());
        }
        self.responder.send(Piece { head: self.head.take(), bytes: mem::take(&mut self.bytes).into(), is_last });
    }
}

//! Reads a request's body into memory, within the size limit and the budget.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::task::coop::consume_budget;
use tokio::time::timeout;
use toolwire_core::ids::MAX_BYTES;

use super::storage::Storage;
use crate::budget::Reservation;
use crate::coding::{Coding, Decoder};
use crate::fault::{Fault, Kind};
use crate::worker::Shared;

/// How long a refused body is read and thrown away.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(10);
/// A body that is held keeps others out of the budget, so its sender may not pause for as long as a model may.
const MAX_PAUSE: Duration = Duration::from_secs(60);

/// A body with its share of the budget, which is given back when the last of its bytes has been sent.
pub struct Held {
    pub bytes: Storage,
    pub reservation: Arc<Reservation>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_slice()
    }
}

impl From<Held> for Bytes {
    fn from(held: Held) -> Self {
        Self::from_owner(held)
    }
}

struct Buffer {
    bytes: Storage,
    reservation: Reservation,
}

impl Buffer {
    fn new(shared: &Shared) -> Self {
        Self { bytes: Storage::Heap(Vec::new()), reservation: shared.budget.reservation() }
    }

    async fn make_room(&mut self, more: usize) -> Result<(), Fault> {
        let size = self.bytes.as_slice().len().saturating_add(more);
        if size > MAX_BYTES {
            return Err(Kind::RequestTooLarge.because(format!("the request body is over {MAX_BYTES} bytes")));
        }
        self.reservation.cover(size).await
    }

    async fn add(&mut self, piece: &[u8]) -> Result<(), Fault> {
        self.make_room(piece.len()).await?;
        self.bytes.extend(piece);
        Ok(())
    }

    fn into_held(self) -> Held {
        Held { bytes: self.bytes, reservation: Arc::new(self.reservation) }
    }
}

/// `awaits_permission` is set if the client sent `Expect: 100-continue`.
pub async fn read(shared: &Shared, mut body: Incoming, awaits_permission: bool) -> Result<Held, Fault> {
    let mut buffer = Buffer::new(shared);
    let declared = body.size_hint().lower().try_into().unwrap_or(usize::MAX);
    if let Err(fault) = buffer.make_room(declared).await {
        if !awaits_permission {
            discard(body);
        }
        return Err(fault);
    }
    buffer.bytes = Storage::with_capacity(declared, &shared.budget);
    while let Some(chunk) = next_chunk(&mut body, shared.timeout.min(MAX_PAUSE)).await? {
        if let Err(fault) = buffer.add(&chunk).await {
            discard(body);
            return Err(fault);
        }
    }
    Ok(buffer.into_held())
}

async fn next_chunk(body: &mut Incoming, max_pause: Duration) -> Result<Option<Bytes>, Fault> {
    if body.is_end_stream() {
        return Ok(None);
    }
    match timeout(max_pause, body.frame()).await {
        Err(_) => Err(Kind::RequestTimeout.because("the rest of the request's body never came")),
        Ok(Some(Err(_))) => Err(Kind::BadRequest.because("the request's body is cut or malformed")),
        Ok(Some(Ok(frame))) => Ok(Some(frame.into_data().unwrap_or_default())),
        Ok(None) => Ok(None),
    }
}

/// Most clients send their whole body before they read, and would see a reset in place of the refusal.
fn discard(mut body: Incoming) {
    tokio::spawn(timeout(DISCARD_TIMEOUT, async move { while let Some(Ok(_)) = body.frame().await {} }));
}

/// `None` if the compression is damaged.
pub async fn decompress(shared: &Shared, mut input: Bytes, coding: Coding) -> Result<Option<Held>, Fault> {
    let (mut buffer, mut decoder) = (Buffer::new(shared), Decoder::new(coding));
    while !input.is_empty() {
        let Ok(piece) = decoder.next_piece(&mut input) else { return Ok(None) };
        buffer.add(&piece).await?;
        consume_budget().await;
    }
    Ok(decoder.finish().ok().map(|()| buffer.into_held()))
}

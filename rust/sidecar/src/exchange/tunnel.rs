//! WebSockets: refused where they would carry calls past toolwire, and otherwise passed on unread.

use hyper::body::Incoming;
use hyper::upgrade::{self, OnUpgrade};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::copy_bidirectional;
use tokio::task::block_in_place;

use crate::fault::{Fault, Kind};
use crate::headers;
use crate::policy::Address;
use crate::worker::Shared;

/// If the request is a WebSocket handshake that may go on, the client's end of the tunnel to come.
pub fn maybe_begin(
    shared: &Shared,
    address: &Address,
    request: &mut Request<Incoming>,
) -> Result<Option<OnUpgrade>, Fault> {
    if request.method() != Method::GET || !headers::asks_for_websocket(request.headers()) {
        return Ok(None);
    }
    match block_in_place(|| shared.policy.uncached.websocket_refusal(address))? {
        Some(reason) => Err(Kind::WebSocketRefused.because(reason)),
        None => Ok(Some(upgrade::on(request))),
    }
}

pub struct Tunnel {
    client: OnUpgrade,
    upstream: OnUpgrade,
}

impl Tunnel {
    pub fn maybe_accepted<B>(client: OnUpgrade, reply: &mut Response<B>) -> Option<Self> {
        (reply.status() == StatusCode::SWITCHING_PROTOCOLS).then(|| Self { client, upstream: upgrade::on(reply) })
    }

    /// Copies both ways until either side breaks or both have closed.
    pub async fn carry(self) {
        if let Ok((client, upstream)) = tokio::try_join!(self.client, self.upstream) {
            let _ = copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(upstream)).await;
        }
    }
}

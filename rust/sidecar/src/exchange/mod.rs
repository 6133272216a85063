//! One request and its reply, as one task.

mod body;
mod mend;
mod outbox;
mod reply;
mod request;
mod storage;
mod tunnel;

use std::sync::Arc;

use hyper::Request;
use hyper::body::Incoming;
use hyper::header::LOCATION;
use hyper::http::response::Parts;
use percent_encoding::percent_decode_str;
use tokio::task::block_in_place;

use self::outbox::Outbox;
use self::reply::Passage;
use self::request::Decided;
use self::tunnel::Tunnel;
use crate::client::Responder;
use crate::fault::{Fault, Kind};
use crate::headers;
use crate::policy::Address;
use crate::report::{Record, printable};
use crate::upstream::{Download, Upstream};
use crate::worker::{Shared, Worker};

/// Answers the request, and reports how it went.
pub async fn run(worker: Arc<Worker>, request: Box<Request<Incoming>>, responder: Responder) {
    let shared = &*worker.shared;
    let record = Record::new(request.method().as_str(), request.uri().path());
    let mut exchange = Exchange {
        shared,
        decided: Decided::default(),
        passage: Passage::Unopened,
        outbox: Outbox::new(&responder, &shared.reporter, record),
    };
    let outcome = tokio::select! {
        biased;
        outcome = exchange.forward(&worker, request) => outcome,
        () = responder.client_gone() => Err(Kind::ClientLeft.because("the client left")),
        () = shared.deadline.cancelled() => Err(Kind::Shutdown.because("the sidecar is shutting down")),
    };
    let tunnel = outcome.unwrap_or_else(|fault| {
        exchange.fail(&fault);
        None
    });
    exchange.outbox.finish().await;
    if let Some(tunnel) = tunnel {
        shared.deadline.run_until_cancelled(Box::pin(tunnel.carry())).await;
    }
}

/// All that must outlast `forward`, which is dropped wherever it stands when the client leaves or the drain ends.
struct Exchange<'a> {
    shared: &'a Shared,
    decided: Decided,
    passage: Passage,
    outbox: Outbox<'a>,
}

enum Answer {
    Reply(Box<Parts>, Download),
    Upgraded(Tunnel),
}

impl Exchange<'_> {
    async fn forward(&mut self, worker: &Worker, request: Box<Request<Incoming>>) -> Result<Option<Tunnel>, Fault> {
        // Boxed, so that an open stream does not keep the room that sending its request took.
        match Box::pin(self.ask_upstream(worker, *request)).await? {
            Answer::Reply(head, download) => {
                reply::pass_on(self.shared, &mut self.decided, &mut self.passage, &mut self.outbox, head, download)
                    .await?;
                Ok(None)
            }
            Answer::Upgraded(tunnel) => Ok(Some(tunnel)),
        }
    }

    async fn ask_upstream(&mut self, worker: &Worker, mut request: Request<Incoming>) -> Result<Answer, Fault> {
        let (upstream, url) = self.shared.upstreams.resolve(request.uri())?;
        let (method, path) = (request.method().clone(), percent_decode_str(url.path()).decode_utf8_lossy());
        let address = Address { method: method.as_str(), host: url.host().unwrap_or_default(), path: &path };
        let client_upgrade = tunnel::maybe_begin(self.shared, &address, &mut request)?;

        let (mut head, body) = request.into_parts();
        head.uri = url.clone();
        headers::copy_values(&mut head.headers);
        let source = self.decided.prepare(self.shared, &address, &mut head, body, &mut self.outbox.record).await?;
        let mut sender = &worker.sender;
        if client_upgrade.is_some() {
            headers::add_websocket_upgrade(&mut head.headers);
            sender = &worker.websocket_sender;
        }
        let mut reply = sender.send(head, source).await?;

        let tunnel = client_upgrade.and_then(|client| Tunnel::maybe_accepted(client, &mut reply));
        let (mut head, download) = reply.into_parts();
        self.outbox.record.request_id = headers::request_id(&head.headers).map(printable);
        adapt_head(&mut head, upstream, url.path());
        if let Some(tunnel) = tunnel {
            headers::add_websocket_upgrade(&mut head.headers);
            self.outbox.set_head(Box::new(head));
            return Ok(Answer::Upgraded(tunnel));
        }
        if head.status.is_client_error() || head.status.is_server_error() {
            self.outbox.record.note_fault("upstream_status");
        }
        Ok(Answer::Reply(Box::new(head), download))
    }

    /// Ends the reply in the best way that is left: with an error status, an error event, or a dropped connection.
    fn fail(&mut self, fault: &Fault) {
        let Self { shared, decided, passage, outbox } = self;
        // SDKs hang up as soon as they have the last event, and some upstreams do as soon as they have sent it.
        if outbox.record.finish.is_none() {
            outbox.record.note_fault(fault.kind.label());
            outbox.record.error = Some(printable(&fault.message));
            outbox.record.reply_was_unsound |= matches!(fault.kind, Kind::UpstreamBroke | Kind::UpstreamTimeout);
        }
        let has_head = outbox.has_head();
        let client_was_told = passage.abort(decided, outbox, &fault.message);
        if decided.is_turn() && outbox.record.finish.is_none() {
            outbox.record.finish = Some("error".into());
            if let Some(hooks) = decided.event_hooks() {
                block_in_place(|| hooks.on_no_reply(&fault.message));
            }
        }
        if fault.kind == Kind::ClientLeft || (has_head && !client_was_told) {
            outbox.cut();
        } else if !has_head {
            outbox.answer_with_error(shared, decided.error_format(), fault, Default::default());
        }
    }
}

/// Makes the upstream's head one that the client can be sent.
fn adapt_head(head: &mut Parts, upstream: &Upstream, asked_path: &str) {
    head.version = Default::default();
    head.extensions.clear();
    headers::remove_hop_by_hop(&mut head.headers);
    if head.status.is_redirection()
        && let Some(location) = head.headers.remove(LOCATION)
        && let Some(location) = upstream.location_for_client(&location, asked_path)
    {
        head.headers.insert(LOCATION, location);
    }
}

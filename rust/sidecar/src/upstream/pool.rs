//! Sends requests on pooled connections, with the time-out, and again where that can't run one twice.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;
use std::{io, iter};

use hyper::body::Incoming;
use hyper::header::PROXY_AUTHORIZATION;
use hyper::http::Extensions;
use hyper::http::request::Parts;
use hyper::{Request, Response};
use hyper_util::client::legacy::connect::{CaptureConnection, capture_connection};
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;
use tokio::time::{sleep_until, timeout};

use super::connector::Connector;
use super::download::Download;
use super::socket::{HangUp, NotReceived};
use super::upload::{Progress, Source, Upload};
use crate::fault::{Fault, Kind};

/// hyper's client keeps one HTTP/2 connection to a host, and queues what passes the server's limit on streams, which is
/// commonly 100. So each client carries only this many replies, and more clients are made as needed.
const REPLIES_PER_CLIENT: usize = 50;
const HTTP2_STREAM_WINDOW: u32 = 256 << 10;
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);

const MAX_ATTEMPTS: usize = 3;
/// A closed connection shows within a round trip. After this long the body is let go, and can't be sent again.
const RETRY_WINDOW: Duration = Duration::from_secs(1);

struct Member {
    client: Client<Connector, Upload>,
    /// Each open exchange holds a clone.
    leases: Arc<()>,
}

/// Hangs up on the request's connection if it is dropped, which means that the request has been given up.
struct Unanswered(Option<CaptureConnection>);

impl Drop for Unanswered {
    fn drop(&mut self) {
        let mut extras = Extensions::new();
        if let Some(capture) = &self.0
            && let Some(connection) = &*capture.connection_metadata()
        {
            connection.get_extras(&mut extras);
        }
        if let Some(HangUp(token)) = extras.get() {
            token.cancel();
        }
    }
}

pub struct Pool {
    connector: Connector,
    timeout: Duration,
    members: Mutex<Vec<Member>>,
}

impl Pool {
    pub fn new(connector: Connector, timeout: Duration) -> Self {
        Self { connector, timeout, members: Mutex::default() }
    }

    /// Gives the reply as soon as its head has come.
    pub async fn send(&self, mut head: Parts, mut source: Source) -> Result<Response<Download>, Fault> {
        if let Some(credentials) = self.connector.proxy_authorization(&head.uri) {
            head.headers.insert(PROXY_AUTHORIZATION, credentials.clone());
        }
        let mut attempts = 0;
        loop {
            attempts += 1;
            let mut spare = match &source {
                Source::Held(body) if attempts < MAX_ATTEMPTS => Some(body.clone()),
                _ => None,
            };
            let (upload, progress) = Upload::new(source);
            let mut request = Request::from_parts(head.clone(), upload);
            let mut unanswered = Unanswered(Some(capture_connection(&mut request)));
            let (mut replying, lease) = self.start(request);
            let result = match timeout(RETRY_WINDOW.min(self.timeout), &mut replying).await {
                Ok(result) => result,
                Err(_) => {
                    spare = None;
                    self.wait_for_head(replying, &progress).await?
                }
            };
            unanswered.0 = None;
            match (result, spare) {
                (Ok(reply), _) => return Ok(reply.map(|body| Download::new(body, self.timeout, lease))),
                (Err(error), Some(body)) if was_not_received(&error) => source = Source::Held(body),
                (Err(error), _) => return Err(describe(&error, *progress.lock())),
            }
        }
    }

    fn start(&self, request: Request<Upload>) -> (legacy::ResponseFuture, Arc<()>) {
        let mut members = self.members.lock();
        let free = members.iter().position(|member| Arc::strong_count(&member.leases) <= REPLIES_PER_CLIENT);
        let index = free.unwrap_or_else(|| {
            members.push(Member { client: self.new_client(), leases: Arc::default() });
            members.len() - 1
        });
        (members[index].client.request(request), members[index].leases.clone())
    }

    fn new_client(&self) -> Client<Connector, Upload> {
        Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .http2_initial_stream_window_size(HTTP2_STREAM_WINDOW)
            // Room for every stream's window, so that slow clients never hold up the others on their connection.
            .http2_initial_connection_window_size(HTTP2_STREAM_WINDOW * (REPLIES_PER_CLIENT as u32 + 1))
            .http2_max_header_list_size(64 << 10)
            .build(self.connector.clone())
    }

    /// Waits for as long as the upload moves, and then for the time-out.
    async fn wait_for_head(
        &self,
        mut replying: legacy::ResponseFuture,
        progress: &Mutex<Progress>,
    ) -> Result<Result<Response<Incoming>, legacy::Error>, Fault> {
        loop {
            let last = *progress.lock();
            if last.at.elapsed() >= self.timeout {
                return Err(timed_out(last));
            }
            tokio::select! {
                result = &mut replying => return Ok(result),
                () = sleep_until(last.at + self.timeout) => {}
            }
        }
    }
}

fn timed_out(progress: Progress) -> Fault {
    if progress.awaits_client {
        Kind::RequestTimeout.because("the rest of the request's body never came")
    } else {
        Kind::UpstreamTimeout.because("the upstream timed out")
    }
}

/// An error and all that caused it. `io::Error::source` skips the error that it wraps.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &dyn Error),
        None => error.source(),
    })
}

fn was_not_received(error: &legacy::Error) -> bool {
    // h2 gives a GOAWAY only to the streams that the server says it has not processed.
    let is_refusal = |error: &h2::Error| {
        error.is_remote() && (error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM))
    };
    causes(error).any(|cause| cause.is::<NotReceived>() || cause.downcast_ref().is_some_and(is_refusal))
}

fn describe(error: &legacy::Error, progress: Progress) -> Fault {
    let is_timeout = |error: &io::Error| error.kind() == io::ErrorKind::TimedOut;
    let cause = causes(error).last().unwrap_or(error);
    if causes(error).any(|cause| cause.downcast_ref().is_some_and(is_timeout)) {
        timed_out(progress)
    } else if error.is_connect() {
        Kind::UpstreamUnreachable.because(format!("the upstream gave no reply ({cause})"))
    } else if progress.awaits_client
        && causes(error).any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_user))
    {
        Kind::BadRequest.because("the request's body is cut or malformed")
    } else {
        Kind::UpstreamBroke.because(format!("the upstream gave no reply ({cause})"))
    }
}

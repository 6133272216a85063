//! Sends a request through hyper's pooling client, within the time-out, and again if the upstream never got it.

use std::sync::Arc;
use std::time::Duration;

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
use super::errors::{describe, timed_out, was_not_received};
use super::socket::HangUp;
use super::upload::{Progress, Source, Upload};
use crate::fault::Fault;

/// hyper's client keeps one HTTP/2 connection to a host, and queues what passes the server's limit on streams, which is
/// commonly 100. So each client carries only this many replies, and more clients are made as needed.
const REPLIES_PER_CLIENT: usize = 50;
const HTTP2_STREAM_WINDOW: u32 = 256 << 10;
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);

const MAX_ATTEMPTS: usize = 3;
/// A closed connection shows within a round trip. After this long the body is let go, and can't be sent again.
const RETRY_WINDOW: Duration = Duration::from_secs(1);

/// One of hyper's clients, which has its own pool of connections.
struct CountedClient {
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

pub struct Sender {
    connector: Connector,
    timeout: Duration,
    clients: Mutex<Vec<CountedClient>>,
}

impl Sender {
    pub fn new(connector: Connector, timeout: Duration) -> Self {
        Self { connector, timeout, clients: Mutex::default() }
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
        let mut clients = self.clients.lock();
        let free = clients.iter().position(|counted| Arc::strong_count(&counted.leases) <= REPLIES_PER_CLIENT);
        let index = free.unwrap_or_else(|| {
            clients.push(CountedClient { client: self.new_client(), leases: Arc::default() });
            clients.len() - 1
        });
        (clients[index].client.request(request), clients[index].leases.clone())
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

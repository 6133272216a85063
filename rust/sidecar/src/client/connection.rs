//! One client's connection: it answers the sidecar's own two pages, and starts an exchange for any other request.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::responder::{self, PendingReply, ReplyBody, Responder};
use super::socket::ClientSocket;
use crate::timed_writes::TimedWrites;
use crate::worker::{Shared, Worker};

/// Longer than nginx's 60 s, so that nginx never reuses a connection that is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
/// How long a connection may be idle during a drain.
const CLOSING_DELAY: Duration = Duration::from_secs(2);
/// With more connections and exchanges than this, memory counts for more than the speed of reading a request.
const CROWDED_TASKS: usize = 100;

/// Serves the connection until it closes. `exchange` gives the task that answers a request.
pub async fn serve<F>(
    worker: Arc<Worker>,
    tcp: TcpStream,
    exchange: fn(Arc<Worker>, Box<Request<Incoming>>, Responder) -> F,
) where
    F: Future<Output = ()> + Send + 'static,
{
    let _ = tcp.set_nodelay(true);
    let shared = &worker.shared;
    let socket = ClientSocket::new(TimedWrites::new(tcp, shared.timeout), shared.tasks.len() > CROWDED_TASKS);
    let last_exchange = Mutex::new(None);
    let service = service_fn(|request: Request<Incoming>| {
        let answer = match request.uri().path() {
            "/healthz" => Answer::Page("text/plain", "ok\n".into()),
            "/metrics" => Answer::Page(prometheus::TEXT_FORMAT, shared.reporter.metrics_page(shared.budget.used())),
            _ => {
                let (responder, reply) = responder::channel();
                socket.set_awaits_reply(true);
                let task = shared.tasks.spawn(exchange(worker.clone(), Box::new(request), responder));
                *last_exchange.lock() = Some(task);
                Answer::Forwarded(reply)
            }
        };
        answer.response(&socket, &shared.draining)
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIMEOUT)
            .half_close(true)
            .auto_date_header(false)
            .serve_connection(TokioIo::new(socket.clone()), service)
            .with_upgrades()
    );
    let mut gone = pin!(socket.gone());
    tokio::select! {
        biased;
        _ = &mut connection => return,
        () = &mut gone => return,
        () = idle_while_draining(shared, &last_exchange) => connection.as_mut().graceful_shutdown(),
    }
    tokio::select! {
        biased;
        _ = connection => {}
        () = gone => {}
        () = shared.out_of_time() => {}
    }
}

/// A connection is not closed the moment that it is idle: a client that pools it may be sending its next request, and
/// nginx does not send a POST twice. That request is answered with `Connection: close`.
async fn idle_while_draining(shared: &Shared, last_exchange: &Mutex<Option<JoinHandle<()>>>) {
    shared.draining.cancelled().await;
    let exchange = last_exchange.lock().take();
    if let Some(exchange) = exchange {
        shared.deadline.run_until_cancelled(exchange).await;
    }
    shared.deadline.run_until_cancelled(Box::pin(sleep(CLOSING_DELAY))).await;
}

enum Answer {
    Page(&'static str, String),
    Forwarded(PendingReply),
}

impl Answer {
    async fn response(self, socket: &ClientSocket, draining: &CancellationToken) -> io::Result<Response<ReplyBody>> {
        match self {
            Self::Page(content_type, text) => {
                let length = text.len().into();
                let mut response = Response::new(ReplyBody::whole(text));
                response.headers_mut().insert(CONTENT_LENGTH, length);
                response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
                Ok(response)
            }
            Self::Forwarded(reply) => {
                let mut response = reply.response().await?;
                socket.set_awaits_reply(false);
                if draining.is_cancelled() {
                    response.headers_mut().entry(CONNECTION).or_insert(HeaderValue::from_static("close"));
                }
                Ok(response)
            }
        }
    }
}

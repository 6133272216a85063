//! A baseline for `benches/proxies`: hyper on one thread, only forwarding. Usage: `forwarder PORT UPSTREAM_URL`.

use std::error::Error;

use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpListener;

type BoxError = Box<dyn Error + Send + Sync>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let [_, port, upstream] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: forwarder PORT UPSTREAM_URL".into());
    };
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    let client = Client::builder(TokioExecutor::new()).build::<_, Incoming>(connector);
    let listener = TcpListener::bind(("127.0.0.1", port.parse()?)).await?;
    loop {
        let (tcp, _) = listener.accept().await?;
        tcp.set_nodelay(true)?;
        let (client, upstream) = (client.clone(), upstream.clone());
        let forward = service_fn(move |mut request: Request<Incoming>| {
            let reply = format!("{upstream}{}", request.uri()).parse().map(|url| {
                *request.uri_mut() = url;
                client.request(request)
            });
            async { Ok::<_, BoxError>(reply?.await?) }
        });
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(tcp), forward));
    }
}

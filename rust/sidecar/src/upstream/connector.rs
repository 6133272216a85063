//! Opens connections to upstreams: directly or through a proxy, and with TLS where the URL asks for it.

use std::error::Error;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::Uri;
use hyper::header::HeaderValue;
use hyper::http::uri::Scheme;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};
use tower_service::Service;

use super::socket::UpstreamSocket;
use crate::timed_writes::TimedWrites;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A model may think for minutes, and a NAT forgets a connection that is quiet for that long.
const TCP_KEEPALIVE: Duration = Duration::from_secs(60);

type BoxError = Box<dyn Error + Send + Sync>;

#[derive(Clone)]
pub struct Connector {
    tcp: HttpConnector,
    tls: Arc<ClientConfig>,
    proxy: Option<Arc<Intercept>>,
    timeout: Duration,
}

impl Connector {
    pub fn new(upstreams_use_tls: bool, proxy: Option<&str>, timeout: Duration) -> Result<Self, String> {
        let proxy = proxy.map(parse_proxy).transpose()?;
        let uses_tls = upstreams_use_tls || proxy.as_ref().is_some_and(|proxy| is_https(proxy.uri()));
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but needs only a C compiler to build")]
        let cryptography = Arc::new(crypto::ring::default_provider());
        let mut tls = ClientConfig::builder_with_provider(cryptography)
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .with_root_certificates(if uses_tls { trusted_roots()? } else { RootCertStore::empty() })
            .with_no_client_auth();
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(TCP_KEEPALIVE));
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT)); // It is shared out among the host's addresses.
        Ok(Self { tcp, tls: Arc::new(tls), proxy: proxy.map(Arc::new), timeout })
    }

    /// The same connector without HTTP/2, which has no `Upgrade`.
    pub fn http1_only(&self) -> Self {
        let mut tls = ClientConfig::clone(&self.tls);
        tls.alpn_protocols = vec![b"http/1.1".into()];
        Self { tls: Arc::new(tls), ..self.clone() }
    }

    /// The `Proxy-Authorization` that a request needs. One that goes through a tunnel must not carry it.
    pub fn proxy_authorization(&self, url: &Uri) -> Option<&HeaderValue> {
        self.proxy.as_ref().filter(|_| !is_https(url))?.basic_auth()
    }

    async fn connect(mut self, url: Uri) -> Result<UpstreamSocket, BoxError> {
        let socket = match self.proxy.take() {
            None => UpstreamSocket::new(TimedWrites::new(self.tcp.call(url.clone()).await?.into_inner(), self.timeout)),
            Some(proxy) if is_https(&url) => {
                let mut tunnel = Tunnel::new(proxy.uri().clone(), self.http1_only());
                if let Some(credentials) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(credentials.clone());
                }
                tunnel.call(url.clone()).await?.into_inner()
            }
            Some(proxy) => self.http1_only().call(proxy.uri().clone()).await?.into_inner().into_proxy(),
        };
        if !is_https(&url) {
            return Ok(socket);
        }
        let name = ServerName::try_from(url.host().unwrap_or_default().trim_matches(['[', ']']).to_owned())?;
        // Boxed, since the handshake's state is large, and a burst of plain connections would each make room for it.
        Ok(Box::pin(socket.with_tls(&TlsConnector::from(self.tls), name)).await?)
    }
}

impl Service<Uri> for Connector {
    type Response = TokioIo<UpstreamSocket>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT.min(self.timeout), self.clone().connect(url));
        Box::pin(async move { connecting.await.map_err(io::Error::from)?.map(TokioIo::new) })
    }
}

fn is_https(url: &Uri) -> bool {
    url.scheme() == Some(&Scheme::HTTPS)
}

fn parse_proxy(url: &str) -> Result<Intercept, String> {
    // hyper-util reads a proxy's URL and credentials only as part of a matcher. This one matches every URL.
    let proxy = Matcher::builder().all(url).build_lossy().intercept(&Uri::from_static("http://upstream/"));
    proxy
        .filter(|proxy| matches!(proxy.uri().scheme_str(), Some("http" | "https")))
        .ok_or_else(|| "the proxy must be an http or https URL".into())
}

/// The certificates in `SSL_CERT_FILE` and `SSL_CERT_DIR` if either is set, and otherwise the system's.
fn trusted_roots() -> Result<RootCertStore, String> {
    let found = rustls_native_certs::load_native_certs();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        let cause = found.errors.first().map(|error| format!(" ({error})")).unwrap_or_default();
        return Err(format!("found no CA certificates in SSL_CERT_FILE or, where that is not set, the system{cause}"));
    }
    // As with OpenSSL, a private CA's file leaves the system's folder in use, so public upstreams still work.
    #[cfg(target_os = "linux")]
    if std::env::var_os("SSL_CERT_FILE").is_some() && std::env::var_os("SSL_CERT_DIR").is_none() {
        for folder in openssl_probe::candidate_cert_dirs() {
            roots.add_parsable_certificates(rustls_native_certs::load_certs_from_paths(None, Some(folder)).certs);
        }
    }
    Ok(roots)
}

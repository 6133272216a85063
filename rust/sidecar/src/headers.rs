//! What a proxy does to headers.

use hyper::HeaderMap;
use hyper::header::{self, HeaderName, HeaderValue};

use crate::coding::Coding;

static HOP_BY_HOP: [HeaderName; 9] = [
    header::CONNECTION,
    HeaderName::from_static("keep-alive"),
    HeaderName::from_static("proxy-connection"),
    header::PROXY_AUTHENTICATE,
    header::PROXY_AUTHORIZATION,
    header::TE,
    header::TRAILER,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
];

static ABOUT_THE_BODY: [HeaderName; 5] = [
    header::CONTENT_LENGTH,
    header::CONTENT_ENCODING,
    header::ETAG,
    HeaderName::from_static("content-digest"),
    HeaderName::from_static("content-md5"),
];

/// Where providers give a request's ID, in the order of preference.
static REQUEST_IDS: [HeaderName; 5] = [
    HeaderName::from_static("request-id"),
    HeaderName::from_static("x-request-id"),
    HeaderName::from_static("x-amzn-requestid"),
    HeaderName::from_static("apim-request-id"),
    HeaderName::from_static("mistral-correlation-id"),
];

/// The items of a header that holds a list.
fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let values = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim)
}

/// Values point into hyper's read buffer. While they do, hyper must allocate another to read the body into.
pub fn copy_values(headers: &mut HeaderMap) {
    for value in headers.values_mut() {
        if let Ok(copy) = HeaderValue::from_bytes(value.as_bytes()) {
            *value = copy;
        }
    }
}

pub fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let listed: Vec<HeaderName> = items(headers, header::CONNECTION).filter_map(|name| name.parse().ok()).collect();
    // Transfer-Encoding overrides a length, so the length must not outlive it.
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    for name in HOP_BY_HOP.iter().chain(&listed) {
        headers.remove(name);
    }
}

/// Removes what is no longer true once the body has been changed.
pub fn remove_body_description(headers: &mut HeaderMap) {
    for name in &ABOUT_THE_BODY {
        headers.remove(name);
    }
}

pub fn asks_for_websocket(headers: &HeaderMap) -> bool {
    items(headers, header::UPGRADE).any(|protocol| protocol.eq_ignore_ascii_case("websocket"))
}

/// Puts back the two hop-by-hop headers that make a message part of a WebSocket handshake.
pub fn add_websocket_upgrade(headers: &mut HeaderMap) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
}

/// Leaves in `Accept-Encoding` only the codings that can be read.
pub fn narrow_accept_encoding(headers: &mut HeaderMap) {
    // Only requests may come in zstd.
    let is_readable =
        |offer: &&str| offer.split(';').next().and_then(Coding::named).is_some_and(|coding| coding != Coding::Zstd);
    if items(headers, header::ACCEPT_ENCODING).all(|offer| is_readable(&offer)) {
        return;
    }
    let kept = items(headers, header::ACCEPT_ENCODING).filter(is_readable).collect::<Vec<_>>().join(", ");
    let value = HeaderValue::try_from(kept).ok().filter(|value| !value.is_empty());
    headers.insert(header::ACCEPT_ENCODING, value.unwrap_or(HeaderValue::from_static("identity")));
}

pub fn has_content_type(headers: &HeaderMap, media_type: &str) -> bool {
    let start = headers.get(header::CONTENT_TYPE).and_then(|value| value.as_bytes().get(..media_type.len()));
    start.is_some_and(|start| start.eq_ignore_ascii_case(media_type.as_bytes()))
}

pub fn request_id(headers: &HeaderMap) -> Option<&str> {
    REQUEST_IDS.iter().find_map(|name| headers.get(name))?.to_str().ok()
}

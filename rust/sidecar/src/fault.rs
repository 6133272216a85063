//! The ways in which an exchange can fail in the sidecar, each with its label and its HTTP status.

use std::borrow::Cow;

use hyper::StatusCode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    BadRequest,
    NoUpstream,
    RequestTimeout,
    RequestTooLarge,
    WebSocketRefused,
    Overloaded,
    ClientLeft,
    UpstreamUnreachable,
    UpstreamTimeout,
    UpstreamBroke,
    CallRefused,
    UncheckedReply,
    Shutdown,
    Internal,
}

impl Kind {
    /// The word for logs and metrics.
    pub fn label(self) -> &'static str {
        self.row().0
    }

    /// The status that the client gets, if the reply has not begun.
    pub fn status(self) -> StatusCode {
        self.row().1
    }

    fn row(self) -> (&'static str, StatusCode) {
        match self {
            Self::BadRequest => ("bad_request", StatusCode::BAD_REQUEST),
            Self::NoUpstream => ("no_upstream", StatusCode::NOT_FOUND),
            Self::RequestTimeout => ("request_timeout", StatusCode::REQUEST_TIMEOUT),
            Self::RequestTooLarge => ("request_too_large", StatusCode::PAYLOAD_TOO_LARGE),
            Self::WebSocketRefused => ("websocket_refused", StatusCode::UPGRADE_REQUIRED),
            Self::Overloaded => ("overloaded", StatusCode::SERVICE_UNAVAILABLE),
            Self::ClientLeft => ("client_left", StatusCode::BAD_REQUEST),
            Self::UpstreamUnreachable => ("upstream_unreachable", StatusCode::BAD_GATEWAY),
            Self::UpstreamTimeout => ("upstream_timeout", StatusCode::GATEWAY_TIMEOUT),
            Self::UpstreamBroke => ("upstream_broke", StatusCode::BAD_GATEWAY),
            Self::CallRefused => ("call_refused", StatusCode::FORBIDDEN),
            Self::UncheckedReply => ("unchecked_reply", StatusCode::BAD_GATEWAY),
            Self::Shutdown => ("shutdown", StatusCode::SERVICE_UNAVAILABLE),
            Self::Internal => ("internal", StatusCode::INTERNAL_SERVER_ERROR),
        }
    }

    pub fn because(self, message: impl Into<Cow<'static, str>>) -> Fault {
        Fault { kind: self, message: message.into() }
    }
}

#[derive(Debug)]
pub struct Fault {
    pub kind: Kind,
    /// What the client is told. It never quotes a URL, since Gemini takes its key in the query.
    pub message: Cow<'static, str>,
}

//! What the sidecar leaves to `toolwire.gateway`, where it is written once for all adapters.
//!
//! Any of these calls may wait for the GIL or for a slow hook, so each is made inside `block_in_place`.

pub use hyper::StatusCode;
pub use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use toolwire_core::fault::FaultKind;
use toolwire_core::model::Tokens;
use toolwire_core::relay::Question;
use toolwire_core::reply::Reply;
use toolwire_core::wires::Wire;

use crate::fault::Fault;

/// A request as the upstream will see it. `host` has no port, and `path` is percent-decoded.
pub struct Address<'a> {
    pub method: &'a str,
    pub host: &'a str,
    pub path: &'a str,
}

/// What the method and the path show.
pub struct Route {
    pub wire: Wire,
    /// Whether the request's body must be read.
    pub has_history: bool,
    /// Bytes that the body holds if it has the wire's shape.
    pub marker: Vec<u8>,
    /// Whether the path asks for Bedrock's binary event stream.
    pub wants_binary: bool,
    pub error_format: String,
}

/// What reading the request's body showed.
#[derive(Clone, Copy)]
pub enum BodyFacts<'a> {
    /// The route has no history to read.
    Absent,
    /// `start` is the body's first bytes, or `None` if it could not be decompressed.
    Unreadable {
        start: Option<&'a [u8]>,
    },
    Scanned {
        model: &'a str,
        has_shape: bool,
        has_marker: bool,
    },
}

/// What is done with a request and its reply.
pub struct Plan {
    /// The kind of reply, in the policy's own words.
    pub reply: String,
    /// The reply is a model's new turn, which is counted and reported.
    pub is_turn: bool,
    /// A stream that was asked for is relayed.
    pub relays: bool,
    pub reads_reply: bool,
    /// The body has the wire's shape, so a `target` function is asked about it.
    pub has_history: bool,
    pub target: Option<String>,
    pub repair: bool,
    pub model: String,
}

/// What hooks are shown of a request.
pub struct Shown<'a> {
    pub address: &'a Address<'a>,
    pub query: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    pub model: &'a str,
    pub body_asks_for_stream: bool,
}

/// What a [`Reader`] needs to know.
pub struct ReplyContext<'a> {
    pub route: &'a Route,
    pub plan: &'a Plan,
    pub wants_stream: bool,
    pub taken_ids: &'a [String],
    pub hooks: Option<&'a dyn Hooks>,
    pub status: StatusCode,
    pub headers: &'a HeaderMap,
}

/// Which hooks are set.
#[derive(Clone, Copy)]
pub struct HookSet {
    pub target: bool,
    pub on_call: bool,
    pub on_event: bool,
}

pub trait Policy: Send + Sync {
    fn hook_set(&self) -> HookSet;

    /// `None` for other traffic. The answer is cached.
    fn route(&self, address: &Address) -> Result<Option<Route>, Fault>;

    /// `None` for other traffic. `chosen` is what the `target` function said. The answer is cached, unless the
    /// body is unreadable.
    fn plan(&self, address: &Address, body: BodyFacts, chosen: Option<&str>) -> Result<Option<Plan>, Fault>;

    /// Why a WebSocket may not be opened here, if it may not.
    fn websocket_refusal(&self, address: &Address) -> Result<Option<String>, Fault>;

    fn hooks(&self, request: &Shown) -> Result<Box<dyn Hooks>, Fault>;

    fn reader(&self, context: &ReplyContext) -> Result<Box<dyn Reader>, Fault>;

    /// The headers and body of an error in a wire's format.
    fn error_reply(&self, format: Option<&str>, status: StatusCode, message: &str) -> (HeaderMap, Vec<u8>);
}

/// The user's hooks, bound to one request.
pub trait Hooks: std::any::Any + Send + Sync {
    fn target(&self) -> Result<Option<String>, Fault>;

    /// The message that the call is refused with, if it is refused.
    fn on_call(&self, question: Question) -> Option<String>;

    fn on_notices(&self, notices: &[(&'static str, String)]);

    /// Reports the events that have not been taken from `reply`.
    fn on_events(&self, wire: Wire, reply: &Reply);

    /// Reports the `Finish` of an exchange that ended with no reply.
    fn on_no_reply(&self, message: &str);
}

/// Reads a reply that is neither of the two common kinds, which `exchange` reads itself.
pub trait Reader: Send + Sync {
    fn read(&mut self, input: Input) -> Result<Output, Fault>;
}

pub enum Input<'a> {
    /// Nothing new: the first step, or the one after an [`Output`] with `has_more`.
    Nothing,
    Chunk(&'a [u8]),
    End,
    Abort(&'a str),
}

pub struct Output {
    /// Given once, no later than the first bytes.
    pub head: Option<(StatusCode, HeaderMap)>,
    pub bytes: Vec<u8>,
    pub state: ReaderState,
    pub findings: Findings,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReaderState {
    NeedsInput,
    /// The last chunk has more output to give.
    HasMore,
    /// The rest of the body passes unread.
    Passes,
    Done,
    /// The reply is incomplete, and only a dropped connection can tell the client so.
    Cut,
}

/// What the log and the metrics take from a reply's events.
#[derive(Default)]
pub struct Findings {
    pub notices: Vec<String>,
    pub broken: Vec<String>,
    pub finish: Option<Finish>,
}

pub struct Finish {
    pub reason: String,
    pub fault: Option<FaultKind>,
    pub tokens: Option<Tokens>,
}

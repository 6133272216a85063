//! The side that faces providers.
//!
//! HTTP, pooling, `CONNECT` and TLS are hyper-util's and rustls's. `connector` puts them together, and the rest adds
//! what they lack: time-outs for a peer that stalls, and a retry that can't run a request twice.

mod address;
mod connector;
mod download;
mod errors;
mod sender;
mod socket;
mod upload;

pub use address::{Upstream, Upstreams};
pub use connector::Connector;
pub use download::Download;
pub use sender::Sender;
pub use upload::Source;

//! The side that faces providers.

mod address;
mod connector;
mod download;
mod pool;
mod socket;
mod upload;

pub use address::{Upstream, Upstreams};
pub use connector::Connector;
pub use download::Download;
pub use pool::Pool;
pub use upload::Source;

//! The reverse proxy behind `toolwire serve`. It has no Python: what must be asked of Python goes through [`Policy`].
//!
//! `server` accepts connections, `client` serves each one, and each request becomes a task in `exchange`, which sends
//! it on through `upstream` and tells `report` how it went.

#[cfg(target_os = "linux")]
mod allocator;
mod budget;
mod cache;
mod client;
mod coding;
mod exchange;
pub mod fault;
mod headers;
pub mod policy;
mod report;
mod server;
mod settings;
mod timed_writes;
mod upstream;
mod worker;

#[cfg(target_os = "linux")]
pub use allocator::Allocator;
pub use policy::Policy;
pub use server::Server;
pub use settings::Settings;

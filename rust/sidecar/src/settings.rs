//! What `toolwire serve` is started with.

use std::path::PathBuf;
use std::time::Duration;

pub struct Settings {
    /// Each path prefix, which may be empty, with its upstream's URL.
    pub upstreams: Vec<(String, String)>,
    pub host: String,
    pub port: u16,
    pub workers: usize,
    /// The longest that either side may be silent, or may leave its socket unread.
    pub timeout: Duration,
    pub proxy: Option<String>,
    /// The most bytes of request bodies to hold at once.
    pub body_bytes: usize,
    pub capture: Option<PathBuf>,
    pub live: bool,
}

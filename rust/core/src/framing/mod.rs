//! Cuts bytes into frames, and writes frames: server-sent events, bare JSON and AWS's binary event stream.

pub mod eventstream;
mod frame;
mod lines;
mod output;
pub mod sse;
pub mod whatwg;

pub use frame::{Content, DONE, Frame, OwnedFrame, Payload};
pub use lines::BOM;
pub use output::{Framing, Output};

//! The side that faces clients.

mod connection;
mod responder;
mod socket;

pub use connection::serve;
pub use responder::{Piece, Responder};

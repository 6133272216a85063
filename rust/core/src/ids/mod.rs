//! Makes the history in a request acceptable to a vendor: legal, unique, paired IDs, and with repair all else that the
//! vendor is known to refuse.
//!
//! ```text
//! request → read → outline, marks → pairing → new IDs → rules → edits → splice → request
//! ```
//!
//! - A *shape* is the form of a request: the `wire` of the Python interface.
//! - The *outline* lists the history's messages and their *parts* (blocks, or on Chat the calls).
//! - A *mark* is a place that holds an ID, or should. Pairing gives each call an ID, and each result its call's.
//!
//! Each stage imports only from those before it. Only `spans`, `splice` and `body` know that a request is JSON: the
//! bindings put Python objects behind the same `Reader`.

mod alphabet;
mod body;
mod detect;
mod edits;
mod envelope;
mod extras;
mod hosts;
mod marks;
mod outline;
mod pairing;
mod plan;
mod read;
mod reader;
mod report;
mod rules;
mod scheme;
mod shape;
mod spans;
mod splice;
mod symbols;
mod targets;

pub use body::{MAX_BYTES, Rewrite, Scan};
pub use edits::{Built, Edit, Edits};
pub use hosts::choose_target;
pub use marks::Location;
pub use plan::{Messages, plan_messages};
pub use reader::{Form, Reader};
pub use report::{Change, Report};
pub use shape::Shape;
pub use spans::RequestError;
pub use splice::Splice;
pub use targets::{Options, TARGETS, Target};

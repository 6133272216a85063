//! Makes the history in a request acceptable to a vendor: legal, unique, paired IDs, and with repair all else that the
//! vendor is known to refuse.
//!
//! ```text
//! request → read → outline, marks → pairing → new IDs → rules → edits → splice → request
//! ```
//!
//! Each stage imports only from those before it. Only `spans`, `splice` and `body` know that a request is JSON: the
//! bindings put Python objects behind the same `Reader`.

mod alphabet;
mod body;
mod detect;
mod edits;
mod hosts;
mod marks;
mod names;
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
mod targets;

pub use body::{MAX_BYTES, Rewrite, Scan};
pub use edits::{Built, Edit, Edits};
pub use hosts::choose_target;
pub use marks::Location;
pub use plan::plan_messages;
pub use reader::{Form, Reader};
pub use report::{Change, Report};
pub use shape::Shape;
pub use spans::RequestError;
pub use splice::Splice;
pub use targets::{Options, TARGETS, Target};

//! Legal, unique, paired tool-call IDs.
//!
//! `shapes` marks where a request's IDs lie, `pairing` decides what each becomes, and `body` splices them in. `repair`
//! then says what else must change, and `mend` builds it. Only `body` knows that a request is JSON: the bindings put
//! Python objects behind the same two traits, `Reader` and `Node`.

mod body;
mod marks;
mod mend;
mod names;
mod pairing;
mod repair;
mod report;
mod scheme;
mod shapes;
mod stand_ins;
mod targets;

pub use body::{MAX_BYTES, RequestError, Splice, mend_body, read_body};
pub use marks::{Form, Mark};
pub use mend::{Built, Node, mend};
pub use pairing::{Options, Plan};
pub use shapes::{Reader, read_messages};
pub use targets::{SHAPES, Shape, TARGETS, Target};

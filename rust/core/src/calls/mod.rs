//! The calls of one reply: what has arrived of each, whether it can be run, and when it is given.

mod arguments;
mod call;
mod list;
mod object;
mod previews;
mod recovery;

pub use arguments::{Arguments, Brackets};
pub use call::{Call, State, describe};
pub use list::{Calls, Context};
pub use object::{check_object, is_empty_object, opens_object};
pub use recovery::late_correction;

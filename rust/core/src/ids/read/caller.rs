//! `caller`: the member by which a call or result names the code that made it.

use crate::ids::marks::{CallKind, Mark, Place, Role};
use crate::ids::outline::Outline;
use crate::ids::reader::{Form, Reader};

/// A caller is marked before `holder`, the call that has it, which it can't mean.
#[inline(always)]
pub fn mark_caller<R: Reader>(
    reader: &R,
    outline: &mut Outline<R::Value>,
    place: &'static Place,
    holder: &Mark,
    caller: &R::Value,
) -> Result<(), R::Error> {
    if reader.is_given(caller) {
        let [id] = reader.pick(caller, [place.key])?;
        if matches!(reader.form(&id), Form::Text | Form::Digits) {
            let mark = Mark::new(place, Role::Caller, CallKind::Server, holder.message, holder.part);
            outline.add_mark(reader, Mark { running: holder.role == Role::Call, ..mark }, &id, caller);
        }
    }
    Ok(())
}

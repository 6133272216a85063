//! `caller`: the member by which a call or result names the code that made it.

use crate::ids::marks::{CallKind, IdMember, IdRole, Mark};
use crate::ids::outline::Outline;
use crate::ids::reader::{Form, Reader};

/// A caller is marked before `holder`, the call that has it, which it can't mean.
#[inline(always)]
pub fn mark_caller<R: Reader>(
    reader: &R,
    outline: &mut Outline<R::Value>,
    member: &'static IdMember,
    holder: &Mark,
    caller: &R::Value,
) -> Result<(), R::Error> {
    if reader.is_given(caller) {
        let [id] = reader.pick(caller, [member.key])?;
        if matches!(reader.form(&id), Form::Text | Form::Digits) {
            let mark = Mark::new(member, IdRole::Caller, CallKind::Server, holder.message, holder.part);
            outline.add_mark(reader, Mark { running: holder.role == IdRole::Call, ..mark }, &id, caller);
        }
    }
    Ok(())
}

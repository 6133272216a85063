//! Responses items and Interactions steps: flat lists in which each call and each result is an entry of its own.

use super::caller::mark_caller;
use crate::ids::detect::is_interactions_step;
use crate::ids::marks::{CallKind, IdMember, IdRole, ItemType, Mark};
use crate::ids::outline::{Detail, Outline, Speaker};
use crate::ids::reader::{Form, Reader};

static CALL_ID: IdMember = IdMember { in_part: false, within: &[], key: "call_id" };
static ID: IdMember = IdMember { in_part: false, within: &[], key: "id" };
static CALLER: IdMember = IdMember { in_part: false, within: &["caller"], key: "caller_id" };

/// What the `item_reference`s so far may stand for.
#[derive(Default)]
struct References {
    may_hide_a_call: bool,
    /// The first mark since the user last spoke whose output no reference has been taken for.
    first_open_mark: usize,
}

#[inline(never)]
pub fn responses_items<R: Reader>(reader: &mut R, outline: &mut Outline<R::Value>) -> Result<R::Value, R::Error> {
    let mut references = References::default();
    reader.items(
        #[inline(always)]
        |reader| responses_item(reader, outline, &mut references),
    )
}

#[inline(always)]
fn responses_item<R: Reader>(
    reader: &mut R,
    outline: &mut Outline<R::Value>,
    references: &mut References,
) -> Result<(), R::Error> {
    let start = outline.start();
    let [mut kind, mut role, mut content, mut call_id, mut id, mut name, mut _unused] = <[R::Value; 7]>::default();
    let [mut execution, mut caller, mut environment, mut is_async, mut encrypted, mut summary] =
        <[R::Value; 6]>::default();
    let item = read_members!(reader,
        b"type" => kind, b"role" => role, b"content" => content, b"call_id" => call_id, b"id" => id, b"name" => name,
        b"arguments" => _unused, b"output" => _unused,
        b"execution" => execution, b"caller" => caller, b"environment" => environment, b"summary" => summary,
        // In the SDK's models the field is `async_`.
        b"encrypted_content" => encrypted, b"async" => is_async, b"async_" => is_async)?;
    let kind = reader.word(&kind);
    let Some(mut tool) = Tool::of(&kind, &reader.word(&execution), reader.is_given(&call_id)) else {
        let speaker = match &*reader.word(&role) {
            b"" | b"assistant" => Speaker::Model,
            b"user" => Speaker::User,
            _ => Speaker::Other,
        };
        let is_message = matches!(&*kind, b"" | b"message") && reader.is_given(&role);
        if speaker == Speaker::User {
            references.first_open_mark = start.marks;
        } else if !is_message && matches!(&*kind, b"" | b"item_reference") {
            references.note(&reader.word(&id), &mut outline.marks);
        }
        outline.suggests_other_shape |= is_interactions_step(&kind);
        let detail = if *kind == *b"reasoning" {
            Detail::Reasoning { id, encrypted, summary, has_content: !reader.is_empty(&content) }
        } else {
            Detail::Item { id, optional_id: is_message.then_some(ItemType::Message) }
        };
        return outline.add_message(reader, start, (item, R::Value::default()), speaker, detail);
    };
    if reader.is_given(&environment) && *kind == *b"shell_call" {
        let [place] = reader.pick(&environment, ["type"])?;
        tool.hosted = reader.word(&place).starts_with(b"container");
    }
    let Tool { role, call_kind, hosted, optional_id } = tool;
    if let Some(item_type) = optional_id.filter(|_| role == IdRole::Call && reader.is_given(&id)) {
        outline.add_mark(reader, Mark::new(&ID, IdRole::Item(item_type), call_kind, start.message, 0), &id, &item);
    }
    // The SDK's type for this one output holds the call's ID in `id`.
    let in_id = *kind == *b"local_shell_call_output" && !reader.is_given(&call_id) && reader.is_given(&id);
    let (member, value) = if in_id { (&ID, &id) } else { (&CALL_ID, &call_id) };
    let mark = Mark::new(member, role, call_kind, start.message, 0);
    mark_caller(reader, outline, &CALLER, &mark, &caller)?;
    if !hosted || reader.is_given(value) {
        let standalone = !reader.is_given(value) && reader.is_given(&name);
        let may_be_alone = match role {
            IdRole::Call => reader.form(&is_async) == Form::True,
            _ => references.may_hide_a_call,
        };
        outline.add_mark(reader, Mark { hosted, standalone, may_be_alone, ..mark }, value, &item);
    }
    let speaker = if role == IdRole::Call || hosted { Speaker::Model } else { Speaker::Tool };
    outline.add_message(reader, start, (item, R::Value::default()), speaker, Detail::Item { id, optional_id })
}

impl References {
    /// An item that is stored under `id` may be the call of a later output, or the output of a recent call.
    fn note(&mut self, id: &[u8], marks: &mut [Mark]) {
        if !(id.is_empty() || id.starts_with(b"rs_") || id.starts_with(b"msg_")) {
            self.may_hide_a_call = true;
            let calls = marks[self.first_open_mark..].iter_mut().filter(|mark| mark.role == IdRole::Call);
            calls.for_each(|call| call.may_be_alone = true);
            self.first_open_mark = marks.len();
        }
    }
}

/// A Responses item that is a call or an output.
struct Tool {
    role: IdRole,
    call_kind: CallKind,
    hosted: bool,
    optional_id: Option<ItemType>,
}

impl Tool {
    #[inline(always)]
    fn of(kind: &[u8], execution: &[u8], has_call_id: bool) -> Option<Self> {
        let by_client = execution == b"client";
        let searched_by_client = by_client || execution.is_empty() && has_call_id;
        let (role, hosted, optional_id) = match kind {
            b"function_call" => (IdRole::Call, false, Some(ItemType::Function)),
            b"function_call_output" => (IdRole::Result, false, Some(ItemType::Function)),
            b"custom_tool_call_output" => (IdRole::Result, false, Some(ItemType::Custom)),
            b"custom_tool_call" => (IdRole::Call, false, Some(ItemType::Custom)),
            b"shell_call" | b"apply_patch_call" => (IdRole::Call, false, Some(ItemType::OtherCall)),
            b"computer_call" | b"local_shell_call" => (IdRole::Call, false, None),
            b"shell_call_output"
            | b"apply_patch_call_output"
            | b"computer_call_output"
            | b"local_shell_call_output" => (IdRole::Result, false, None),
            b"tool_search_call" => (IdRole::Call, !searched_by_client, Some(ItemType::OtherCall)),
            b"tool_search_output" => (IdRole::Result, !searched_by_client, None),
            b"program" => (IdRole::Call, true, None),
            b"program_output" => (IdRole::Result, true, None),
            other if other.ends_with(b"_call") => (IdRole::Call, !by_client, None),
            other if other.ends_with(b"_call_output") => (IdRole::Result, !by_client, None),
            _ => return None,
        };
        let is_program = matches!(kind, b"program" | b"program_output");
        Some(Self {
            role,
            call_kind: if is_program { CallKind::Server } else { CallKind::Client },
            hosted,
            optional_id,
        })
    }
}

/// Steps of the tools that Google runs carry signatures, and are left as they are.
#[inline(never)]
pub fn interactions_steps<R: Reader>(reader: &mut R, outline: &mut Outline<R::Value>) -> Result<R::Value, R::Error> {
    reader.items(|reader| {
        let start = outline.start();
        let [mut kind, mut id, mut call_id, mut role] = <[R::Value; 4]>::default();
        let step = read_members!(reader, b"type" => kind, b"id" => id, b"call_id" => call_id, b"role" => role)?;
        let mark = |member, role| Mark::new(member, role, CallKind::Client, start.message, 0);
        let speaker = match &*reader.word(&kind) {
            b"function_call" => {
                outline.suggests_other_shape |= reader.is_given(&call_id);
                outline.add_mark(reader, mark(&ID, IdRole::Call), &id, &step);
                Speaker::Model
            }
            b"function_result" => {
                outline.add_mark(reader, mark(&CALL_ID, IdRole::Result), &call_id, &step);
                Speaker::Tool
            }
            b"thought" | b"model_output" => Speaker::Model,
            other if other.ends_with(b"_call") || other.ends_with(b"_result") => Speaker::Model,
            _ => Speaker::User,
        };
        outline.suggests_other_shape |= reader.is_given(&role);
        outline.add_message(reader, start, (step, R::Value::default()), speaker, Detail::None)
    })
}

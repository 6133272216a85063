//! Anthropic's messages and Bedrock's Converse, which differ only in their blocks.

use super::caller::mark_caller;
use crate::ids::marks::{CallKind, Mark, Place, Role};
use crate::ids::outline::{Detail, Extras, Outline, PartKind, Speaker, Start};
use crate::ids::reader::{Form, Reader};

static CALL: Place = Place { in_part: true, within: &[], key: "id" };
static RESULT: Place = Place { in_part: true, within: &[], key: "tool_use_id" };
static CALLER: Place = Place { in_part: true, within: &["caller"], key: "tool_id" };
static TOOL_USE: Place = Place { in_part: true, within: &["toolUse"], key: "toolUseId" };
static TOOL_RESULT: Place = Place { in_part: true, within: &["toolResult"], key: "toolUseId" };

#[inline(never)]
pub fn messages<R: Reader>(
    reader: &mut R,
    outline: &mut Outline<R::Value>,
    read_block: impl Fn(&mut R, &mut Outline<R::Value>, Start) -> Result<(), R::Error>,
) -> Result<R::Value, R::Error> {
    reader.items(
        #[inline(always)]
        |reader| {
            let start = outline.start();
            let [mut role, mut content] = <[R::Value; 2]>::default();
            let message = read_members!(reader, [], b"role" => role; b"content" => {
                outline.rewind(start);
                reader.items(#[inline(always)] |reader| read_block(reader, outline, start)).map(|list| content = list)
            }, else |_| {
                outline.doubtful = true;
                reader.skip()
            })?;
            let speaker = match &*reader.word(&role) {
                b"user" => Speaker::User,
                b"assistant" => Speaker::Model,
                _ => Speaker::Other,
            };
            outline.doubtful |= speaker == Speaker::Other;
            outline.add_message(reader, start, (message, content), speaker, Detail::None)
        },
    )
}

#[inline(always)]
fn is_empty_text<R: Reader>(reader: &R, text: &R::Value) -> bool {
    reader.form(text) == Form::Text && reader.is_empty(text)
}

#[inline(always)]
fn tool_part<V: Default>(mark: &Mark, holder: V, name: V, arguments: V) -> PartKind<V> {
    match mark.role {
        Role::Call if mark.hosted => PartKind::Other,
        Role::Call => PartKind::Call { holder, name, arguments, signature: V::default(), extras: Extras::default() },
        _ => PartKind::Result { name },
    }
}

#[inline(always)]
pub fn anthropic_block<R: Reader>(
    reader: &mut R,
    outline: &mut Outline<R::Value>,
    start: Start,
) -> Result<(), R::Error> {
    let [mut kind, mut text, mut id, mut name, mut input, mut answers, mut status, mut caller, mut signature, mut data] =
        <[R::Value; 10]>::default();
    let block = read_members!(reader, [b"content"],
        b"type" => kind, b"text" => text, b"id" => id, b"name" => name, b"input" => input, b"tool_use_id" => answers,
        b"status" => status, b"caller" => caller, b"signature" => signature, b"data" => data)?;
    let (role, call_kind) = match &*reader.word(&kind) {
        b"tool_use" => (Role::Call, CallKind::Client),
        b"tool_result" => (Role::Result, CallKind::Client),
        b"text" if is_empty_text(reader, &text) => return outline.add_part(reader, block, PartKind::EmptyText),
        b"text" => return outline.add_part(reader, block, PartKind::Other),
        b"thinking" => return outline.add_part(reader, block, PartKind::Thinking { signature }),
        b"redacted_thinking" => return outline.add_part(reader, block, PartKind::Thinking { signature: data }),
        b"server_tool_use" => (Role::Call, CallKind::Server),
        b"mcp_tool_use" => (Role::Call, CallKind::Mcp),
        b"mcp_tool_result" => (Role::Result, CallKind::Mcp),
        other if other.ends_with(b"_tool_result") => (Role::Result, CallKind::Server),
        other => {
            outline.doubtful |= other.is_empty();
            return outline.add_part(reader, block, PartKind::Other);
        }
    };
    let (place, id) = if role == Role::Call { (&CALL, &id) } else { (&RESULT, &answers) };
    let mark = Mark::new(place, role, call_kind, start.message, outline.next_part(start));
    let mark = Mark { running: reader.is(&status, "running"), ..mark };
    mark_caller(reader, outline, &CALLER, &mark, &caller)?;
    outline.add_mark(reader, mark, id, &block);
    let part = tool_part(&mark, block.clone(), name, input);
    outline.add_part(reader, block, part)
}

#[inline(always)]
pub fn converse_block<R: Reader>(
    reader: &mut R,
    outline: &mut Outline<R::Value>,
    start: Start,
) -> Result<(), R::Error> {
    let [mut text, mut reasoning] = <[R::Value; 2]>::default();
    let [mut call, mut result] = <[[R::Value; 5]; 2]>::default();
    let block = read_members!(reader, [], b"text" => text, b"reasoningContent" => reasoning;
    b"toolUse" => converse_tool(reader).map(|members| call = members);
    b"toolResult" => converse_tool(reader).map(|members| result = members),
    else |key| {
        outline.doubtful |= key == b"type";
        reader.skip()
    })?;
    let tool = if reader.form(&call[0]) == Form::Object { (Role::Call, call) } else { (Role::Result, result) };
    let part = match tool {
        (role, [holder, id, kind, name, input]) if reader.form(&holder) == Form::Object => {
            let place = if role == Role::Call { &TOOL_USE } else { &TOOL_RESULT };
            let hosted = role == Role::Call && reader.is(&kind, "server_tool_use");
            let mark =
                Mark { hosted, ..Mark::new(place, role, CallKind::Client, start.message, outline.next_part(start)) };
            outline.add_mark(reader, mark, &id, &holder);
            tool_part(&mark, holder, name, input)
        }
        _ if reader.is_given(&reasoning) => {
            let [plain] = reader.pick(&reasoning, ["reasoningText"])?;
            let [signature] = reader.pick(&plain, ["signature"])?;
            if reader.is_given(&plain) { PartKind::Thinking { signature } } else { PartKind::Other }
        }
        _ if is_empty_text(reader, &text) => PartKind::EmptyText,
        _ => PartKind::Other,
    };
    outline.add_part(reader, block, part)
}

/// A `toolUse` or `toolResult`, and its ID, type, name and input.
#[inline(always)]
fn converse_tool<R: Reader>(reader: &mut R) -> Result<[R::Value; 5], R::Error> {
    let [mut id, mut kind, mut name, mut input] = <[R::Value; 4]>::default();
    let holder = read_members!(reader, [b"content", b"status"],
        b"toolUseId" => id, b"name" => name, b"input" => input, b"type" => kind)?;
    Ok([holder, id, kind, name, input])
}

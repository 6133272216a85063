//! Anthropic's messages and Bedrock's Converse, which differ only in their blocks.

use super::caller::mark_caller;
use crate::ids::extras::Extras;
use crate::ids::marks::{CallKind, IdMember, IdRole, Mark};
use crate::ids::outline::{Detail, Outline, PartKind, Speaker, Start};
use crate::ids::reader::{Form, Reader};

static CALL: IdMember = IdMember { in_part: true, within: &[], key: "id" };
static RESULT: IdMember = IdMember { in_part: true, within: &[], key: "tool_use_id" };
static CALLER: IdMember = IdMember { in_part: true, within: &["caller"], key: "tool_id" };
static TOOL_USE: IdMember = IdMember { in_part: true, within: &["toolUse"], key: "toolUseId" };
static TOOL_RESULT: IdMember = IdMember { in_part: true, within: &["toolResult"], key: "toolUseId" };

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
            let message = read_members!(reader, b"role" => role; b"content" => {
                outline.rewind(start);
                reader.items(#[inline(always)] |reader| read_block(reader, outline, start)).map(|list| content = list)
            }, else |_| {
                outline.suggests_other_shape = true;
                reader.skip()
            })?;
            let speaker = match &*reader.word(&role) {
                b"user" => Speaker::User,
                b"assistant" => Speaker::Model,
                _ => Speaker::Other,
            };
            outline.suggests_other_shape |= speaker == Speaker::Other;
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
        IdRole::Call if mark.hosted => PartKind::Other,
        IdRole::Call => PartKind::Call { holder, name, arguments, signature: V::default(), extras: Extras::default() },
        _ => PartKind::Result { name },
    }
}

#[inline(always)]
pub fn anthropic_block<R: Reader>(
    reader: &mut R,
    outline: &mut Outline<R::Value>,
    start: Start,
) -> Result<(), R::Error> {
    let [mut kind, mut text, mut id, mut name, mut input, mut answers] = <[R::Value; 6]>::default();
    let [mut status, mut caller, mut signature, mut data, mut _unused] = <[R::Value; 5]>::default();
    let block = read_members!(reader,
        b"type" => kind, b"text" => text, b"id" => id, b"name" => name, b"input" => input, b"tool_use_id" => answers,
        b"content" => _unused, b"is_error" => _unused,
        b"status" => status, b"caller" => caller, b"signature" => signature, b"data" => data)?;
    let (role, call_kind) = match &*reader.word(&kind) {
        b"tool_use" => (IdRole::Call, CallKind::Client),
        b"tool_result" => (IdRole::Result, CallKind::Client),
        b"text" if is_empty_text(reader, &text) => return outline.add_part(reader, block, PartKind::EmptyText),
        b"text" => return outline.add_part(reader, block, PartKind::Other),
        b"thinking" => return outline.add_part(reader, block, PartKind::Thinking { signature }),
        b"redacted_thinking" => return outline.add_part(reader, block, PartKind::Thinking { signature: data }),
        b"server_tool_use" => (IdRole::Call, CallKind::Server),
        b"mcp_tool_use" => (IdRole::Call, CallKind::Mcp),
        b"mcp_tool_result" => (IdRole::Result, CallKind::Mcp),
        other if other.ends_with(b"_tool_result") => (IdRole::Result, CallKind::Server),
        other => {
            outline.suggests_other_shape |= other.is_empty();
            return outline.add_part(reader, block, PartKind::Other);
        }
    };
    let (member, id) = if role == IdRole::Call { (&CALL, &id) } else { (&RESULT, &answers) };
    let mark = Mark::new(member, role, call_kind, start.message, outline.next_part(start));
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
    let [mut call, mut result] = <[ConverseTool<R::Value>; 2]>::default();
    let block = read_members!(reader,
        b"text" => text, b"reasoningContent" => reasoning;
        b"toolUse" => converse_tool(reader).map(|tool| call = tool);
        b"toolResult" => converse_tool(reader).map(|tool| result = tool),
        else |key| {
            outline.suggests_other_shape |= key == b"type";
            reader.skip()
        }
    )?;
    let tool = if reader.form(&call.holder) == Form::Object { (IdRole::Call, call) } else { (IdRole::Result, result) };
    let part = match tool {
        (role, ConverseTool { holder, id, kind, name, input }) if reader.form(&holder) == Form::Object => {
            let member = if role == IdRole::Call { &TOOL_USE } else { &TOOL_RESULT };
            let hosted = role == IdRole::Call && reader.is(&kind, "server_tool_use");
            let mark = Mark::new(member, role, CallKind::Client, start.message, outline.next_part(start));
            let mark = Mark { hosted, ..mark };
            outline.add_mark(reader, mark, &id, &holder);
            tool_part(&mark, holder, name, input)
        }
        _ if reader.is_given(&reasoning) => {
            let [plain, redacted] = reader.pick(&reasoning, ["reasoningText", "redactedContent"])?;
            let [signature] = reader.pick(&plain, ["signature"])?;
            if reader.is_given(&plain) {
                PartKind::Thinking { signature }
            } else if reader.is_given(&redacted) {
                PartKind::Thinking { signature: redacted }
            } else {
                PartKind::Other
            }
        }
        _ if is_empty_text(reader, &text) => PartKind::EmptyText,
        _ => PartKind::Other,
    };
    outline.add_part(reader, block, part)
}

/// A `toolUse` or `toolResult`, and its members.
#[derive(Default)]
struct ConverseTool<V> {
    holder: V,
    id: V,
    kind: V,
    name: V,
    input: V,
}

#[inline(always)]
fn converse_tool<R: Reader>(reader: &mut R) -> Result<ConverseTool<R::Value>, R::Error> {
    let [mut id, mut kind, mut name, mut input] = <[R::Value; 4]>::default();
    let holder = read_members!(reader,
        b"toolUseId" => id, b"name" => name, b"input" => input, b"type" => kind;
        b"content" => reader.skip(); b"status" => reader.skip())?;
    Ok(ConverseTool { holder, id, kind, name, input })
}

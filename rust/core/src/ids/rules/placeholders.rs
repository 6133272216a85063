//! What repair writes in each shape: an error for a result that is missing, and text for one that has no place.

use foldhash::HashSet;

use crate::ids::edits::Built::{self, Kept, List, Object};
use crate::ids::marks::{IdRole, Mark};
use crate::ids::outline::{Outline, PartKind, Speaker};
use crate::ids::reader::{Form, Reader};
use crate::ids::shape::Shape;
use crate::ids::symbols::quoted;

pub const MOVED: &str = "[A tool result was moved from here to follow its call.]";
pub const EMPTY: &str = "[This message is empty.]";
pub const GO_ON: &str = "[Continue.]";
pub const RECEIVED: &str = r#"{"role":"assistant","content":"[The tool results were received.]"}"#;
const NO_RESULT: &str = "Error: no result was recorded for this tool call.";
/// A computer call's output can only be a screenshot, so it gets one grey pixel.
const NO_SCREENSHOT: &str = concat!(
    r#"{"type":"computer_screenshot","image_url":"data:image/png;base64,"#,
    r#"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="}"#,
);

type Members<V> = Vec<(&'static str, Built<V>)>;

pub fn user_message<V>(shape: Shape, parts: Vec<Built<V>>) -> Built<V> {
    Object(match shape {
        Shape::Gemini => vec![("role", Built::text("user")), ("parts", List(parts))],
        Shape::Interactions => vec![("type", Built::text("user_input")), ("content", List(parts))],
        _ => vec![("role", Built::text("user")), ("content", List(parts))],
    })
}

pub fn text_part<V>(shape: Shape, text: Built<V>) -> Built<V> {
    Object(match shape {
        Shape::Converse | Shape::Gemini => vec![("text", text)],
        Shape::Responses => vec![("type", Built::text("input_text")), ("text", text)],
        Shape::Anthropic | Shape::Chat | Shape::Interactions => vec![("type", Built::text("text")), ("text", text)],
    })
}

/// A text part for `value` if that is a string. Providers refuse a part that is only white space, so that gives none.
pub fn string_as_part<R: Reader>(reader: &R, shape: Shape, value: &R::Value) -> Option<Built<R::Value>> {
    let has_text = reader.word(value).iter().any(|byte| !matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
    has_text.then(|| text_part(shape, Kept(value.clone())))
}

/// The object of a call or result that holds its ID.
fn holder_of<R: Reader>(reader: &R, outline: &Outline<R::Value>, mark: &Mark) -> Result<R::Value, R::Error> {
    let outer = if mark.member.in_part { &outline.part_of(mark).value } else { &outline.message_of(mark).value };
    match mark.member.within {
        [key] => reader.pick(outer, [key]).map(|[inner]| inner),
        _ => Ok(outer.clone()),
    }
}

/// The result for the call whose mark is at `at`, which has none.
pub fn error_result<R: Reader>(
    reader: &R,
    outline: &Outline<R::Value>,
    at: usize,
) -> Result<Built<R::Value>, R::Error> {
    let mark = &outline.marks[at];
    let [old_id, kind, name, caller] =
        reader.pick(&holder_of(reader, outline, mark)?, [mark.member.key, "type", "name", "caller"])?;
    let new_id = |mark: &Mark| Some(Built::text(String::from_utf8_lossy(outline.symbols.get(mark.new?)).into_owned()));
    let id = || new_id(mark).unwrap_or_else(|| Kept(old_id.clone()));
    let name_member = || reader.is_given(&name).then(|| ("name", Kept(name.clone())));
    let no_result = || Built::text(NO_RESULT);
    Ok(Object(match outline.shape {
        Shape::Anthropic => anthropic_error(&reader.string(&kind), &reader.string(&name), id()),
        Shape::Converse => {
            let content = List(vec![text_part(Shape::Converse, no_result())]);
            vec![(
                "toolResult",
                Object(vec![("toolUseId", id()), ("content", content), ("status", Built::text("error"))]),
            )]
        }
        Shape::Chat => vec![("role", Built::text("tool")), ("tool_call_id", id()), ("content", no_result())],
        Shape::Responses => {
            let mut members = responses_error(&reader.string(&kind), id);
            // The mark of a call's caller stands just before the call's.
            let is_caller = |it: &&Mark| it.role == IdRole::Caller && it.message == mark.message;
            if let Some(caller_mark) = outline.marks[..at].last().filter(is_caller) {
                let [old_caller_id] = reader.pick(&caller, ["caller_id"])?;
                let caller_id = new_id(caller_mark).unwrap_or(Kept(old_caller_id));
                members.push(("caller", Object(vec![("type", Built::text("program")), ("caller_id", caller_id)])));
            }
            members
        }
        Shape::Gemini => {
            let response = ("response", Object(vec![("error", no_result())]));
            let members = [(!mark.by_name).then(|| ("id", id())), name_member(), Some(response)];
            let key = if mark.is_snake_case() { "function_response" } else { "functionResponse" };
            vec![(key, Object(members.into_iter().flatten().collect()))]
        }
        Shape::Interactions => {
            let mut members = vec![("type", Built::text("function_result")), ("call_id", id())];
            members.extend(name_member());
            members.extend([("result", no_result()), ("is_error", Built::json("true"))]);
            members
        }
    }))
}

fn anthropic_error<V>(kind: &str, name: &str, id: Built<V>) -> Members<V> {
    if kind != "server_tool_use" {
        let result = Built::text(if kind == "mcp_tool_use" { "mcp_tool_result" } else { "tool_result" });
        let error = ("is_error", Built::json("true"));
        return vec![("type", result), ("tool_use_id", id), ("content", Built::text(NO_RESULT)), error];
    }
    let tool = if name.starts_with("tool_search") { "tool_search" } else { name };
    let error =
        vec![("type", Built::text(format!("{tool}_tool_result_error"))), ("error_code", Built::text("unavailable"))];
    vec![("type", Built::text(format!("{tool}_tool_result"))), ("tool_use_id", id), ("content", Object(error))]
}

fn responses_error<V>(kind: &str, id: impl Fn() -> Built<V>) -> Members<V> {
    let text = |text: &'static str| Built::text(text);
    let output = if kind == "tool_search_call" { "tool_search_output".into() } else { format!("{kind}_output") };
    let mut members = vec![("type", Built::text(output)), ("call_id", id())];
    members.extend(match kind {
        "function_call" | "custom_tool_call" => vec![("output", text(NO_RESULT))],
        "tool_search_call" => vec![("execution", text("client")), ("tools", List(Vec::new()))],
        "computer_call" => vec![("status", text("incomplete")), ("output", Built::json(NO_SCREENSHOT))],
        "apply_patch_call" => vec![("status", text("failed")), ("output", text(NO_RESULT))],
        "local_shell_call" => vec![("id", id()), ("output", text(NO_RESULT))],
        "shell_call" => {
            let outcome = Built::json(r#"{"type":"exit","exit_code":1}"#);
            let run = vec![("stdout", text("")), ("stderr", text(NO_RESULT)), ("outcome", outcome)];
            vec![("output", List(vec![Object(run)]))]
        }
        "video_read_call" => {
            vec![("execution", text("client")), ("status", text("completed")), ("output", text(NO_RESULT))]
        }
        _ => vec![("execution", text("client")), ("output", text(NO_RESULT))],
    });
    members
}

/// The parts that take a result's place: a label, and then all that it held.
pub fn as_text<R: Reader>(
    reader: &R,
    outline: &Outline<R::Value>,
    mark: &Mark,
) -> Result<Vec<Built<R::Value>>, R::Error> {
    let shape = outline.shape;
    let keys = ["is_error", "status", "cache_control", "content", "output", "result", "tools", "response", "parts"];
    let [is_error, status, breakpoint, contents @ ..] = reader.pick(&holder_of(reader, outline, mark)?, keys)?;
    let failed = reader.form(&is_error) == Form::True || matches!(&*reader.word(&status), b"error" | b"failed");
    // On Gemini the tool's name says more than an ID, of which there may be none.
    let subject = match (shape == Shape::Gemini).then(|| &outline.part_of(mark).kind) {
        Some(PartKind::Result { name }) => quoted(&reader.text(name)),
        _ => quoted(outline.symbols.get(mark.new.unwrap_or(mark.old))),
    };
    let label = format!("[{} tool call {subject}]", if failed { "Error from" } else { "Result of" });
    let mut label = text_part(shape, Built::text(label));
    if let (Object(members), true) = (&mut label, shape == Shape::Anthropic && reader.is_given(&breakpoint)) {
        members.push(("cache_control", Kept(breakpoint)));
    }
    let takes_media = !shape.has_blocks() || outline.message_of(mark).speaker == Speaker::User;
    let mut parts = vec![label];
    let mut add = |value: R::Value| {
        parts.extend(as_part(reader, shape, value, takes_media)?);
        Ok(())
    };
    for content in contents.into_iter().filter(|content| reader.is_given(content)) {
        if reader.form(&content) == Form::List {
            reader.at(&content).items(|reader| add(reader.value()?))?;
        } else {
            add(content)?;
        }
    }
    Ok(parts)
}

/// One piece of a result as a part of a message: itself if a message may hold it, else its JSON text.
fn as_part<R: Reader>(
    reader: &R,
    shape: Shape,
    piece: R::Value,
    takes_media: bool,
) -> Result<Option<Built<R::Value>>, R::Error> {
    if reader.form(&piece) == Form::Text {
        return Ok(string_as_part(reader, shape, &piece));
    }
    let (text_kind, media): (_, &[&str]) = match shape {
        Shape::Anthropic => ("text", &["image", "document", "search_result"]),
        Shape::Converse => ("text", &["image", "document", "video", "searchResult"]),
        Shape::Chat => ("text", &["image_url", "input_audio", "file"]),
        Shape::Responses => ("input_text", &["input_image", "input_file"]),
        Shape::Gemini => ("", &["inlineData", "inline_data", "fileData", "file_data"]),
        Shape::Interactions => ("text", &["image"]),
    };
    let [kind, text] = reader.pick(&piece, ["type", "text"])?;
    let kind = match shape {
        Shape::Converse | Shape::Gemini => only_key(reader, &piece)?,
        _ => reader.word(&kind).into_owned(),
    };
    if !kind.is_empty() && kind == text_kind.as_bytes() {
        let is_empty = reader.form(&text) == Form::Text && reader.is_empty(&text);
        return Ok((!is_empty).then_some(Kept(piece)));
    }
    if takes_media && media.iter().any(|known| known.as_bytes() == kind) {
        return Ok(Some(Kept(piece)));
    }
    Ok(Some(text_part(shape, Built::text(reader.json(&piece)?))))
}

/// On Converse and Gemini a part is known by its one key. Empty if `piece` has none or several.
fn only_key<R: Reader>(reader: &R, piece: &R::Value) -> Result<Vec<u8>, R::Error> {
    let mut keys = HashSet::default();
    reader.at(piece).members([], |reader, _, key| {
        let value = reader.value()?;
        if reader.is_given(&value) {
            keys.insert(key.to_vec());
        } else {
            keys.remove(key);
        }
        Ok(())
    })?;
    Ok(if keys.len() == 1 { keys.into_iter().next().unwrap_or_default() } else { Vec::new() })
}

//! What repair writes in each shape: an error for a result that is missing, and text for one that has no place.

use super::mend::Built::{self, Kept, List, Literal, Object, Text};
use super::mend::Node;
use super::report::show;
use super::targets::Shape;

pub const MOVED: &str = "[A tool result was moved from here to follow its call.]";
const NO_RESULT: &str = "Error: no result was recorded for this tool call.";
/// A computer call's output can only be a screenshot, so it gets one grey pixel.
const NO_SCREENSHOT: &str = concat!(
    r#"{"type":"computer_screenshot","image_url":"data:image/png;base64,"#,
    r#"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="}"#,
);

fn text<N>(text: impl Into<String>) -> Built<N> {
    Text(text.into())
}

pub fn user_message<N>(blocks: Vec<Built<N>>) -> Built<N> {
    Object(vec![("role", text("user")), ("content", List(blocks))])
}

pub fn text_block<N>(shape: Shape, content: Built<N>) -> Built<N> {
    match shape {
        Shape::Converse => Object(vec![("text", content)]),
        Shape::Responses => Object(vec![("type", text("input_text")), ("text", content)]),
        Shape::Anthropic | Shape::Chat => Object(vec![("type", text("text")), ("text", content)]),
    }
}

/// Providers refuse a text block that is only white space.
pub fn is_blank(node: &impl Node) -> bool {
    node.string().is_some_and(|text| text.trim_matches([' ', '\t', '\n', '\r']).is_empty())
}

/// The result for `call`, which has none.
pub fn error_result<N: Node>(shape: Shape, call: &N) -> Result<Built<N>, N::Error> {
    let kept = |holder: &N, key| Ok(holder.member(key)?.map_or(Literal("null"), Kept));
    Ok(Object(match shape {
        Shape::Anthropic => anthropic_error(call, kept(call, "id")?)?,
        Shape::Converse => {
            let id = kept(call.member("toolUse")?.as_ref().unwrap_or(call), "toolUseId")?;
            let content = List(vec![text_block(shape, text(NO_RESULT))]);
            vec![("toolResult", Object(vec![("toolUseId", id), ("content", content), ("status", text("error"))]))]
        }
        Shape::Chat => vec![("role", text("tool")), ("tool_call_id", kept(call, "id")?), ("content", text(NO_RESULT))],
        Shape::Responses => responses_error(call, || kept(call, "call_id"))?,
    }))
}

type Members<N> = Vec<(&'static str, Built<N>)>;

fn anthropic_error<N: Node>(call: &N, id: Built<N>) -> Result<Members<N>, N::Error> {
    let kind = call.word("type")?;
    if kind != "server_tool_use" {
        let result = text(kind.replace("_use", "_result"));
        return Ok(vec![
            ("type", result),
            ("tool_use_id", id),
            ("content", text(NO_RESULT)),
            ("is_error", Literal("true")),
        ]);
    }
    let name = call.word("name")?.replace(|character: char| !character.is_ascii(), "");
    let tool = if name.starts_with("tool_search") { "tool_search" } else { &name };
    let error = vec![("type", text(format!("{tool}_tool_result_error"))), ("error_code", text("unavailable"))];
    Ok(vec![("type", text(format!("{tool}_tool_result"))), ("tool_use_id", id), ("content", Object(error))])
}

fn responses_error<N: Node>(call: &N, id: impl Fn() -> Result<Built<N>, N::Error>) -> Result<Members<N>, N::Error> {
    let kind = call.word("type")?;
    let output = if kind == "tool_search_call" { "tool_search_output".into() } else { format!("{kind}_output") };
    let mut members = vec![("type", Text(output)), ("call_id", id()?)];
    members.extend(match kind.as_str() {
        "tool_search_call" => vec![("execution", text("client")), ("tools", List(Vec::new()))],
        "computer_call" => vec![("status", text("incomplete")), ("output", Literal(NO_SCREENSHOT))],
        "apply_patch_call" => vec![("status", text("failed")), ("output", text(NO_RESULT))],
        "local_shell_call" => vec![("id", id()?), ("output", text(NO_RESULT))],
        "shell_call" => {
            let outcome = Literal(r#"{"type":"exit","exit_code":1}"#);
            let run = vec![("stdout", text("")), ("stderr", text(NO_RESULT)), ("outcome", outcome)];
            vec![("output", List(vec![Object(run)]))]
        }
        _ => vec![("output", text(NO_RESULT))],
    });
    members.extend(call.member("caller")?.map(|caller| ("caller", Kept(caller))));
    Ok(members)
}

/// The blocks that take a result's place: a label, and then all that it held. Only a user's message takes `media`.
pub fn as_text<N: Node>(shape: Shape, result: &N, id: &[u8], media: bool) -> Result<Vec<Built<N>>, N::Error> {
    let inner = if shape == Shape::Converse { result.member("toolResult")? } else { None };
    let result = inner.as_ref().unwrap_or(result);
    let flagged = result.member("is_error")?.map(|flag| flag.json()).transpose()?.is_some_and(|flag| flag == "true");
    let failed = flagged || matches!(result.word("status")?.as_str(), "error" | "failed");
    let label = format!("[{} tool call {}]", if failed { "Error from" } else { "Result of" }, show(id));
    let mut label = text_block(shape, Text(label));
    if let (Object(members), Some(breakpoint)) = (&mut label, result.member("cache_control")?) {
        members.push(("cache_control", Kept(breakpoint)));
    }
    let mut blocks = vec![label];
    for key in ["content", "output", "result", "tools"] {
        let Some(content) = result.member(key)? else { continue };
        for part in content.elements().unwrap_or_else(|| vec![content]) {
            if part.string().is_some() {
                blocks.extend((!is_blank(&part)).then(|| text_block(shape, Kept(part))));
            } else if stands_alone(shape, &part, media)? {
                blocks.push(Kept(part));
            } else {
                blocks.push(text_block(shape, Text(part.json()?)));
            }
        }
    }
    Ok(blocks)
}

/// Whether a part of a result is also a block that a message may hold.
fn stands_alone<N: Node>(shape: Shape, part: &N, media: bool) -> Result<bool, N::Error> {
    // Text comes first.
    let kinds: &[&str] = match shape {
        Shape::Anthropic => &["text", "image", "document", "search_result"],
        Shape::Converse => &["text", "image", "document", "video", "searchResult"],
        Shape::Chat => &["text", "image_url", "input_audio", "file"],
        Shape::Responses => &["input_text", "input_image", "input_file"],
    };
    // A Converse block is known by its keys, so these would make a call or a result of it.
    if shape == Shape::Converse && (part.member("toolUse")?.is_some() || part.member("toolResult")?.is_some()) {
        return Ok(false);
    }
    for kind in if media { kinds } else { &kinds[..1] } {
        if if shape == Shape::Converse { part.member(kind)?.is_some() } else { part.word("type")? == *kind } {
            return Ok(true);
        }
    }
    Ok(false)
}

//! Rules for what a call holds besides its ID: its arguments, its name and its signature.

use super::repair::Repair;
use super::signatures::GEMINI_PLACEHOLDER;
use crate::ids::alphabet::{PORTABLE, code_points};
use crate::ids::edits::{Built, Note, Subject};
use crate::ids::marks::{IdRole, Location, Mark};
use crate::ids::outline::{Detail, PartKind, Speaker};
use crate::ids::reader::{Form, Reader};
use crate::ids::shape::Shape;
use crate::json::{scan, string, write};

/// How deep arguments may nest to be taken out of a string. A request with them must stay within its own limit.
const MOST_DEPTH: usize = 100;

/// The way from a call's part to the object that has its name and arguments, and the key of the latter.
fn call_layout(shape: Shape) -> (&'static [&'static str], &'static str) {
    match shape {
        Shape::Converse => (&["toolUse"], "input"),
        Shape::Chat => (&["function"], "arguments"),
        _ => (&[], "input"),
    }
}

/// `tool_use.input: Input should be a valid dictionary`, and on Chat `arguments ... must be in JSON format`.
/// `takes_objects` says that they need not be inside a string.
pub fn object_arguments<R: Reader>(repair: &mut Repair<R>, takes_objects: bool) -> Result<(), R::Error> {
    let (reader, shape) = (repair.reader, repair.outline.shape);
    let (within, key) = call_layout(shape);
    repair.model_parts().try_for_each(|(at, n, part)| {
        let PartKind::Call { holder, arguments, .. } = &part.kind else { return Ok(()) };
        let text = match reader.form(arguments) {
            Form::Object if takes_objects => return Ok(()),
            Form::Text if shape == Shape::Chat && reader.holds_object(arguments) => return Ok(()),
            // A custom tool's call has no `function`.
            _ if reader.form(holder) != Form::Object => return Ok(()),
            Form::Absent | Form::Null => String::new(),
            Form::Text => reader.string(arguments),
            _ => reader.json(arguments)?,
        };
        let (at, object) = (Location::of_part(at, n, within, key), as_object(&text));
        repair.set(at, holder, arguments, if shape == Shape::Chat { Built::text(object) } else { Built::json(object) });
        repair.note("arguments_mended", at, "was not a JSON object in the form that the target takes, and became one");
        Ok(())
    })
}

/// JSON text for an object that holds all that `text` does.
fn as_object(text: &str) -> String {
    let is_json = |text: &[u8]| scan::skip_value(text, 0, MOST_DEPTH).is_ok_and(|end| end == text.len());
    let trimmed = scan::trim(text.as_bytes());
    match trimmed {
        [] | b"null" => return "{}".into(),
        [b'{', ..] if is_json(trimmed) => return string::lossy(trimmed).into_owned(),
        // Some servers encode the arguments twice.
        [b'"', body @ .., _] if is_json(trimmed) => {
            let inner = string::text(body, true);
            if inner.starts_with('{') && is_json(inner.as_bytes()) {
                return inner.into_owned();
            }
        }
        _ => {}
    }
    let mut object = br#"{"arguments":"#.to_vec();
    if is_json(trimmed) {
        object.extend_from_slice(trimmed);
    } else {
        write::quote(text.as_bytes(), &mut object);
    }
    object.push(b'}');
    string::lossy(&object).into_owned()
}

/// Claude takes 1 to 200 characters. `None` if the name may stay.
#[inline]
pub fn short_name(name: &[u8]) -> Option<String> {
    if name.is_empty() {
        return Some("_".into());
    }
    (name.len() > 200 && code_points(name).count() > 200).then(|| {
        let mut name = name.to_vec();
        string::replace_surrogates(&mut name);
        string::lossy(&name).chars().take(200).collect()
    })
}

/// Converse and Mistral take 1 to 64 of `[a-zA-Z0-9_-]`. `None` if the name may stay.
#[inline]
pub fn portable_name(name: &[u8]) -> Option<String> {
    if name.is_empty() {
        return Some("_".into());
    }
    let portable = |byte| if PORTABLE.has(byte) { char::from(byte) } else { '_' };
    (name.len() > 64 || !PORTABLE.covers(name)).then(|| code_points(name).take(64).map(portable).collect())
}

pub fn mend_names<R: Reader>(repair: &mut Repair<R>, mended: impl Fn(&[u8]) -> Option<String>) {
    let (reader, (within, _)) = (repair.reader, call_layout(repair.outline.shape));
    let mend = |repair: &mut Repair<R>, at, holder, name| {
        if reader.form(name) == Form::Text
            && mended(&reader.word(name)).is_some()
            && let Some(new) = mended(&reader.text(name))
        {
            repair.set(at, holder, name, Built::text(new));
            repair.note("name_mended", at, "was a name that the target refuses, and was respelled");
        }
    };
    repair.model_parts().for_each(|(at, n, part)| {
        if let PartKind::Call { holder, name, .. } = &part.kind {
            mend(repair, Location::of_part(at, n, within, "name"), holder, name);
        }
    });
    if repair.outline.shape == Shape::Chat {
        for (at, message) in repair.messages() {
            if let (Speaker::Tool, Detail::Chat { name, .. }) = (message.speaker, &message.detail) {
                mend(repair, Location::of_message(at, "name"), &message.value, name);
            }
        }
    }
}

/// Converse: `The toolConfig field must be defined when using toolUse and toolResult content blocks`.
pub fn declare_tools<R: Reader>(repair: &mut Repair<R>) {
    const TOOLS: &str = concat!(
        r#"{"tools":[{"toolSpec":{"name":"no_tools_available","description":"No tools are available. Never call this.","#,
        r#""inputSchema":{"json":{"type":"object","properties":{}}}}}]}"#,
    );
    if repair.settings.lacks_tools && repair.outline.marks.iter().any(|mark| mark.role == IdRole::Call) {
        repair.edits.tool_config = Some(TOOLS);
        let words = "toolConfig: was missing, and now declares a tool that is not to be called";
        repair.notes.push(Note { code: "tools_added", subject: Subject::Request, words });
    }
}

/// Whether the model is Gemini 3 or later, which the aliases such as `gemini-flash-latest` now are.
fn checks_signatures(model: &[u8]) -> bool {
    let Some(at) = model.windows(7).position(|part| part.eq_ignore_ascii_case(b"gemini-")) else { return false };
    match &model[at + 7..] {
        [b'3'..=b'9', ..] | [b'1'..=b'9', b'0'..=b'9', ..] => true,
        [b'0'..=b'9', ..] => false,
        alias => alias.ends_with(b"-latest"),
    }
}

/// Gemini 3: `Function call is missing a thought_signature`. It checks the first call of each step since the user spoke.
pub fn sign<R: Reader>(repair: &mut Repair<R>) -> Result<(), R::Error> {
    let outline = repair.outline;
    // Google documents that this one image model does not check.
    if !checks_signatures(repair.model) || repair.model_has("gemini-3-pro-image") {
        return Ok(());
    }
    let user_spoke = outline.messages.iter().rposition(|it| it.speaker == Speaker::User && !outline.has_results(it));
    let first = outline.marks.partition_point(|mark| Some(mark.message as usize) <= user_spoke);
    let mut step = None;
    for call in outline.marks[first..].iter().filter(|mark| mark.role == IdRole::Call) {
        let message = outline.message_of(call);
        if message.speaker == Speaker::Model && step != Some(message.turn_end) {
            step = Some(message.turn_end);
            sign_call(repair, call)?;
        }
    }
    Ok(())
}

fn sign_call<R: Reader>(repair: &mut Repair<R>, call: &Mark) -> Result<(), R::Error> {
    static CHAT_PATH: [&str; 3] = ["extra_content", "google", "thought_signature"];
    let (reader, part) = (repair.reader, repair.outline.part_of(call));
    let PartKind::Call { signature, .. } = &part.kind else { return Ok(()) };
    let path: &'static [&str] = match repair.outline.shape {
        Shape::Chat => &CHAT_PATH,
        _ if call.is_snake_case() => &["thought_signature"],
        _ => &["thoughtSignature"],
    };
    // Follow the path as far as its objects exist.
    let (mut holder, mut value, mut depth) = (part.value.clone(), signature.clone(), 0);
    while depth + 1 < path.len() && reader.form(&value) == Form::Object {
        depth += 1;
        let [inner] = reader.pick(&value, [path[depth]])?;
        holder = std::mem::replace(&mut value, inner);
    }
    if depth + 1 == path.len() && !reader.is_empty(&value) {
        return Ok(());
    }
    let wrap = |inner, &key| Built::Object(vec![(key, inner)]);
    let new = path[depth + 1..].iter().rev().fold(Built::text(GEMINI_PLACEHOLDER), wrap);
    repair.set(Location::of_part(call.message, call.part, &path[..depth], path[depth]), &holder, &value, new);
    let words = "had no thought signature, and was given Google's placeholder";
    repair.note("signature_added", Location::of_part(call.message, call.part, &[], ""), words);
    Ok(())
}

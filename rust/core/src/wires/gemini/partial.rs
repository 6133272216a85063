//! Arguments that Vertex streams as `partialArgs`: one JSON path and one value at a time.

use crate::Set;
use crate::json::{Document, Draft, Kind, Value, scan, string};
use crate::model::Broken;

/// Drafts are written and dropped by recursion, so no limit that a user sets lets a path grow past this.
const LONGEST_PATH: usize = 256;

enum Step {
    Key(String),
    Position(usize),
}

pub struct Partial {
    root: Draft,
    /// The paths of the strings that will continue.
    continuing: Set<String>,
    /// What it has been charged for.
    pub bytes: usize,
}

impl Partial {
    /// Starts from the arguments that the call has, unless they can't be read.
    pub fn new(arguments: &[u8]) -> Option<Self> {
        let json: &[u8] = if matches!(scan::trim(arguments), b"" | b"null") { b"{}" } else { arguments };
        let root = Draft::of(Document::parse(json, LONGEST_PATH).ok()?.root(), LONGEST_PATH);
        Some(Self { root, continuing: Set::default(), bytes: 0 })
    }

    pub fn is_continuing(&self) -> bool {
        !self.continuing.is_empty()
    }

    pub fn to_json(&self) -> Vec<u8> {
        self.root.to_json()
    }

    /// Returns how many bytes the entry has added.
    pub fn add(&mut self, entry: Value, max_depth: usize, max_bytes: usize) -> Result<usize, Broken> {
        let [path, text, number, boolean, null, continues] = entry.pick_either(
            ["jsonPath", "stringValue", "numberValue", "boolValue", "nullValue", "willContinue"],
            ["json_path", "string_value", "number_value", "bool_value", "null_value", "will_continue"],
        );
        if !string::is_utf8(path.body()) {
            return Err(Broken::InvalidUtf8);
        }
        let path = path.text();
        let steps = parse_path(&path, max_depth.min(LONGEST_PATH))?;
        let continued = self.continuing.remove(&*path);
        let value = match (text.kind(), number.kind(), boolean.kind()) {
            (Kind::String, ..) => Draft::of(text, 0),
            (_, Kind::Number, _) => Draft::of(number, 0),
            (.., Kind::Bool) => Draft::of(boolean, 0),
            _ if !null.raw().is_empty() => Draft::Raw(b"null".into()),
            (Kind::Null, Kind::Null, Kind::Null) => Draft::Unset,
            _ => return Err(Broken::NotAnObject),
        };
        if continues.is_true() {
            self.continuing.insert(path.to_string());
        }
        if matches!(value, Draft::Unset) {
            return Ok(if continued { 0 } else { path.len() });
        }
        match (find(&mut self.root, &steps, max_bytes)?, value) {
            (slot @ Draft::Unset, value) => *slot = value,
            (Draft::Text(so_far), Draft::Text(more)) if continued || more.is_empty() => so_far.extend(more),
            // A second value for one path could be a correction or a continuation.
            _ => return Err(Broken::Ambiguous),
        }
        Ok(text.body().len() + number.raw().len() + if continued { 0 } else { path.len() })
    }
}

fn find<'a>(root: &'a mut Draft, steps: &[Step], max_bytes: usize) -> Result<&'a mut Draft, Broken> {
    steps.iter().try_fold(root, |draft, step| match (step, &*draft) {
        (Step::Key(key), Draft::Unset | Draft::Object(_)) => Ok(draft.member(key)),
        (&Step::Position(position), Draft::Unset | Draft::List(_)) => {
            let list = draft.list();
            if position == list.len() {
                list.push(Draft::Unset);
            }
            // Values that were skipped are not made up. Each would take two bytes at the least.
            list.get_mut(position).ok_or(if position > max_bytes / 2 { Broken::TooLarge } else { Broken::Ambiguous })
        }
        _ => Err(Broken::Ambiguous),
    })
}

/// Reads an RFC 9535 path that names one value: `$.a[0]['b c']`.
fn parse_path(path: &str, max_steps: usize) -> Result<Vec<Step>, Broken> {
    let mut rest = path.strip_prefix('$').ok_or(Broken::NotAnObject)?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        if steps.len() == max_steps {
            return Err(Broken::TooDeep);
        }
        let step;
        (step, rest) = parse_step(rest).ok_or(Broken::NotAnObject)?;
        steps.push(step);
    }
    Ok(steps)
}

fn parse_step(path: &str) -> Option<(Step, &str)> {
    if let Some(path) = path.strip_prefix('.') {
        let (key, rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
        return (!key.is_empty()).then(|| (Step::Key(key.into()), rest));
    }
    let path = path.strip_prefix('[')?;
    let quote = path.chars().next().filter(|quote| matches!(quote, '\'' | '"'));
    let Some(quote) = quote else {
        let (digits, rest) = path.split_once(']')?;
        let is_number = !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit());
        return is_number.then(|| (Step::Position(digits.parse().unwrap_or(usize::MAX)), rest));
    };
    // The name is respelled as a JSON string, whose escapes it shares.
    let mut json = String::from('"');
    let mut characters = path[1..].chars();
    loop {
        match characters.next()? {
            '\\' => match characters.next()? {
                '\'' => json.push('\''),
                other => json.extend(['\\', other]),
            },
            end if end == quote => break,
            '"' => json.push_str("\\\""),
            other => json.push(other),
        }
    }
    json.push('"');
    let key = Document::parse(json.as_bytes(), 0).ok()?.root().text().into_owned();
    Some((Step::Key(key), characters.as_str().strip_prefix(']')?))
}

//! JSON as Python's `json` module takes it, which is what the SDKs use.

use serde_json::Value;

/// The UTF-16 unit of the `\uXXXX` that `text` starts with.
fn escaped_unit(text: &str) -> Option<u16> {
    let digits = text.strip_prefix("\\u")?.get(..4)?;
    u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

/// The next escape or character of a string, and what stands for it.
fn string_token(text: &str) -> (usize, Option<&'static str>) {
    match (escaped_unit(text), text.get(6..).and_then(escaped_unit)) {
        (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (12, None),
        (Some(0xD800..0xE000), _) => (6, Some("\u{FFFD}")),
        _ => {
            let characters = if text.starts_with('\\') { 2 } else { 1 };
            (text.chars().take(characters).map(char::len_utf8).sum(), None)
        }
    }
}

/// The next word, number or character outside a string, and what stands for it.
fn bare_token(text: &str) -> (usize, Option<&'static str>) {
    let length = text.find(|each: char| !each.is_ascii_alphanumeric() && !"+-.".contains(each)).unwrap_or(text.len());
    let word = &text[..length];
    let overflows = crate::is_json(word) && word.parse::<f64>().is_ok_and(f64::is_infinite);
    if overflows || ["NaN", "Infinity", "-Infinity"].contains(&word) {
        return (length, Some("1e308"));
    }
    if word == "-0" {
        return (length, Some("0"));
    }
    (length.max(text.chars().next().map_or(0, char::len_utf8)), None)
}

/// `text` with a stand-in for each value that serde_json can't hold: a lone surrogate, `NaN`, an infinite number, or
/// `-0` as a whole number.
pub fn with_stand_ins(mut text: &str) -> String {
    let (mut plain, mut in_string) = (String::new(), false);
    while !text.is_empty() {
        let (length, stand_in) = if in_string { string_token(text) } else { bare_token(text) };
        in_string ^= text.starts_with('"');
        plain.push_str(stand_in.unwrap_or(&text[..length]));
        text = &text[length..];
    }
    plain
}

pub fn parse(bytes: &[u8]) -> Option<Value> {
    let text = with_stand_ins(&String::from_utf8_lossy(bytes));
    let mut reader = serde_json::Deserializer::from_str(&text);
    reader.disable_recursion_limit();
    let mut values = reader.into_iter();
    let value = values.next()?.ok()?;
    values.next().is_none().then_some(value)
}

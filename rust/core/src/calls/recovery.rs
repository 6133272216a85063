//! The other ways to read arguments that are not a JSON object. None of them closes or guesses at anything.

use super::arguments::{check_object, is_empty_object, opens_object};
use crate::event::Correction;
use crate::json::fingerprint::fingerprint;
use crate::json::{Document, scan, string};

/// `last_piece` is where the last delta starts in `text`; `snapshots`, whether each delta started with the one before.
pub fn read(text: &[u8], last_piece: usize, snapshots: bool, max_depth: usize) -> Option<(Vec<u8>, Correction)> {
    let attempt = |reading: Option<Vec<u8>>, correction| {
        let sound = |object: &Vec<u8>| check_object(object, max_depth).is_ok() && string::is_utf8(object);
        reading.filter(sound).map(|object| (object, correction))
    };
    attempt(last_snapshot(text, last_piece, snapshots), Correction::Snapshots)
        .or_else(|| attempt(only_object(text, max_depth), Correction::RepeatedArguments))
        .or_else(|| attempt(string_content(text), Correction::DoubleEncoded))
        .or_else(|| attempt(Some(escape_controls(text)), Correction::ControlCharacters))
}

fn last_snapshot(text: &[u8], last_piece: usize, snapshots: bool) -> Option<Vec<u8>> {
    let (before, last) = text.split_at_checked(last_piece)?;
    (snapshots || without_spacing(last).starts_with(&without_spacing(string::whole_characters(before))))
        .then(|| last.to_vec())
}

/// The one object in a row of objects, not counting repeats and `{}`.
fn only_object(text: &[u8], max_depth: usize) -> Option<Vec<u8>> {
    let mut only = None;
    let mut at = scan::skip_space(text, 0);
    while at < text.len() {
        let end = scan::skip_value(text, at, max_depth).ok()?;
        let object = Some(&text[at..end]).filter(|value| opens_object(value))?;
        if !is_empty_object(object) {
            let print = fingerprint(object, max_depth);
            if only.get_or_insert((object, print)).1 != print {
                return None;
            }
        }
        at = scan::skip_space(text, end);
    }
    Some(only.map_or(&b"{}"[..], |(object, _)| object).to_vec())
}

fn string_content(text: &[u8]) -> Option<Vec<u8>> {
    Some(Document::parse(text, 0).ok()?.root().word().into_owned())
}

/// Each byte, and whether it stands unescaped inside a string.
fn marked(text: &[u8]) -> impl Iterator<Item = (u8, bool)> {
    let (mut in_string, mut escaped) = (false, false);
    text.iter().map(move |&byte| {
        let plain = in_string && !escaped;
        in_string ^= byte == b'"' && !escaped;
        escaped = plain && byte == b'\\';
        (byte, plain)
    })
}

fn without_spacing(text: &[u8]) -> Vec<u8> {
    marked(text).filter(|&(byte, in_string)| in_string || !scan::is_space(byte)).map(|(byte, _)| byte).collect()
}

fn escape_controls(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for (byte, in_string) in marked(text) {
        if in_string && byte < 0x20 { string::escape(&[byte], &mut out) } else { out.push(byte) }
    }
    out
}

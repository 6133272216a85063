//! The other ways to read arguments that are not a JSON object. None of them closes or guesses at anything.

use super::object::{check_object, is_empty_object, opens_object};
use crate::json::fingerprint::fingerprint;
use crate::json::{Document, scan, string};
use crate::model::Correction;

/// `last_piece` is where the last delta starts in `text`; `restart`, where a delta last started the text again.
pub fn read(text: &[u8], last_piece: usize, restart: Option<usize>, max_depth: usize) -> Option<(Vec<u8>, Correction)> {
    let attempt = |reading: Option<Vec<u8>>, correction| {
        let sound = |object: &Vec<u8>| check_object(object, max_depth).is_ok() && string::is_utf8(object);
        reading.filter(sound).map(|object| (object, correction))
    };
    attempt(whole_again(text, last_piece), Correction::Snapshots)
        .or_else(|| attempt(restart.and_then(|restart| text.get(restart..)).map(Vec::from), Correction::Snapshots))
        .or_else(|| attempt(only_object(text, max_depth), Correction::RepeatedArguments))
        .or_else(|| attempt(string_content(text), Correction::DoubleEncoded))
        .or_else(|| attempt(Some(escape_controls(text)), Correction::ControlCharacters))
        .or_else(|| attempt(before_tail(text, max_depth), Correction::TrailingText))
}

/// Whether `piece` starts with all that came `before` it, white space aside.
pub fn starts_again(before: &[u8], piece: &[u8]) -> bool {
    // Without a bound on the white space in `before`, each short piece could cost as much as all of it.
    if before.len() > 4 * piece.len() || scan::trim(before).is_empty() {
        return false;
    }
    let mut piece = without_spacing(piece);
    without_spacing(string::whole_characters(before)).all(|byte| piece.next() == Some(byte))
}

/// The last piece, if it repeats all before it.
fn whole_again(text: &[u8], last_piece: usize) -> Option<Vec<u8>> {
    let (before, last) = text.split_at_checked(last_piece)?;
    starts_again(before, last).then(|| last.to_vec())
}

/// The first value, if what follows it can't be more arguments: `}` or `<|call|>`, but not `,"dry_run":true}`.
fn before_tail(text: &[u8], max_depth: usize) -> Option<Vec<u8>> {
    let (value, tail) = text.split_at(scan::skip_value(text, 0, max_depth).ok()?);
    is_harmless_tail(tail).then(|| value.to_vec())
}

fn is_harmless_tail(tail: &[u8]) -> bool {
    memchr::memchr3(b'"', b'{', b'[', tail).is_none()
}

/// The recovery that would drop a piece that comes after these `settled` arguments, if there is one.
pub fn late_correction(settled: &[u8], piece: &[u8]) -> Option<Correction> {
    if piece == settled {
        Some(Correction::Snapshots)
    } else {
        is_harmless_tail(piece).then_some(Correction::TrailingText)
    }
}

/// The one object in a row of objects, not counting repeats and `{}`.
fn only_object(text: &[u8], max_depth: usize) -> Option<Vec<u8>> {
    let mut only = None;
    let mut at = scan::skip_space(text, 0);
    while at < text.len() {
        let end = scan::skip_value(text, at, max_depth).ok()?;
        let object = Some(&text[at..end]).filter(|value| opens_object(value))?;
        if !is_empty_object(object) {
            let content = fingerprint(object, max_depth);
            if only.get_or_insert((object, content)).1 != content {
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

fn without_spacing(text: &[u8]) -> impl Iterator<Item = u8> {
    marked(text).filter(|&(byte, in_string)| in_string || !scan::is_space(byte)).map(|(byte, _)| byte)
}

fn escape_controls(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for (byte, in_string) in marked(text) {
        if in_string && byte < 0x20 { string::escape(&[byte], &mut out) } else { out.push(byte) }
    }
    out
}

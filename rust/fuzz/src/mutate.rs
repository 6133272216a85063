//! Changing single bytes mostly breaks the JSON, so most mutations move whole lines and values.

use std::ops::Range;

use fastrand::Rng;
use toolwire_core::json::scan;

const VALUES: [&str; 16] = [
    "null",
    "true",
    "0",
    "1",
    "-1",
    "999999999999999999",
    "[]",
    "{}",
    "[{}]",
    r#""""#,
    r#""a""#,
    r#""{}""#,
    r#""{""#,
    r#""}""#,
    r#""\ud83d""#,
    r#""\n""#,
];

/// Where the values lie that follow a colon or a bracket.
fn values(text: &[u8]) -> Vec<Range<usize>> {
    let after_opener = (1..text.len()).filter(|&at| matches!(text[at - 1], b':' | b'['));
    after_opener.filter_map(|at| Some(at..scan::skip_value(text, at, 128).ok()?)).collect()
}

/// Each `"key":value`.
fn members(text: &[u8]) -> Vec<Range<usize>> {
    let member = |start: usize| {
        let mut at = start;
        scan::read_key(text, &mut at).ok()?;
        Some(start..scan::skip_value(text, at, 128).ok()?)
    };
    (1..text.len()).filter(|&at| matches!(text[at - 1], b'{' | b',')).filter_map(member).collect()
}

/// Each run of lines up to a blank one.
fn frames(text: &[u8]) -> Vec<Range<usize>> {
    let ends = (2..=text.len()).filter(|&end| text[..end].ends_with(b"\n\n"));
    ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end)).collect()
}

fn rearrange(text: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let kind = rng.usize(..3);
    let parts = [values, members, frames][kind](text);
    let (place, other) = (rng.choice(&parts)?.clone(), &text[rng.choice(&parts)?.clone()]);
    let own = &text[place.clone()];
    let new: &[&[u8]] = match (kind, rng.usize(..3)) {
        (_, 0) => &[other],
        (0, _) => &[rng.choice(VALUES)?.as_bytes()],
        (1, 1) => &[br#""_":0"#],
        (1, _) => &[own, b",", other],
        (_, 1) => &[],
        _ => &[own, other],
    };
    Some([&text[..place.start], &new.concat(), &text[place.end..]].concat())
}

pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let rearranged = if rng.usize(..3) == 0 { None } else { rearrange(&data[..size], &mut rng) };
    match rearranged.filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(&text);
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

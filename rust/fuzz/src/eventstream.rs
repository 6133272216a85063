//! AWS's binary event-stream framing, by its specification and apart from the core's.
//!
//! A changed byte almost always breaks a checksum, so the targets make their binary streams from the fuzzer's input.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::client::{Checked, Frame, json};

const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;
const STRING: u8 = 7;

fn push_checksum(message: &mut Vec<u8>) {
    message.extend(crc32fast::hash(message).to_be_bytes());
}

fn message(event_type: &[u8], payload: &[u8]) -> Vec<u8> {
    let kind = if event_type.ends_with(b"Exception") { "exception" } else { "event" };
    let mut headers = Vec::new();
    for (name, value) in [(format!(":{kind}-type"), event_type), (":message-type".into(), kind.as_bytes())] {
        headers.extend(
            [&[name.len() as u8], name.as_bytes(), &[STRING], &(value.len() as u16).to_be_bytes(), value].concat(),
        );
    }
    let length = PRELUDE + headers.len() + payload.len() + CHECKSUM;
    let mut message = [length as u32, headers.len() as u32].map(u32::to_be_bytes).concat();
    push_checksum(&mut message);
    message.extend([&headers, payload].concat());
    push_checksum(&mut message);
    message
}

/// The `event:` name and the data of each `data:` line.
fn events(text: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut name: &[u8] = b"";
    text.split(|byte| *byte == b'\n').filter_map(move |line| {
        name = line.strip_prefix(b"event: ").unwrap_or(name);
        Some((name, line.strip_prefix(b"data: ")?))
    })
}

/// A ConverseStream body with the events of this SSE text.
pub fn converse_stream(text: &[u8]) -> Vec<u8> {
    events(text).flat_map(|(name, data)| message(name, data)).collect()
}

/// An InvokeModelWithResponseStream body with the events of this SSE text.
pub fn invoke_stream(text: &[u8]) -> Vec<u8> {
    let wrapped = |(name, data): (&[u8], &[u8])| {
        if name.ends_with(b"Exception") {
            return message(name, data);
        }
        message(b"chunk", format!(r#"{{"bytes":"{}"}}"#, STANDARD.encode(data)).as_bytes())
    };
    events(text).flat_map(wrapped).collect()
}

fn number(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

fn set_checksum(message: &mut [u8]) {
    let (covered, checksum) = message.split_at_mut(message.len() - CHECKSUM);
    checksum.copy_from_slice(&crc32fast::hash(covered).to_be_bytes());
}

/// `stream` with each checksum made right, so that its lengths and headers are read as they are.
pub fn with_right_checksums(stream: &[u8]) -> Vec<u8> {
    let (mut stream, mut at) = (stream.to_vec(), 0);
    while let Some(prelude) = stream.get_mut(at..at + PRELUDE) {
        set_checksum(prelude);
        let length = number(prelude, 0).filter(|length| *length >= PRELUDE + CHECKSUM);
        let Some(message) = length.and_then(|length| stream.get_mut(at..at + length)) else { break };
        set_checksum(message);
        at += message.len();
    }
    stream
}

fn string_headers(mut bytes: &[u8]) -> Option<BTreeMap<&[u8], &[u8]>> {
    let mut headers = BTreeMap::new();
    while let Some(&length) = bytes.split_off_first() {
        let name = bytes.split_off(..usize::from(length))?;
        let kind = *bytes.split_off_first()?;
        let length = match kind {
            0 | 1 => 0,
            2 => 1,
            3 => 2,
            4 => 4,
            5 | 8 => 8,
            6 | STRING => usize::from(u16::from_be_bytes(*bytes.split_off(..2)?.first_chunk()?)),
            9 => 16,
            _ => return None,
        };
        let value = bytes.split_off(..length)?;
        if kind == STRING {
            headers.insert(name, value);
        }
    }
    Some(headers)
}

fn frame(message: &[u8], in_chunks: bool) -> Option<Frame> {
    let rest = message.get(PRELUDE..message.len().checked_sub(CHECKSUM)?)?;
    let (headers, payload) = rest.split_at_checked(number(message, 4)?)?;
    let headers = string_headers(headers)?;
    let header = |name: &str| headers.get(name.as_bytes()).map(|value| String::from_utf8_lossy(value).into_owned());
    if header(":message-type").is_some_and(|kind| kind == "exception" || kind == "error") {
        return Some(Frame { name: "error".into(), payload: serde_json::Value::Null });
    }
    let (name, mut payload) = (header(":event-type").unwrap_or_default(), json::parse(payload).unwrap_or_default());
    if let (true, "chunk", Some(wrapped)) = (in_chunks, name.as_str(), payload["bytes"].as_str()) {
        payload = json::parse(&STANDARD.decode(wrapped).ok()?).unwrap_or_default();
    }
    Some(Frame { name, payload })
}

/// `in_chunks`: each event is base64 in a `chunk`, and any other message is passed over.
pub fn frames(mut stream: &[u8], in_chunks: bool) -> Checked<Vec<Frame>> {
    if with_right_checksums(stream) != stream {
        return Err("each checksum is right".into());
    }
    let mut frames = Vec::new();
    while !stream.is_empty() {
        let message = number(stream, 0).and_then(|length| stream.split_off(..length));
        frames.push(
            message.and_then(|message| frame(message, in_chunks)).ok_or("each message is whole and can be read")?,
        );
    }
    frames.retain(|frame| !in_chunks || frame.name == "chunk");
    Ok(frames)
}

//! AWS's binary event stream, in which Bedrock answers.
//!
//! A message is a prelude (its total length, its headers' length and their CRC32, each four bytes, big-endian), its
//! headers, its payload, and the CRC32 of all before.

use std::sync::LazyLock;

use crc32fast::Hasher;

use super::frame::{Content, Frame};
use crate::fault::Fault;
use crate::json::{Document, Value, write};
use crate::limits::Limits;

const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;
const STRING: u8 = 7;
/// The fifth byte of a message is the top byte of its headers' length, and so NUL. Text has no NUL.
pub const TELLING_BYTES: usize = 5;

pub fn starts_binary<'a>(start: impl Iterator<Item = &'a u8>) -> bool {
    start.take(TELLING_BYTES).any(|&byte| byte == 0)
}

/// Making a hasher finds out what the processor can do, which takes longer than hashing a prelude.
#[inline]
fn checksum(bytes: &[u8]) -> u32 {
    static HASHER: LazyLock<Hasher> = LazyLock::new(Hasher::new);
    let mut hasher = HASHER.clone();
    hasher.update(bytes);
    hasher.finalize()
}

fn number(bytes: &[u8], at: usize) -> u32 {
    bytes[at..].first_chunk().map_or(0, |&number| u32::from_be_bytes(number))
}

/// How many more bytes it takes to finish the prelude of the message that `start` begins, or else the message.
pub fn missing_bytes(start: &[u8]) -> usize {
    let wanted = if start.len() < PRELUDE { PRELUDE } else { number(start, 0) as usize };
    wanted.saturating_sub(start.len()).max(1)
}

/// The message at the start of `bytes`, if all of it is there.
#[inline]
pub fn next<'a>(bytes: &'a [u8], limits: &Limits) -> Result<Option<Frame<'a>>, Fault> {
    let Some(prelude) = bytes.first_chunk::<PRELUDE>() else { return Ok(None) };
    if checksum(&prelude[..8]) != number(prelude, 8) {
        return Err(Fault::protocol("the checksum of a binary message's lengths is wrong"));
    }
    let (length, headers_length) = (number(prelude, 0) as usize, number(prelude, 4) as usize);
    if length > limits.frame_bytes {
        return Err(limits.frame_fault());
    }
    if length.checked_sub(PRELUDE + CHECKSUM).is_none_or(|room| room < headers_length) {
        return Err(Fault::protocol("a binary message's length is too small for its parts"));
    }
    let Some(raw) = bytes.get(..length) else { return Ok(None) };
    let checked = &raw[..length - CHECKSUM];
    if checksum(checked) != number(raw, checked.len()) {
        return Err(Fault::protocol("the checksum of a binary message is wrong"));
    }
    let (headers, payload) = checked[PRELUDE..].split_at(headers_length);
    let headers = Headers::read(headers).ok_or_else(|| Fault::protocol("a binary message's headers can't be read"))?;
    let frame =
        Frame { raw, standard: true, binary: true, ..Frame::unframed(headers.event_type, payload, Content::Data) };
    Ok(Some(match headers.message_type {
        b"exception" | b"error" => Frame { content: Content::Error, payload: headers.error(payload).into(), ..frame },
        _ => frame,
    }))
}

#[derive(Default)]
struct Headers<'a> {
    message_type: &'a [u8],
    event_type: &'a [u8],
    error_type: &'a [u8],
    error_message: &'a [u8],
}

impl<'a> Headers<'a> {
    #[inline]
    fn read(mut bytes: &'a [u8]) -> Option<Self> {
        if let Some(event_type) = Self::usual_event_type(bytes) {
            return Some(Self { event_type, ..Self::default() });
        }
        let mut headers = Self::default();
        while let Some((&name_length, rest)) = bytes.split_first() {
            let (name, rest) = rest.split_at_checked(name_length.into())?;
            let (length, rest) = match rest {
                [0 | 1, rest @ ..] => (0, rest),
                [2, rest @ ..] => (1, rest),
                [3, rest @ ..] => (2, rest),
                [4, rest @ ..] => (4, rest),
                [5 | 8, rest @ ..] => (8, rest),
                [9, rest @ ..] => (16, rest),
                [6 | STRING, high, low, rest @ ..] => (u16::from_be_bytes([*high, *low]).into(), rest),
                _ => return None,
            };
            let value;
            (value, bytes) = rest.split_at_checked(length)?;
            match name {
                b":message-type" => headers.message_type = value,
                b":event-type" => headers.event_type = value,
                b":exception-type" | b":error-code" => headers.error_type = value,
                b":error-message" => headers.error_message = value,
                _ => {}
            }
        }
        Some(headers)
    }

    /// The type of an event that has just the three headers that Bedrock sends, in its order.
    #[inline]
    fn usual_event_type(bytes: &[u8]) -> Option<&[u8]> {
        let others = b"\x0d:content-type\x07\x00\x10application/json\x0d:message-type\x07\x00\x05event";
        let (&length, name) = bytes.strip_prefix(b"\x0b:event-type\x07\x00")?.strip_suffix(others)?.split_first()?;
        (name.len() == usize::from(length)).then_some(name)
    }

    /// An exception as the JSON of an error.
    #[cold]
    fn error(&self, payload: &[u8]) -> Vec<u8> {
        let document = Document::parse(payload, 1).ok();
        let fields = document.as_ref().map_or(Value::default(), Document::root);
        let [lower, upper] = fields.pick(["message", "Message"]);
        let message = lower.or(upper).text();
        write::new_object(|error| {
            error.copy(fields, &["type", "message", "error"]).string("type", self.error_type);
            error.string("message", if message.is_empty() { self.error_message } else { message.as_bytes() });
        })
    }
}

/// A message of InvokeModelWithResponseStream with the model's own event for its payload.
pub fn open_chunk(frame: Frame) -> Result<Frame, Fault> {
    match frame.event {
        _ if frame.content == Content::Error => Ok(frame),
        b"chunk" => {
            let unreadable = |_| Fault::protocol("a chunk is not JSON");
            let payload = unwrap_chunk(Document::parse(&frame.payload, 8).map_err(unreadable)?.root())?;
            Ok(Frame { event: b"", payload: payload.into(), ..frame })
        }
        // The SDKs pass over any other event.
        _ => Ok(Frame { content: Content::Nothing, ..frame }),
    }
}

/// The model's own event inside a `chunk` of InvokeModelWithResponseStream: `{"bytes": "<base64>"}`.
pub fn unwrap_chunk(chunk: Value) -> Result<Vec<u8>, Fault> {
    let encoded = Some(chunk.get("bytes")).filter(|bytes| bytes.is_string());
    let decoded = encoded.and_then(|bytes| base64_simd::STANDARD.decode_to_vec(bytes.word()).ok());
    decoded.ok_or_else(|| Fault::protocol("a chunk's bytes are not base64"))
}

pub fn wrap_chunk(event: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(br#"{"bytes":""#);
    base64_simd::STANDARD.encode_append(event, out);
    out.extend_from_slice(br#""}"#);
}

/// Appends a message. `kind` is `event` or `exception`, and `name` its type.
pub fn write(out: &mut Vec<u8>, kind: &str, name: &[u8], payload: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; PRELUDE]);
    let type_header = if kind == "event" { ":event-type" } else { ":exception-type" };
    for (header, value) in
        [(type_header, name), (":content-type", b"application/json"), (":message-type", kind.as_bytes())]
    {
        let value = &value[..value.len().min(u16::MAX.into())];
        out.push(header.len() as u8);
        out.extend_from_slice(header.as_bytes());
        out.push(STRING);
        out.extend((value.len() as u16).to_be_bytes());
        out.extend_from_slice(value);
    }
    let headers_length = out.len() - start - PRELUDE;
    payload(out);
    let message = &mut out[start..];
    let length = message.len() + CHECKSUM;
    message[..4].copy_from_slice(&(length as u32).to_be_bytes());
    message[4..8].copy_from_slice(&(headers_length as u32).to_be_bytes());
    let prelude_checksum = checksum(&message[..8]);
    message[8..PRELUDE].copy_from_slice(&prelude_checksum.to_be_bytes());
    let message_checksum = checksum(message);
    out.extend(message_checksum.to_be_bytes());
}

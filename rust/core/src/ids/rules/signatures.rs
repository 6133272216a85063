//! Tells signatures that are known not to be Claude's. Formats drift, so an unknown one counts as Claude's.

use std::ops::Range;

/// How OpenAI's encrypted reasoning starts, on its own hosts and on Bedrock.
pub const OPENAI: &[u8] = b"gAAAA";
pub const OPENAI_ON_BEDROCK: &[u8] = b"rsn_";
/// What Google documents for a call that Gemini did not make.
pub const GEMINI_PLACEHOLDER: &str = "skip_thought_signature_validator";

const FOREIGN_STARTS: [&[u8]; 10] = [
    OPENAI,
    OPENAI_ON_BEDROCK,
    // The same two in base64, as Converse's `redactedContent` would hold them.
    b"Z0FBQU",
    b"cnNuX",
    // OpenAI's, as LiteLLM hands it to a client of the Messages API.
    b"litellm_encrypted_reasoning:",
    // Google's two placeholders, plain and in base64.
    GEMINI_PLACEHOLDER.as_bytes(),
    b"context_engineering_is_the_way",
    b"c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92",
    b"Y29udGV4dF9lbmdpbmVlcmluZ19pc190",
    // Gemini 3 Flash's signature where it has no protobuf around it.
    b"AY89",
];

pub fn is_foreign(signature: &[u8]) -> bool {
    FOREIGN_STARTS.iter().any(|start| signature.starts_with(start))
        || is_uuid_or_digest(signature)
        || is_geminis(signature)
}

/// DeepSeek signs with a UUID, and MiniMax with 64 hex digits.
fn is_uuid_or_digest(signature: &[u8]) -> bool {
    let fits_uuid = |(at, byte): (usize, &u8)| match at {
        8 | 13 | 18 | 23 => *byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    match signature.len() {
        36 => signature.iter().enumerate().all(fits_uuid),
        64 => signature.iter().all(u8::is_ascii_hexdigit),
        _ => false,
    }
}

/// Gemini's is a protobuf message in base64 that has only field 1, perhaps repeated, and perhaps inside a field 2.
/// Claude's has more fields on both levels.
fn is_geminis(signature: &[u8]) -> bool {
    let text = signature.strip_suffix(b"==").or(signature.strip_suffix(b"=")).unwrap_or(signature);
    let end = text.len() * 3 / 4;
    let mut at = match field(text, 0, 2) {
        Some(content) if content.end == end => content.start,
        _ => 0,
    };
    while let Some(content) = field(text, at, 1) {
        if content.end == end {
            return true;
        }
        at = content.end;
    }
    false
}

/// If a field of bytes with this number starts at byte `at` of base64 `text`: the range of its content.
fn field(text: &[u8], at: usize, number: u8) -> Option<Range<usize>> {
    if decoded_byte(text, at)? != number << 3 | 2 {
        return None;
    }
    let mut length = 0;
    for count in 0..3 {
        let byte = decoded_byte(text, at + 1 + count)?;
        length |= usize::from(byte & 0x7f) << (7 * count);
        if byte < 0x80 {
            return Some(at + count + 2..at + count + 2 + length);
        }
    }
    None
}

/// One byte of base64 in either alphabet. Signatures are long, and only a few of their bytes matter.
fn decoded_byte(text: &[u8], at: usize) -> Option<u8> {
    let digit = |at: usize| match *text.get(at)? {
        character @ b'A'..=b'Z' => Some(character - b'A'),
        character @ b'a'..=b'z' => Some(character - b'a' + 26),
        character @ b'0'..=b'9' => Some(character - b'0' + 52),
        b'+' | b'-' => Some(62),
        b'/' | b'_' => Some(63),
        _ => None,
    };
    let (first, skipped_bits) = (at * 8 / 6, at * 8 % 6);
    Some(digit(first)? << (2 + skipped_bits) | digit(first + 1)? >> (4 - skipped_bits))
}

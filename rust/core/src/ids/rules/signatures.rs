//! Tells signatures that are known not to be Claude's. Formats drift, so an unknown one counts as Claude's.

/// How OpenAI's encrypted reasoning starts, on its own hosts and on Bedrock.
pub const OPENAI: &[u8] = b"gAAAA";
pub const OPENAI_ON_BEDROCK: &[u8] = b"rsn_";
/// What Google documents for a call that Gemini did not make.
pub const GEMINI_PLACEHOLDER: &str = "skip_thought_signature_validator";

/// Those three; Google's other placeholder; both placeholders in base64; and Gemini 3 Flash's unwrapped form.
const FOREIGN_STARTS: [&[u8]; 7] = [
    OPENAI,
    OPENAI_ON_BEDROCK,
    GEMINI_PLACEHOLDER.as_bytes(),
    b"context_engineering_is_the_way",
    b"c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92",
    b"Y29udGV4dF9lbmdpbmVlcmluZ19pc190",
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

/// Gemini's is a protobuf message in base64 with field 1 alone, or with field 2 alone, which holds field 1 alone.
/// Claude's has more fields on both levels. The first bytes and the length tell them apart.
fn is_geminis(signature: &[u8]) -> bool {
    let padding = signature.iter().rev().take(2).take_while(|&&byte| byte == b'=').count();
    let length = (signature.len() - padding) * 3 / 4;
    let Some(head) = signature.first_chunk().and_then(decode_base64) else { return false };
    let inner = fills(&head, 0, 2, length).unwrap_or(0);
    fills(&head, inner, 1, length).is_some()
}

/// If a field of bytes with this number starts at `at` and reaches exactly to `end`: where its content starts.
fn fills(head: &[u8; 9], at: usize, field: u8, end: usize) -> Option<usize> {
    if head[at] != field << 3 | 2 {
        return None;
    }
    let mut length = 0;
    for (count, &byte) in head[at + 1..].iter().take(3).enumerate() {
        length |= usize::from(byte & 0x7f) << (7 * count);
        if byte < 0x80 {
            let content = at + count + 2;
            return (content + length == end).then_some(content);
        }
    }
    None
}

/// Either alphabet.
fn decode_base64(text: &[u8; 12]) -> Option<[u8; 9]> {
    let mut bits = 0u128;
    for &character in text {
        let digit = match character {
            b'A'..=b'Z' => character - b'A',
            b'a'..=b'z' => character - b'a' + 26,
            b'0'..=b'9' => character - b'0' + 52,
            b'+' | b'-' => 62,
            b'/' | b'_' => 63,
            _ => return None,
        };
        bits = bits << 6 | u128::from(digit);
    }
    bits.to_be_bytes().last_chunk().copied()
}

//! Tells whether two texts are the same JSON, whatever their spacing, escapes and key order.

use sha2::{Digest, Sha256};

use super::{Document, Kind};

pub type Fingerprint = [u8; 32];

/// SHA-256 over the parts, each behind its length as eight little-endian bytes.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Fingerprint {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}

/// Nine letters and digits that stand for the parts. Even Mistral accepts them as an ID.
pub fn short_id<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    digest(parts)[..9].iter().map(|&byte| char::from(DIGITS[usize::from(byte) % DIGITS.len()])).collect()
}

/// A text that is not JSON is the same only as itself.
pub fn fingerprint(text: &[u8], max_depth: usize) -> Fingerprint {
    let Ok(document) = Document::parse(text, max_depth) else {
        return digest([b"text", text]);
    };
    // Walking backwards finishes a container's children before it, with no recursion.
    let mut finished: Vec<(String, Fingerprint)> = Vec::new();
    for value in document.root().descendants().rev() {
        let hash = match value.kind() {
            Kind::Array | Kind::Object => {
                let mut children = finished.split_off(finished.len() - value.children().count());
                children.sort_by(|left, right| left.0.cmp(&right.0));
                if value.is_object() {
                    // Of a repeated key the last counts, which here comes first.
                    children.dedup_by(|later, first| later.0 == first.0);
                }
                let parts = children.iter().flat_map(|(key, hash)| [key.as_bytes(), hash]);
                digest(std::iter::once(&value.raw()[..1]).chain(parts))
            }
            Kind::String => digest([b"string", value.text().as_bytes()]),
            _ => digest([value.raw()]),
        };
        finished.push((value.key_text().into_owned(), hash));
    }
    finished.pop().unwrap_or_default().1
}

pub fn same(left: &[u8], right: &[u8], max_depth: usize) -> bool {
    left == right || fingerprint(left, max_depth) == fingerprint(right, max_depth)
}

//! Writes compact JSON. Text goes through `quote`, so it stays text.

use std::ops::Range;

use super::{Value, string};

pub fn quote(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    string::escape(text, out);
    out.push(b'"');
}

pub fn quoted(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut out = Vec::new();
    quote(text.as_ref(), &mut out);
    out
}

/// Adds members to an object that `object` has opened.
pub struct Members<'a> {
    out: &'a mut Vec<u8>,
    empty: bool,
}

pub fn object(out: &mut Vec<u8>, fill: impl FnOnce(&mut Members)) {
    out.push(b'{');
    fill(&mut Members { out, empty: true });
    out.push(b'}');
}

pub fn new_object(fill: impl FnOnce(&mut Members)) -> Vec<u8> {
    let mut out = Vec::with_capacity(256);
    object(&mut out, fill);
    out
}

pub fn array<T>(out: &mut Vec<u8>, items: impl IntoIterator<Item = T>, mut write: impl FnMut(T, &mut Vec<u8>)) {
    out.push(b'[');
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(b']');
}

pub fn new_array(items: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut out = Vec::new();
    array(&mut out, items, |item, out| out.extend_from_slice(item.as_ref()));
    out
}

impl Members<'_> {
    #[inline(always)]
    fn separate(&mut self) -> &mut Vec<u8> {
        if !std::mem::take(&mut self.empty) {
            self.out.push(b',');
        }
        self.out
    }

    /// Starts a member whose key is already spelled as JSON, and gives the place for its value.
    #[inline(always)]
    pub fn key(&mut self, key: impl AsRef<[u8]>) -> &mut Vec<u8> {
        let out = self.separate();
        out.push(b'"');
        out.extend_from_slice(key.as_ref());
        out.extend_from_slice(b"\":");
        out
    }

    /// Like `key`, for a key that may need escapes.
    pub fn text_key(&mut self, key: &str) -> &mut Vec<u8> {
        let out = self.separate();
        quote(key.as_bytes(), out);
        out.push(b':');
        out
    }

    #[inline(always)]
    pub fn raw(&mut self, key: impl AsRef<[u8]>, json: impl AsRef<[u8]>) -> &mut Self {
        self.key(key).extend_from_slice(json.as_ref());
        self
    }

    #[inline(always)]
    pub fn string(&mut self, key: &str, text: impl AsRef<[u8]>) -> &mut Self {
        quote(text.as_ref(), self.key(key));
        self
    }

    #[inline(always)]
    pub fn int(&mut self, key: &str, number: i64) -> &mut Self {
        self.raw(key, itoa::Buffer::new().format(number))
    }

    #[inline(always)]
    pub fn object(&mut self, key: &str, fill: impl FnOnce(&mut Members)) -> &mut Self {
        object(self.key(key), fill);
        self
    }

    /// Adds a list that holds one object.
    #[inline(always)]
    pub fn list_of_one(&mut self, key: &str, fill: impl FnOnce(&mut Members)) -> &mut Self {
        let out = self.key(key);
        out.push(b'[');
        object(out, fill);
        out.push(b']');
        self
    }

    /// Adds the members of `source` as they are spelled, but for those under the keys in `except`.
    #[inline]
    pub fn copy(&mut self, source: Value, except: &[&str]) -> &mut Self {
        for member in source.members().filter(|member| !member.key_in(except)) {
            self.raw(member.key_body(), member.raw());
        }
        self
    }

    /// Adds the members of an object that this module wrote.
    pub fn extend(&mut self, object: &[u8]) -> &mut Self {
        if let [b'{', members @ .., b'}'] = object
            && !members.is_empty()
        {
            self.separate().extend_from_slice(members);
        }
        self
    }
}

/// Adds a copy of `member` to an object that this module wrote, or to an empty buffer. Returns where its key lies.
pub fn add_member(object: &mut Vec<u8>, member: Value) -> Range<usize> {
    const USUAL_BYTES: usize = 256;
    if object.pop().is_some() {
        object.push(b',');
    } else {
        object.reserve(USUAL_BYTES);
        object.push(b'{');
    }
    let key_start = object.len() + 1;
    Members { out: object, empty: true }.raw(member.key_body(), member.raw());
    object.push(b'}');
    key_start..key_start + member.key_body().len()
}

/// Replacements for parts of a text.
pub type Edits = Vec<(Range<usize>, Vec<u8>)>;

/// The edit that gives `object` this member, in place of the one that it may have. An empty object takes only one.
pub fn set_member(object: Value, key: &str, json: Vec<u8>) -> (Range<usize>, Vec<u8>) {
    let present = object.get(key).range();
    if !present.is_empty() {
        return (present, json);
    }
    let brace = object.range().end - 1;
    let comma: &[u8] = if object.is_empty() { b"" } else { b"," };
    (brace..brace, [comma, b"\"", key.as_bytes(), b"\":", &json].concat())
}

/// A value with these edits to the text around it made. They must lie within it.
pub fn edited(value: Value, mut edits: Edits) -> Vec<u8> {
    let (start, mut out) = (value.range().start, Vec::with_capacity(value.raw().len()));
    edits.iter_mut().for_each(|(range, _)| *range = range.start - start..range.end - start);
    splice(value.raw(), edits, &mut out);
    out
}

/// Appends `bytes` with the edits made. One that lies in a part that another has replaced is left out.
pub fn splice(bytes: &[u8], mut edits: Edits, out: &mut Vec<u8>) {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut at = 0;
    for (range, replacement) in edits {
        if range.start < at {
            continue;
        }
        out.extend_from_slice(&bytes[at..range.start]);
        out.extend_from_slice(&replacement);
        at = range.end;
    }
    out.extend_from_slice(&bytes[at..]);
}

//! A checked JSON text with a flat index of where its values lie. Nothing is decoded until it is asked for.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use super::scan::{self, Key, Visitor};
use super::string::{self, unescaped};
use super::syntax::{Error, Kind};

#[derive(Clone, Copy)]
struct Node {
    key_start: u32,
    key_end: u32,
    start: u32,
    end: u32,
    /// This node and its descendants, which follow it. While a container is open: the position of its parent.
    size: u32,
    key_escaped: bool,
    escaped: bool,
    kind: Kind,
}

impl Node {
    #[inline(always)]
    fn new(key: Key, range: Range<usize>, size: u32, kind: Kind, escaped: bool) -> Self {
        let (key_start, key_end) = (key.start as u32, key.end as u32);
        Self {
            key_start,
            key_end,
            start: range.start as u32,
            end: range.end as u32,
            size,
            key_escaped: key.escaped,
            escaped,
            kind,
        }
    }
}

struct Indexer {
    nodes: Vec<Node>,
    parent: u32,
}

impl Visitor for Indexer {
    const READS_NON_FINITE: bool = true;

    #[inline(always)]
    fn scalar(&mut self, key: Key, kind: Kind, range: Range<usize>, escaped: bool) {
        self.nodes.push(Node::new(key, range, 1, kind, escaped));
    }

    #[inline(always)]
    fn open(&mut self, key: Key, kind: Kind, start: usize) {
        let position = self.nodes.len() as u32;
        self.nodes.push(Node::new(key, start..start, self.parent, kind, false));
        self.parent = position;
    }

    #[inline(always)]
    fn close(&mut self, end: usize) {
        let size = self.nodes.len() as u32 - self.parent;
        let node = &mut self.nodes[self.parent as usize];
        node.end = end as u32;
        self.parent = std::mem::replace(&mut node.size, size);
    }
}

thread_local! {
    /// One index for each thread, so that an idle stream holds none and a busy one allocates none.
    static SPARE: Cell<Vec<Node>> = const { Cell::new(Vec::new()) };
}
const MOST_SPARE_NODES: usize = 4096;

pub struct Document<'a> {
    bytes: &'a [u8],
    nodes: Vec<Node>,
}

impl<'a> Document<'a> {
    pub fn parse(bytes: &'a [u8], max_depth: usize) -> Result<Self, Error> {
        let document = Self::parse_first(bytes, max_depth)?;
        scan::expect_end(bytes, document.root().range().end)?;
        Ok(document)
    }

    /// Reads the first value in `bytes`, whatever follows it. Past 4 GiB the input counts as ended.
    pub fn parse_first(bytes: &'a [u8], max_depth: usize) -> Result<Self, Error> {
        let bytes = &bytes[..bytes.len().min(u32::MAX as usize)];
        let mut indexer = Indexer { nodes: SPARE.take(), parent: 0 };
        let end = scan::walk(bytes, 0, max_depth, &mut indexer);
        let document = Self { bytes, nodes: indexer.nodes };
        end.map(|_| document)
    }

    pub fn root(&self) -> Value<'_> {
        Value { document: self, at: 0 }
    }
}

impl Drop for Document<'_> {
    fn drop(&mut self) {
        if self.nodes.capacity() <= MOST_SPARE_NODES {
            self.nodes.clear();
            SPARE.set(std::mem::take(&mut self.nodes));
        }
    }
}

/// A value in a [`Document`]. Asking it for the wrong kind of thing gives nothing, as does asking a missing one.
/// It fits in two registers.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    document: &'a Document<'a>,
    /// Its node's position, or `MISSING`.
    at: usize,
}

const MISSING: usize = usize::MAX;

impl Default for Value<'_> {
    #[inline]
    fn default() -> Self {
        static EMPTY: Document = Document { bytes: &[], nodes: Vec::new() };
        Self { document: &EMPTY, at: MISSING }
    }
}

impl<'a> Value<'a> {
    #[inline(always)]
    fn node(self) -> Option<&'a Node> {
        self.document.nodes.get(self.at)
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.node().map_or(0..0, |node| node.start as usize..node.end as usize)
    }

    /// The value as it is spelled. It is empty only for a missing one.
    #[inline]
    pub fn raw(self) -> &'a [u8] {
        &self.document.bytes[self.range()]
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.node().map_or(Kind::Null, |node| node.kind)
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.kind() == Kind::Null
    }

    #[inline]
    pub fn is_object(self) -> bool {
        self.kind() == Kind::Object
    }

    #[inline]
    pub fn is_string(self) -> bool {
        self.kind() == Kind::String
    }

    pub fn is_true(self) -> bool {
        self.raw() == b"true"
    }

    /// Whether the value is missing, `null`, `false`, zero, `""`, `[]` or `{}`.
    #[inline]
    pub fn is_empty(self) -> bool {
        match self.kind() {
            Kind::Null => true,
            Kind::Bool => !self.is_true(),
            Kind::Number => matches!(self.raw(), b"0" | b"0.0" | b"-0"),
            Kind::String => self.range().len() == 2,
            Kind::Array | Kind::Object => self.node().is_some_and(|node| node.size == 1),
        }
    }

    /// This value, or `other` if this one is empty.
    #[inline]
    pub fn or(self, other: Self) -> Self {
        if self.is_empty() { other } else { self }
    }

    /// A string's bytes between the quotes.
    #[inline]
    pub fn body(self) -> &'a [u8] {
        let string = self.node().filter(|node| node.kind == Kind::String);
        string.map_or(&[], |node| &self.document.bytes[node.start as usize + 1..node.end as usize - 1])
    }

    #[inline]
    pub fn has_escapes(self) -> bool {
        self.node().is_some_and(|node| node.escaped)
    }

    #[inline]
    pub fn text(self) -> Cow<'a, str> {
        if !self.is_string() { Cow::Borrowed("") } else { string::text(self.body(), self.has_escapes()) }
    }

    /// A string without its escapes, for comparing. Unlike [`Self::text`] it does not look at the encoding.
    #[inline]
    pub fn word(self) -> Cow<'a, [u8]> {
        unescaped(self.body(), self.has_escapes())
    }

    /// Like [`Self::word`], for a string that may be written out again: it has no lone surrogates.
    #[inline]
    pub fn name(self) -> Cow<'a, [u8]> {
        if self.has_escapes() { self.text().into_owned().into_bytes().into() } else { self.body().into() }
    }

    #[inline]
    pub fn is(self, word: &str) -> bool {
        *self.word() == *word.as_bytes()
    }

    #[inline]
    pub fn int(self) -> Option<i64> {
        whole_number(self.raw())
    }

    /// The key under which this value stands in its object, as it is spelled.
    #[inline]
    pub fn key_body(self) -> &'a [u8] {
        self.node().map_or(&[], |node| &self.document.bytes[node.key_start as usize..node.key_end as usize])
    }

    #[inline(always)]
    fn key_has_escapes(self) -> bool {
        self.node().is_some_and(|node| node.key_escaped)
    }

    #[inline]
    pub fn key(self) -> Cow<'a, [u8]> {
        unescaped(self.key_body(), self.key_has_escapes())
    }

    pub fn key_text(self) -> Cow<'a, str> {
        string::text(self.key_body(), self.key_has_escapes())
    }

    #[inline]
    pub fn key_in(self, keys: &[&str]) -> bool {
        let key = self.key();
        keys.iter().any(|wanted| *key == *wanted.as_bytes())
    }

    #[inline]
    pub fn children(self) -> impl Iterator<Item = Value<'a>> + Clone {
        let (mut at, end) = self.node().map_or((0, 0), |node| (self.at + 1, self.at + node.size as usize));
        let nodes = &self.document.nodes[..end];
        std::iter::from_fn(move || {
            let child = Value { at, ..self };
            at += nodes.get(at)?.size as usize;
            Some(child)
        })
    }

    /// This value and all that it holds, each container before its children.
    pub fn descendants(self) -> impl DoubleEndedIterator<Item = Value<'a>> {
        self.node().map_or(0..0, |node| self.at..self.at + node.size as usize).map(move |at| Value { at, ..self })
    }

    #[inline]
    pub fn items(self) -> impl Iterator<Item = Value<'a>> + Clone {
        if self.kind() == Kind::Array { self } else { Self { at: MISSING, ..self } }.children()
    }

    #[inline]
    pub fn members(self) -> impl Iterator<Item = Value<'a>> + Clone {
        if self.is_object() { self } else { Self { at: MISSING, ..self } }.children()
    }

    /// The members under these keys. Of a repeated key the last counts, as in the SDKs.
    #[inline(always)]
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Value<'a>; N] {
        let mut found = [MISSING; N];
        for member in self.members() {
            if let Some(place) = member.place_among(&keys) {
                found[place] = member.at;
            }
        }
        found.map(|at| Self { at, ..self })
    }

    /// Like `pick`, where each member may also stand under another key. That counts if the first is missing or null.
    #[inline(always)]
    pub fn pick_either<const N: usize>(self, keys: [&str; N], others: [&str; N]) -> [Value<'a>; N] {
        let (mut found, mut has_other) = ([MISSING; N], false);
        for member in self.members() {
            match member.place_among(&keys) {
                Some(place) => found[place] = member.at,
                None => has_other |= member.place_among(&others).is_some(),
            }
        }
        let found = found.map(|at| Self { at, ..self });
        if !has_other {
            return found;
        }
        let others = self.pick(others);
        std::array::from_fn(|at| if found[at].is_null() && others[at].at != MISSING { others[at] } else { found[at] })
    }

    #[inline(always)]
    fn place_among<const N: usize>(self, keys: &[&str; N]) -> Option<usize> {
        let key = self.key_body();
        if self.key_has_escapes() { self.place_in(keys) } else { keys.iter().position(|it| key == it.as_bytes()) }
    }

    #[cold]
    #[inline(never)]
    fn place_in(self, keys: &[&str]) -> Option<usize> {
        let key = self.key();
        keys.iter().position(|wanted| *key == *wanted.as_bytes())
    }

    #[inline(always)]
    pub fn get(self, key: &str) -> Value<'a> {
        self.pick([key])[0]
    }
}

/// The value of a JSON number that is whole and has at most 18 digits.
#[inline]
pub fn whole_number(spelling: &[u8]) -> Option<i64> {
    let (sign, digits) = spelling.strip_prefix(b"-").map_or((1, spelling), |digits| (-1, digits));
    let whole = (1..=18).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
    whole.then(|| sign * digits.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0')))
}

//! The output as pieces of the old body and of a small buffer of new text. No byte is copied until it is written.

use std::ops::Range;

use super::edits::{Built, Edits};
use super::outline::Outline;
use super::reader::Form;
use super::report::Report;
use super::spans::{MAX_DEPTH, Span};
use crate::json::{Cursor, Error, scan, write};

pub struct Splice {
    pieces: Vec<Piece>,
    new_text: Vec<u8>,
}

enum Piece {
    Old(Range<u32>),
    New(Range<u32>),
}

/// The body, and where its parts lie.
pub struct Source<'a> {
    pub body: &'a [u8],
    pub outline: &'a Outline<Span>,
    pub root: Span,
    pub history: Span,
    pub tool_config: Span,
}

impl Splice {
    /// `None` if nothing changes.
    #[inline]
    pub(super) fn new(source: &Source, report: &Report, edits: Edits<Span>) -> Option<Self> {
        let new_ids = report.marks.iter().filter(|mark| mark.changes()).count();
        let is_edited = !edits.members.is_empty() || edits.history.is_some() || edits.tool_config.is_some();
        (new_ids > 0 || is_edited).then(|| Self::build(source, report, edits, new_ids))
    }

    fn build(source: &Source, report: &Report, edits: Edits<Span>, new_ids: usize) -> Self {
        let count = new_ids + edits.members.len();
        let mut members = Members {
            body: source.body,
            patches: Vec::with_capacity(count),
            added_or_removed: Vec::new(),
            new_text: Vec::with_capacity(32 * count + 256),
        };
        for mark in report.marks.iter().filter(|mark| mark.changes()) {
            let span = Span::new(mark.span.0 as usize, mark.span.1 as usize);
            // A new ID needs no escapes, and nor does the number that a result may take from its call.
            let new = mark.new.map(|name| {
                members.add_text(|text| [b"\"", report.symbols.get(name), b"\""].iter().for_each(|it| text.extend(*it)))
            });
            members.change(span, mark.member.key, if mark.form == Form::Absent { Span::default() } else { span }, new);
        }
        for edit in &edits.members {
            let new = edit.new.as_ref().map(|new| members.add_text(|text| write_value(source.body, new, text)));
            members.change(edit.holder, edit.at.key, edit.old, new);
        }
        if let Some(tools) = edits.tool_config {
            let new = members.add_text(|text| text.extend(tools.as_bytes()));
            members.change(source.root, "toolConfig", source.tool_config, Some(new));
        }
        let (patches, new_text) = members.finish();
        let pieces = Vec::with_capacity(2 * patches.len() + 8);
        let mut writer = Writer { source, patches, next_patch: 0, splice: Self { pieces, new_text } };
        let end = source.body.len() as u32;
        match edits.history {
            Some(history) => writer.around(0..end, source.history, &history),
            None => writer.copy(0..end),
        }
        writer.splice
    }

    pub fn output_length(&self) -> usize {
        self.pieces.iter().map(|(Piece::Old(range) | Piece::New(range))| range.len()).sum()
    }

    /// `body` must be the one that was scanned.
    #[inline]
    pub fn pieces<'a>(&'a self, body: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        self.pieces.iter().map(move |piece| match piece {
            Piece::Old(range) => &body[range.start as usize..range.end as usize],
            Piece::New(range) => &self.new_text[range.start as usize..range.end as usize],
        })
    }
}

/// Appends a value that holds no message or part of the input.
fn write_value(body: &[u8], built: &Built<Span>, out: &mut Vec<u8>) {
    match built {
        Built::Kept(span) => out.extend_from_slice(span.raw(body)),
        Built::Text(text) => write::quote(text.as_bytes(), out),
        Built::Json(json) => out.extend_from_slice(json.as_bytes()),
        Built::List(items) => write::array(out, items, |item, out| write_value(body, item, out)),
        Built::Object(members) => write::object(out, |object| {
            members.iter().for_each(|(key, value)| write_value(body, value, object.key(key)));
        }),
        Built::Message(_) | Built::Part(..) | Built::WithParts(..) => unreachable!("only the history holds these"),
    }
}

/// A range of the body, and the range of new text that takes its place.
#[derive(Clone)]
struct Patch {
    old: Range<u32>,
    new: Range<u32>,
}

/// Turns changes of members into patches.
struct Members<'a> {
    body: &'a [u8],
    patches: Vec<Patch>,
    /// The start of an object, and a key that it gains with this value, or loses. Commas depend on all of an object's.
    added_or_removed: Vec<(u32, &'static str, Option<Range<u32>>)>,
    new_text: Vec<u8>,
}

impl Members<'_> {
    #[inline(always)]
    fn add_text(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Range<u32> {
        let start = self.new_text.len() as u32;
        write(&mut self.new_text);
        start..self.new_text.len() as u32
    }

    #[inline(always)]
    fn change(&mut self, holder: Span, key: &'static str, old: Span, new: Option<Range<u32>>) {
        match new {
            Some(new) if !old.is_absent() => self.patches.push(Patch { old: old.range(), new }),
            _ => self.added_or_removed.push((holder.start(), key, new)),
        }
    }

    /// The patches in the order of the body, and their text.
    fn finish(mut self) -> (Vec<Patch>, Vec<u8>) {
        let mut changes = std::mem::take(&mut self.added_or_removed);
        changes.sort_by_key(|&(object, ..)| object);
        for changes in changes.chunk_by(|one, next| one.0 == next.0) {
            let object = changes[0].0;
            let is_removed = |key: &[u8]| changes.iter().any(|(_, gone, new)| new.is_none() && gone.as_bytes() == key);
            let keeps_a_member = if changes.iter().any(|(_, _, new)| new.is_none()) {
                self.remove(object as usize, is_removed)
            } else {
                scan::token(self.body, &mut (object as usize + 1)) != b'}'
            };
            // New members go first in their object.
            let new = self.add_text(|text| {
                let start = text.len();
                for (key, value) in changes.iter().filter_map(|(_, key, new)| Some((key, new.as_ref()?))) {
                    write::quote(key.as_bytes(), text);
                    text.push(b':');
                    text.extend_from_within(value.start as usize..value.end as usize);
                    text.push(b',');
                }
                if !keeps_a_member && text.len() > start {
                    text.pop();
                }
            });
            if !new.is_empty() {
                self.patches.push(Patch { old: object + 1..object + 1, new });
            }
        }
        self.patches.sort_by_key(|patch| (patch.old.start, patch.old.end));
        (self.patches, self.new_text)
    }

    /// Removes the chosen members of an object, each with one comma. Returns whether any member is left.
    fn remove(&mut self, object: usize, is_removed: impl Fn(&[u8]) -> bool) -> bool {
        let (body, mut previous_end, mut any_kept) = (self.body, object, false);
        let walked = Cursor::new(body, object, MAX_DEPTH).members([], |cursor, _, key| {
            // One brace or comma stands before each member.
            let start = scan::skip_space(body, scan::skip_space(body, previous_end) + 1);
            let end = cursor.skip()?.0.end;
            let next = scan::skip_space(body, end);
            let removed = match (is_removed(key), any_kept) {
                (false, _) => None,
                (true, true) => Some(previous_end..end),
                (true, false) if scan::byte(body, next) == b',' => Some(start..scan::skip_space(body, next + 1)),
                (true, false) => Some(start..end),
            };
            any_kept |= removed.is_none();
            self.patches.extend(removed.map(|old| Patch { old: old.start as u32..old.end as u32, new: 0..0 }));
            previous_end = end;
            Ok::<_, Error>(())
        });
        debug_assert!(walked.is_ok(), "the scan has checked the body");
        any_kept
    }
}

/// Lists the output's pieces.
struct Writer<'a> {
    source: &'a Source<'a>,
    patches: Vec<Patch>,
    /// The patch after the last one that was used, which is the next one needed unless something has moved.
    next_patch: usize,
    splice: Splice,
}

impl Writer<'_> {
    /// Adds a range of the body, with the patches that lie in it.
    fn copy(&mut self, range: Range<u32>) {
        let is_before = |patch: &Patch| patch.old.start < range.start;
        let (used, unused) = self.patches.split_at(self.next_patch);
        if !used.last().is_none_or(is_before) || unused.first().is_some_and(is_before) {
            self.next_patch = self.patches.partition_point(is_before);
        }
        let mut at = range.start;
        while let Some(patch) = self.patches.get(self.next_patch).filter(|patch| patch.old.start < range.end) {
            let Patch { old, new } = patch.clone();
            self.push_old(at..old.start);
            if !new.is_empty() {
                self.splice.pieces.push(Piece::New(new));
            }
            at = old.end;
            self.next_patch += 1;
        }
        self.push_old(at..range.end);
    }

    #[inline(always)]
    fn push_old(&mut self, range: Range<u32>) {
        match self.splice.pieces.last_mut() {
            Some(Piece::Old(last)) if last.end == range.start => last.end = range.end,
            _ => self.splice.pieces.push(Piece::Old(range)),
        }
    }

    /// Adds one byte of punctuation. Where the body goes on with that byte, the last piece only grows.
    #[inline(always)]
    fn punctuate(&mut self, byte: u8) {
        match self.splice.pieces.last_mut() {
            Some(Piece::Old(last)) if scan::byte(self.source.body, last.end as usize) == byte => last.end += 1,
            _ => self.push_new(|text| text.push(byte)),
        }
    }

    #[inline(always)]
    fn push_new(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.splice.new_text.len() as u32;
        write(&mut self.splice.new_text);
        let end = self.splice.new_text.len() as u32;
        match self.splice.pieces.last_mut() {
            Some(Piece::New(last)) if last.end == start => last.end = end,
            _ => self.splice.pieces.push(Piece::New(start..end)),
        }
    }

    /// Adds `whole`, with a list of `items` in place of the value `replaced` inside it.
    fn around(&mut self, whole: Range<u32>, replaced: Span, items: &[Built<Span>]) {
        self.copy(whole.start..replaced.start());
        self.list(items);
        self.copy(replaced.end()..whole.end);
    }

    fn list(&mut self, items: &[Built<Span>]) {
        self.punctuate(b'[');
        for (position, item) in items.iter().enumerate() {
            if position > 0 {
                self.punctuate(b',');
            }
            self.write(item);
        }
        self.punctuate(b']');
    }

    fn write(&mut self, built: &Built<Span>) {
        let Source { body, outline, .. } = *self.source;
        match built {
            Built::Message(message) => {
                let span = outline.messages[*message as usize].value;
                self.copy(span.range());
            }
            Built::Part(message, part) => {
                let span = outline.parts[outline.part_index(*message, *part)].value;
                self.copy(span.range());
            }
            Built::WithParts(message, parts) => {
                let message = &outline.messages[*message as usize];
                self.around(message.value.range(), message.list, parts);
            }
            Built::Kept(span) => self.push_old(span.range()),
            Built::List(items) => self.list(items),
            Built::Object(members) => {
                for (position, (key, value)) in members.iter().enumerate() {
                    self.push_new(|text| {
                        text.push(if position == 0 { b'{' } else { b',' });
                        write::quote(key.as_bytes(), text);
                        text.push(b':');
                    });
                    self.write(value);
                }
                self.punctuate(b'}');
            }
            Built::Text(_) | Built::Json(_) => self.push_new(|text| write_value(body, built, text)),
        }
    }
}

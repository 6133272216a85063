//! A request as JSON bytes: read once, then copied with the new IDs spliced in.

use std::borrow::Cow;
use std::ops::Range;

use super::marks::{Form, Mark, Marks};
use super::mend::{self, Built, Node};
use super::pairing::{Options, Plan};
use super::shapes::{Reader, read_messages};
use super::targets::Shape;
use crate::json::{Cursor, Document, Error, ErrorKind, Kind, Value, scan, string, write};

pub const MAX_BYTES: usize = 128 << 20;
const MAX_DEPTH: usize = 128;
const BOM: &[u8] = "\u{FEFF}".as_bytes();

#[derive(Debug, PartialEq, Eq)]
pub struct RequestError {
    pub message: &'static str,
    pub offset: usize,
}

impl RequestError {
    pub const TOO_LARGE: Self = Self { message: "the request body passes the limit of 128 MiB", offset: MAX_BYTES };
}

impl From<Error> for RequestError {
    fn from(error: Error) -> Self {
        let message = match error.kind {
            ErrorKind::End => "the request body is cut off",
            ErrorKind::Syntax => "the request body is not valid JSON",
            ErrorKind::Depth => "the request body nests deeper than 128 levels",
        };
        Self { message, offset: error.offset }
    }
}

fn bom_length(body: &[u8]) -> usize {
    if body.starts_with(BOM) { BOM.len() } else { 0 }
}

/// Checks all of `body`, and decides what becomes of its IDs.
pub fn read_body(body: &[u8], options: Options) -> Result<Plan, RequestError> {
    if body.len() > MAX_BYTES {
        return Err(RequestError::TOO_LARGE);
    }
    let mut cursor = Cursor::new(body, bom_length(body), MAX_DEPTH);
    if cursor.peek() != b'{' {
        return Err(RequestError { message: "the request body is not a JSON object", offset: cursor.position() });
    }
    let (mut marks, mut stores) = (None, [false; 3]);
    cursor.members([], |cursor, key| {
        if key == options.shape.history().as_bytes() {
            marks = Some(read_messages(cursor, options)?);
            return Ok(());
        }
        let value = &body[cursor.skip()?.0];
        let names_one = options.shape == Shape::Responses && matches!(value, [b'{', ..] | [b'"', _, _, ..]);
        match key {
            b"previous_response_id" => stores[0] = names_one,
            b"conversation" => stores[1] = names_one,
            b"thread" if options.shape == Shape::Anthropic => {
                stores[2] = Document::parse(value, MAX_DEPTH)?.root().get("type").is("continue");
            }
            _ => {}
        }
        Ok(())
    })?;
    scan::expect_end(body, cursor.position())?;
    Ok(Plan::new(marks.unwrap_or_else(Marks::default), options, stores.contains(&true)))
}

#[derive(Clone, Copy, Default)]
pub struct Field {
    start: u32,
    end: u32,
    escaped: bool,
}

impl Field {
    #[inline(always)]
    fn raw(self, body: &[u8]) -> &[u8] {
        &body[self.start as usize..self.end as usize]
    }
}

impl Reader for Cursor<'_> {
    type Error = Error;
    type Field = Field;

    #[inline(always)]
    fn skip(&mut self) -> Result<(), Error> {
        Cursor::skip(self).map(drop)
    }

    #[inline(always)]
    fn field(&mut self) -> Result<Field, Error> {
        let (range, escaped) = Cursor::skip(self)?;
        Ok(Field { start: range.start as u32, end: range.end as u32, escaped })
    }

    #[inline(always)]
    fn items(&mut self, each: impl FnMut(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        Cursor::items(self, each)
    }

    #[inline(always)]
    fn members<const N: usize>(
        &mut self,
        likely: [&[u8]; N],
        each: impl FnMut(&mut Self, &[u8]) -> Result<(), Error>,
    ) -> Result<Option<u32>, Error> {
        let object = (self.peek() == b'{').then_some(self.position() as u32);
        Cursor::members(self, likely, each).map(|()| object)
    }

    #[inline(always)]
    fn form(&self, field: &Field) -> Form {
        match field.raw(self.bytes()) {
            [] => Form::Absent,
            [b'"', ..] => Form::Text,
            [b'n', ..] => Form::Null,
            [b'-', digits @ ..] | digits if digits.iter().all(u8::is_ascii_digit) => Form::Digits,
            _ => Form::Other,
        }
    }

    #[inline(always)]
    fn text<'a>(&'a self, field: &'a Field) -> Cow<'a, [u8]> {
        match field.raw(self.bytes()) {
            [b'"', body @ .., _] if !string::is_utf8(body) => {
                Cow::Owned(string::unescaped(string::lossy(body).as_bytes(), field.escaped).into_owned())
            }
            digits if self.form(field) == Form::Digits => Cow::Borrowed(digits),
            _ => self.word(field),
        }
    }

    #[inline(always)]
    fn word<'a>(&'a self, field: &'a Field) -> Cow<'a, [u8]> {
        match field.raw(self.bytes()) {
            [b'"', body @ .., _] => string::unescaped(body, field.escaped),
            _ => Cow::Borrowed(&[]),
        }
    }

    #[inline(always)]
    fn span(&self, field: &Field) -> (u32, u32) {
        (field.start, field.end)
    }
}

/// A body with its new IDs, as pieces of the old body and of a small buffer. The caller owns the output.
pub struct Splice<'a> {
    body: &'a [u8],
    /// A range of the body, and the range of `patches` that takes its place.
    edits: Vec<(Range<u32>, Range<u32>)>,
    patches: Vec<u8>,
}

impl<'a> Splice<'a> {
    /// `None` if no ID changes.
    pub fn new(body: &'a [u8], plan: &Plan) -> Option<Self> {
        let count = plan.marks.iter().filter(|mark| mark.changes()).count();
        if count == 0 {
            return None;
        }
        let mut splice = Self { body, edits: Vec::with_capacity(count), patches: Vec::with_capacity(32 * count) };
        for mark in plan.marks.iter().filter(|mark| mark.changes()) {
            match plan.new_id(mark) {
                Some(id) => splice.set(mark, id),
                None => splice.remove(mark.span.0 as usize, mark.place.key),
            }
        }
        splice.edits.sort_by_key(|(range, _)| (range.start, range.end));
        Some(splice)
    }

    #[inline(always)]
    fn set(&mut self, mark: &Mark, id: &[u8]) {
        let (from, (mut start, mut end)) = (self.patches.len() as u32, mark.span);
        if mark.form == Form::Absent {
            (start, end) = (start + 1, end + 1);
            write::quote(mark.place.key.as_bytes(), &mut self.patches);
            self.patches.push(b':');
        }
        // A new ID needs no escapes, and nor does the number or the empty string that a result may take from its call.
        self.patches.push(b'"');
        self.patches.extend_from_slice(id);
        self.patches.push(b'"');
        if mark.form == Form::Absent && scan::token(self.body, &mut (end as usize)) != b'}' {
            self.patches.push(b',');
        }
        self.edits.push((start..end, from..self.patches.len() as u32));
    }

    /// Removes each member under `key`, with one comma, from an object that has another member.
    fn remove(&mut self, object: usize, key: &str) {
        let (body, mut previous_end, mut leading) = (self.body, object, true);
        let walked = Cursor::new(body, object, MAX_DEPTH).members([], |cursor, found| {
            let start = cursor.member_start();
            let end = cursor.skip()?.0.end;
            if found != key.as_bytes() {
                leading = false;
            } else if leading {
                let next = scan::skip_space(body, scan::skip_space(body, end) + 1);
                self.edits.push((start as u32..next as u32, 0..0));
            } else {
                self.edits.push((previous_end as u32..end as u32, 0..0));
            }
            previous_end = end;
            Ok(())
        });
        debug_assert!(walked.is_ok(), "the body was checked");
    }

    pub fn output_length(&self) -> usize {
        self.body.len() + self.patches.len() - self.edits.iter().map(|(range, _)| range.len()).sum::<usize>()
    }

    #[inline]
    pub fn write(&self, mut put: impl FnMut(&[u8])) {
        let mut at = 0;
        for (range, patch) in &self.edits {
            put(&self.body[at..range.start as usize]);
            put(&self.patches[patch.start as usize..patch.end as usize]);
            at = range.end as usize;
        }
        put(&self.body[at..]);
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.output_length());
        self.write(|piece| out.extend_from_slice(piece));
        out
    }
}

/// Carries out the plan's repairs on a body that already has its new IDs.
pub fn mend_body(body: &[u8], plan: &Plan) -> Result<Vec<u8>, RequestError> {
    let (bom, json) = body.split_at(bom_length(body));
    let document = Document::parse(json, MAX_DEPTH)?;
    let messages = document.root().get(plan.options.shape.history());
    let mut out = Vec::with_capacity(body.len() + 1024);
    out.extend_from_slice(bom);
    out.extend_from_slice(&json[..messages.range().start]);
    let Ok(mended) = mend::mend(&messages, plan);
    write_built(json, &Built::List(mended), &mut out);
    out.extend_from_slice(&json[messages.range().end..]);
    Ok(out)
}

impl Node for Value<'_> {
    type Error = std::convert::Infallible;

    fn member(&self, key: &str) -> Result<Option<Self>, Self::Error> {
        Ok(Some(self.get(key)).filter(|value| !value.is_null()))
    }

    fn elements(&self) -> Option<Vec<Self>> {
        (self.kind() == Kind::Array).then(|| self.items().collect())
    }

    fn string(&self) -> Option<Cow<'_, str>> {
        self.is_string().then(|| self.text())
    }

    fn json(&self) -> Result<String, Self::Error> {
        Ok(string::lossy(self.raw()).into_owned())
    }
}

fn write_built(json: &[u8], built: &Built<Value>, out: &mut Vec<u8>) {
    match built {
        Built::Kept(value) => out.extend_from_slice(value.raw()),
        Built::Text(text) => write::quote(text.as_bytes(), out),
        Built::Literal(literal) => out.extend_from_slice(literal.as_bytes()),
        Built::List(items) => write::array(out, items, |item, out| write_built(json, item, out)),
        Built::Object(members) => write::object(out, |object| {
            members.iter().for_each(|(key, value)| write_built(json, value, object.key(key)));
        }),
        Built::WithContent(message, blocks) => {
            let (whole, content) = (message.range(), message.get("content").range());
            out.extend_from_slice(&json[whole.start..content.start]);
            write::array(out, blocks, |block, out| write_built(json, block, out));
            out.extend_from_slice(&json[content.end..whole.end]);
        }
    }
}

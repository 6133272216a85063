//! Our JSON against serde_json.
#![no_main]

use serde_json::Value as Theirs;
use toolwire_core::json::fingerprint::same;
use toolwire_core::json::{Cursor, Document, Error, ErrorKind, Kind, Nesting, Value, scan, write};
use toolwire_fuzz::{chunks, is_json, with_stand_ins};

/// serde_json builds no value that is deeper.
const DEPTH: usize = 127;

fn convert(value: Value) -> Theirs {
    match value.kind() {
        Kind::Null => Theirs::Null,
        Kind::Bool => value.is_true().into(),
        // We keep a number's spelling, and read only the whole ones. serde_json takes -0 as a float.
        Kind::Number => match value.int().filter(|&number| number != 0) {
            Some(number) => number.into(),
            None => serde_json::from_slice(value.raw()).unwrap_or_default(),
        },
        Kind::String => value.text().into(),
        Kind::Array => value.items().map(convert).collect(),
        Kind::Object => value.members().map(|member| (member.key_text(), convert(member))).collect(),
    }
}

fn walk(cursor: &mut Cursor) -> Result<(), Error> {
    if cursor.peek() == b'{' {
        cursor.members([b"id", b"type"], |cursor, _, _| walk(cursor))
    } else {
        cursor.items(walk)
    }
}

fn check_writing(text: &str) {
    let mut quoted = Vec::new();
    write::quote(text.as_bytes(), &mut quoted);
    assert_eq!(quoted, serde_json::to_vec(text).unwrap());
}

fn check_value(body: &[u8], root: Value) {
    let mut nesting = Nesting::default();
    chunks(body).for_each(|chunk| nesting.scan(chunk));
    assert_eq!(nesting.is_closed(), matches!(root.kind(), Kind::Array | Kind::Object));
    let ours = convert(root);
    // serde_json builds no value with a lone surrogate, which we read as U+FFFD, or with a number beyond f64.
    if let Ok(theirs) = serde_json::from_str::<Theirs>(&String::from_utf8_lossy(body)) {
        assert_eq!(ours, theirs);
        assert!(same(format!("{theirs}").as_bytes(), format!("{theirs:#}").as_bytes(), DEPTH));
    }
}

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    // We leave invalid UTF-8 to whoever reads the string, so serde_json is given U+FFFD in its place.
    let text = String::from_utf8_lossy(body);
    check_writing(&text);
    let parsed = Document::parse(body, DEPTH);
    let mut cursor = Cursor::new(body, 0, DEPTH);
    let walked = walk(&mut cursor).and_then(|()| scan::expect_end(body, cursor.position()));
    // The cursor reads requests, which may not hold `NaN` or `Infinity` as a reply may.
    let is_at_constant = walked.is_err_and(|error| matches!(body.get(error.offset), Some(b'N' | b'I')));
    assert!(is_at_constant || walked.err() == parsed.as_ref().err().copied(), "the two readers agree");
    match parsed {
        Ok(document) => {
            assert!(is_json(&with_stand_ins(&text)));
            check_value(body, document.root());
        }
        Err(Error { kind: ErrorKind::Depth, .. }) => assert!(serde_json::from_str::<Theirs>(&text).is_err()),
        Err(Error { kind, offset }) => {
            assert!(!is_json(&with_stand_ins(&text)));
            // serde_json places errors more loosely, so ours are held to their own rule: the first impossible byte.
            assert_eq!(kind == ErrorKind::End, offset == body.len());
            assert!(Document::parse(&body[..offset], DEPTH).err().is_none_or(|error| error.kind == ErrorKind::End));
        }
    }
});

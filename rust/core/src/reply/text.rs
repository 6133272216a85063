//! Follows one kind of text in one choice without holding it.

use crate::json::string;
use crate::model::Piece;

/// What models write around a call. A server that fails to parse one leaves it in the text.
const CALL_MARKERS: [&str; 4] = ["<tool_call>", "<function=", "<|tool_call", "<｜DSML｜"];
/// Longer than any marker.
const TAIL: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct TextTrail {
    length: usize,
    /// The last bytes of the text, the very last in the lowest place.
    tail: u128,
    /// The first half of a surrogate pair that the text ends with. It counts once its other half has come.
    open_surrogate: Option<[u8; 3]>,
    /// The tail holds a `<`, which may start a marker.
    may_start_marker: bool,
    pub has_call_marker: bool,
}

impl TextTrail {
    /// Takes a piece. If it is `wanted`, its text is appended to `out`, which otherwise stays as it was.
    #[inline(always)]
    pub fn add(&mut self, piece: Piece, wanted: bool, out: &mut Vec<u8>) {
        if !self.add_if_plain(piece) {
            self.add_escaped(piece, wanted, out);
        } else if wanted {
            out.extend_from_slice(piece.spelling);
        }
    }

    /// Takes a piece if its text is just its spelling.
    #[inline(always)]
    pub fn add_if_plain(&mut self, piece: Piece) -> bool {
        let is_plain = !piece.escaped && self.open_surrogate.is_none();
        if is_plain {
            self.follow(piece.spelling);
        }
        is_plain
    }

    fn add_escaped(&mut self, piece: Piece, wanted: bool, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend(self.open_surrogate.into_iter().flatten());
        piece.decode_into(out);
        self.open_surrogate = string::open_surrogate(&out[start..]).copied();
        out.truncate(out.len() - self.open_surrogate.map_or(0, |half| half.len()));
        string::replace_surrogates(&mut out[start..]);
        self.follow(&out[start..]);
        if !wanted {
            out.truncate(start);
        }
    }

    #[inline(always)]
    fn follow(&mut self, text: &[u8]) {
        let before = self.tail;
        let mut has_bracket = self.may_start_marker;
        if let Some(&last) = text.last_chunk::<TAIL>() {
            self.tail = u128::from_be_bytes(last);
            has_bracket |= memchr::memchr(b'<', text).is_some();
        } else {
            for &byte in text {
                self.tail = self.tail << 8 | u128::from(byte);
                has_bracket |= byte == b'<';
            }
        }
        self.length += text.len();
        if has_bracket {
            self.look_for_markers(before.to_be_bytes(), text);
        }
    }

    #[cold]
    fn look_for_markers(&mut self, before: [u8; TAIL], text: &[u8]) {
        let has_marker = |text: &[u8]| {
            let starts_one = |at: usize| CALL_MARKERS.iter().any(|marker| text[at..].starts_with(marker.as_bytes()));
            memchr::memchr_iter(b'<', text).any(starts_one)
        };
        let mut seam = [0; 2 * TAIL];
        let head = &text[..text.len().min(TAIL)];
        seam[..TAIL].copy_from_slice(&before);
        seam[TAIL..][..head.len()].copy_from_slice(head);
        self.has_call_marker |= has_marker(&seam) || has_marker(text);
        self.may_start_marker = self.tail.to_be_bytes().contains(&b'<');
    }

    pub fn ends_in_half_a_character(&self) -> bool {
        self.open_surrogate.is_some()
    }

    /// What `whole` has after the text so far, or nothing if it does not go on from that text.
    pub fn rest_of<'a>(&self, whole: &'a str) -> &'a str {
        let tail = &self.tail.to_be_bytes()[TAIL.saturating_sub(self.length)..];
        let parts = whole.split_at_checked(self.length);
        parts.filter(|(start, _)| start.as_bytes().ends_with(tail)).map_or("", |(_, rest)| rest)
    }
}

//! The WHATWG event-stream rules, exactly.

use std::borrow::Cow;

use super::lines::{BOM, line_end, split_field};
use crate::fault::Fault;
use crate::limits::Limits;

/// The fields are bytes as they came; invalid UTF-8 in them stands for U+FFFD.
pub struct Frame<'a> {
    pub event: &'a [u8],
    pub data: &'a [u8],
    pub id: &'a [u8],
    pub retry: Option<u64>,
}

pub struct FrameParser {
    limits: Limits,
    unfinished_line: Vec<u8>,
    past_first_line: bool,
    after_cr: bool,
    event: Vec<u8>,
    /// The data of a frame that began in an earlier chunk.
    data: Option<Vec<u8>>,
    id: Vec<u8>,
    retry: Option<u64>,
}

impl FrameParser {
    pub fn new(limits: Limits) -> Self {
        let (unfinished_line, event, id) = Default::default();
        Self { limits, unfinished_line, past_first_line: false, after_cr: false, event, data: None, id, retry: None }
    }

    /// Gives each frame that `chunk` completes to `take`. After a fault the parser must not be fed again.
    #[inline]
    pub fn feed(&mut self, chunk: &[u8], mut take: impl FnMut(Frame)) -> Result<(), Fault> {
        let mut data: Option<Cow<[u8]>> = self.data.take().map(Cow::Owned);
        let mut at = 0;
        while at < chunk.len() {
            if std::mem::take(&mut self.after_cr) && chunk[at] == b'\n' {
                at += 1;
                continue;
            }
            let end = line_end(chunk, at);
            let line = &chunk[at..end.unwrap_or(chunk.len())];
            if data.as_ref().map_or(0, |data| data.len()) + self.unfinished_line.len() + line.len()
                > self.limits.frame_bytes
            {
                self.unfinished_line = Vec::new();
                return Err(self.limits.frame_fault());
            }
            let Some(end) = end else {
                self.unfinished_line.extend_from_slice(line);
                break;
            };
            (at, self.after_cr) = (end + 1, chunk[end] == b'\r');
            if self.unfinished_line.is_empty() {
                if let Some(value) = self.read_line(line, &mut data, &mut take) {
                    add_line(&mut data, Cow::Borrowed(value));
                }
            } else {
                let mut joined = std::mem::take(&mut self.unfinished_line);
                joined.extend_from_slice(line);
                if let Some(value) = self.read_line(&joined, &mut data, &mut take) {
                    joined.drain(..joined.len() - value.len());
                    add_line(&mut data, Cow::Owned(joined));
                }
            }
        }
        self.data = data.map(Cow::into_owned);
        Ok(())
    }

    /// Returns the value of a data line.
    #[inline(always)]
    fn read_line<'a>(
        &mut self,
        mut line: &'a [u8],
        data: &mut Option<Cow<[u8]>>,
        take: &mut impl FnMut(Frame),
    ) -> Option<&'a [u8]> {
        if !std::mem::replace(&mut self.past_first_line, true) {
            line = line.strip_prefix(BOM).unwrap_or(line);
        }
        if line.is_empty() {
            if let Some(data) = data.take() {
                let event = if self.event.is_empty() { b"message" } else { &self.event[..] };
                take(Frame { event, data: &data, id: &self.id, retry: self.retry });
            }
            self.event.clear();
            return None;
        }
        let (name, start) = split_field(line);
        let value = &line[start..];
        match name {
            b"data" => return Some(value),
            b"event" => value.clone_into(&mut self.event),
            b"id" if !value.contains(&0) => value.clone_into(&mut self.id),
            b"retry" if !value.is_empty() && value.iter().all(u8::is_ascii_digit) => {
                let add = |number: u64, digit: &u8| number.saturating_mul(10).saturating_add(u64::from(digit - b'0'));
                self.retry = Some(value.iter().fold(0, add));
            }
            _ => {}
        }
        None
    }
}

#[inline(always)]
fn add_line<'a>(data: &mut Option<Cow<'a, [u8]>>, line: Cow<'a, [u8]>) {
    match data {
        None => *data = Some(line),
        Some(data) => {
            data.to_mut().push(b'\n');
            data.to_mut().extend_from_slice(&line);
        }
    }
}

//! The arguments of a call that are passed on as they come.

use crate::calls::Arguments;
use crate::json::fingerprint::same;
use crate::json::{ObjectPrefix, Outlook, string};

#[derive(Default)]
pub struct LiveText {
    prefix: ObjectPrefix,
    /// The pieces that have been sent, and then the one that closed the object, if it has come.
    text: Vec<u8>,
    sent: usize,
    /// The object has closed, or the pieces can no longer become one.
    stopped: bool,
}

impl LiveText {
    pub fn held_bytes(&self) -> usize {
        self.text.len()
    }

    pub fn sent(&self) -> usize {
        self.sent
    }

    /// What may be sent of the pieces that have come since the last time.
    pub fn next(&mut self, arguments: &Arguments) -> &[u8] {
        if self.stopped || !arguments.has_deltas() {
            return &[];
        }
        let fresh = string::whole_characters(arguments.streamed()).get(self.text.len()..).unwrap_or_default();
        let outlook = match arguments.custom {
            _ if arguments.has_invalid_utf8() || !string::is_utf8(fresh) => Outlook::Invalid,
            true => Outlook::Growing,
            false => self.prefix.extend(fresh),
        };
        self.stopped = outlook != Outlook::Growing;
        if outlook != Outlook::Invalid {
            self.text.extend_from_slice(fresh);
        }
        // An SDK that parses as it reads raises on white space alone.
        let has_begun = arguments.custom || !self.text.trim_ascii_start().is_empty();
        if self.stopped || !has_begun { &[] } else { self.take_unsent() }
    }

    fn take_unsent(&mut self) -> &[u8] {
        &self.text[std::mem::replace(&mut self.sent, self.text.len())..]
    }

    /// The piece that closed the object, if nothing has come after it.
    pub fn take_end(&mut self, arguments: &Arguments) -> &[u8] {
        let is_all = arguments.streamed() == self.text;
        if is_all && self.prefix.extend(b"") == Outlook::Complete { self.take_unsent() } else { &[] }
    }

    /// The call's arguments in a spelling that starts with what was sent, if they have one.
    pub fn agreeing<'a>(&'a self, settled: &'a [u8], max_depth: usize) -> Option<&'a [u8]> {
        if settled.starts_with(&self.text[..self.sent]) {
            Some(settled)
        } else {
            same(&self.text, settled, max_depth).then_some(&self.text)
        }
    }
}

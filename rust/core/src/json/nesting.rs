//! Follows brackets through JSON that arrives in pieces, so that "is it whole yet?" never rereads a byte.

use super::{scan, string};

#[derive(Clone, Copy, Default)]
pub struct Nesting {
    depth: usize,
    opened: bool,
    /// Something other than white space stood outside all brackets.
    stray: bool,
    in_string: bool,
    after_backslash: bool,
}

impl Nesting {
    pub fn scan(&mut self, bytes: &[u8]) {
        let mut at = 0;
        while at < bytes.len() {
            if std::mem::take(&mut self.after_backslash) {
            } else if self.in_string {
                at = string::find_special(bytes, at);
                self.in_string = scan::byte(bytes, at) != b'"';
                self.after_backslash = scan::byte(bytes, at) == b'\\';
            } else {
                match bytes[at] {
                    b'{' | b'[' => (self.depth, self.opened) = (self.depth + 1, true),
                    b'}' | b']' if self.depth > 0 => self.depth -= 1,
                    b'"' if self.depth > 0 => self.in_string = true,
                    other => self.stray |= self.depth == 0 && !scan::is_space(other),
                }
            }
            at += 1;
        }
    }

    /// Whether all that was scanned is containers that have closed. It says nothing about what they hold.
    pub fn is_closed(&self) -> bool {
        self.opened && self.depth == 0 && !self.stray
    }

    /// Whether another line could still make this one JSON text.
    pub fn takes_another_line(&self) -> bool {
        self.depth > 0 && !self.in_string
    }
}

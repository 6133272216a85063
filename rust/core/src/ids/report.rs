//! A plan in words: its changes and its notices.

use super::marks::{Answer, Fault, Form, Mark, Role};
use super::pairing::Plan;
use super::repair::Step;

/// How many bytes of an ID a notice shows.
const SHOWN: usize = 80;

/// An ID in quotes, as printable ASCII of bounded length.
pub fn show(id: &[u8]) -> String {
    let mut shown = String::with_capacity(id.len().min(SHOWN) + 2);
    shown.push('"');
    for &byte in id.iter().take(SHOWN) {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => shown.push(char::from(byte)),
            _ => shown.push_str(&format!("\\x{byte:02x}")),
        }
    }
    shown.push_str(if id.len() > SHOWN { "\"..." } else { "\"" });
    shown
}

impl Plan {
    pub fn path(&self, mark: &Mark) -> String {
        let mut number = itoa::Buffer::new();
        let mut path = String::with_capacity(64);
        path.extend([self.options.shape.history(), "[", number.format(mark.message), "]."]);
        if let Some(list) = mark.place.list {
            path.extend([list, "[", number.format(mark.block), "]."]);
        }
        if let Some(within) = mark.place.within {
            path.extend([within, "."]);
        }
        path + mark.place.key
    }

    /// The ID that the input had, as WTF-8.
    pub fn old_id(&self, mark: &Mark) -> Option<&[u8]> {
        matches!(mark.form, Form::Text | Form::Digits).then(|| self.names.get(mark.old))
    }

    /// The ID that takes its place, for a mark that changes. `None` drops the member.
    pub fn new_id(&self, mark: &Mark) -> Option<&[u8]> {
        mark.new.map(|name| self.names.get(name))
    }

    pub fn is_quiet(&self) -> bool {
        let noted = |mark: &Mark| mark.lacks_result() || matches!(mark.answer, Answer::Duplicate | Answer::Orphan);
        !self.needs_mending() && !self.marks.iter().any(|mark| mark.changes() || noted(mark))
    }

    /// The code and message of each notice.
    pub fn notices(&self) -> Vec<(&'static str, String)> {
        let mut notices = Vec::new();
        let mut note = |code, mark: &Mark, words: &[&str]| {
            let mut message = self.path(mark) + ": ";
            message.push_str(&self.old_id(mark).map_or_else(|| "a missing ID".into(), show));
            message.extend(words.iter().copied());
            notices.push((code, message));
        };
        for mark in &self.marks {
            if let Some(fault) = mark.fault {
                let outcome =
                    self.new_id(mark).map_or_else(|| "was dropped".into(), |id| "became ".to_owned() + &show(id));
                match fault {
                    Fault::Illegal => {
                        note("illegal_id", mark, &[" is not legal for ", self.options.target.name, " and ", &outcome]);
                    }
                    Fault::Duplicate => note("duplicate_id", mark, &[" is already in use and ", &outcome]),
                }
            }
            if mark.collided {
                note("collision", mark, &[" would have had the same ID as another call after rewriting"]);
            }
            match (mark.role, mark.answer) {
                (Role::Result, Answer::Orphan) => note("orphan_result", mark, &[" answers no call"]),
                (Role::Result, Answer::Duplicate) => {
                    note("duplicate_result", mark, &[" answers a call that already has its result"]);
                }
                _ if mark.lacks_result() => note("missing_result", mark, &[" has no result"]),
                _ => {}
            }
        }
        for &(at, step) in &self.steps {
            let (code, words) = match step {
                Step::Stay => continue,
                Step::Add => ("result_added", " was given an error result"),
                Step::Move => ("result_moved", " had its result moved to where the target needs it"),
                Step::ToText => ("result_to_text", " had its result turned into plain text"),
            };
            note(code, &self.marks[at], &[words]);
        }
        notices
    }
}

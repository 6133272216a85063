//! What was decided about a request, in words: its changes and its notices.

use super::edits::{Note, Subject};
use super::marks::{Answer, IdFault, IdRole, Location, Mark};
use super::reader::Form;
use super::shape::Shape;
use super::symbols::{Symbols, quoted};

/// How many notices of one code are spelled out.
const MOST_NOTICES: usize = 100;

/// It borrows nothing, so it can be read long after the rewrite.
pub struct Report {
    pub shape: Shape,
    pub(super) target: &'static str,
    pub(super) marks: Vec<Mark>,
    pub(super) symbols: Symbols,
    pub(super) notes: Vec<Note>,
}

/// An ID that changes, as WTF-8. `old` is `None` if there was none, and `new` if it is dropped.
pub struct Change<'a> {
    pub at: Location,
    pub old: Option<&'a [u8]>,
    pub new: Option<&'a [u8]>,
}

#[derive(Default)]
struct Notices {
    /// How many of each code go into `list`.
    most: usize,
    list: Vec<(&'static str, String)>,
    counts: Vec<(&'static str, usize)>,
}

impl Notices {
    fn add(&mut self, code: &'static str, message: impl FnOnce() -> String) {
        let at = self.counts.iter().position(|&(known, _)| known == code).unwrap_or_else(|| {
            self.counts.push((code, 0));
            self.counts.len() - 1
        });
        self.counts[at].1 += 1;
        if self.counts[at].1 <= self.most {
            self.list.push((code, message()));
        }
    }

    fn finish(mut self) -> Vec<(&'static str, String)> {
        for (code, count) in self.counts.into_iter().filter(|&(_, count)| count > MOST_NOTICES) {
            self.list.push((code, format!("{} more of this kind are not listed", count - MOST_NOTICES)));
        }
        self.list
    }
}

impl Report {
    pub fn is_quiet(&self) -> bool {
        let noted = |mark: &Mark| mark.lacks_result() || matches!(mark.answer, Answer::Duplicate | Answer::Orphan);
        self.notes.is_empty() && !self.marks.iter().any(|mark| mark.changes() || noted(mark))
    }

    pub fn changes(&self) -> impl Iterator<Item = Change<'_>> {
        self.marks.iter().filter(|mark| mark.changes()).map(|mark| Change {
            at: mark.location(),
            old: matches!(mark.form, Form::Text | Form::Digits).then(|| self.symbols.get(mark.old)),
            new: mark.new.map(|name| self.symbols.get(name)),
        })
    }

    /// The IDs that the output's calls have, and those of calls that only a result shows.
    pub fn call_ids(&self) -> impl Iterator<Item = &[u8]> {
        let is_call = |mark: &&Mark| {
            mark.role == IdRole::Call
                || mark.role == IdRole::Result && matches!(mark.answer, Answer::NeedsNoCall | Answer::Orphan)
        };
        let ids = self.marks.iter().filter(is_call).filter(|mark| !mark.by_name);
        ids.map(|mark| self.symbols.get(mark.new.unwrap_or(mark.old))).filter(|id| !id.is_empty())
    }

    pub fn path(&self, at: Location) -> String {
        let mut number = itoa::Buffer::new();
        let mut path = String::with_capacity(64);
        path.extend([self.shape.history_key(), "[", number.format(at.message), "]"]);
        if let Some(part) = at.part {
            path.extend([".", self.shape.parts_key(), "[", number.format(part), "]"]);
        }
        for key in at.within.iter().chain([&at.key]).filter(|key| !key.is_empty()) {
            path.extend([".", key]);
        }
        path
    }

    /// The mark's path and ID, and then `words`.
    fn about(&self, mark: &Mark, words: &str) -> String {
        let is_named = mark.by_name || matches!(mark.form, Form::Text | Form::Digits);
        let id = if is_named { quoted(self.symbols.label(mark.old)) } else { "a missing ID".into() };
        [&self.path(mark.location()), ": ", &id, " ", words].concat()
    }

    /// The code and message of each notice.
    pub fn notices(&self) -> Vec<(&'static str, String)> {
        self.gather(MOST_NOTICES).finish()
    }

    /// How many findings there are of each code. This makes no messages.
    pub fn counts(&self) -> Vec<(&'static str, usize)> {
        self.gather(0).counts
    }

    fn gather(&self, most: usize) -> Notices {
        let mut notices = Notices { most, ..Notices::default() };
        for mark in &self.marks {
            let outcome = || match mark.new {
                Some(name) => format!("became {}", quoted(self.symbols.get(name))),
                None => "was dropped".into(),
            };
            match mark.fault {
                Some(IdFault::Illegal) => notices.add("illegal_id", || {
                    self.about(mark, &format!("is not legal for {} and {}", self.target, outcome()))
                }),
                Some(IdFault::Duplicate) => {
                    notices.add("duplicate_id", || self.about(mark, &format!("is already in use and {}", outcome())));
                }
                None => {}
            }
            let mut add = |code, words| notices.add(code, || self.about(mark, words));
            if mark.collided {
                add("collision", "would have had the same ID as another call after rewriting");
            }
            match mark.answer {
                Answer::Orphan => add("orphan_result", "answers no call"),
                Answer::Duplicate => add("duplicate_result", "answers a call that already has its result"),
                _ if mark.lacks_result() => add("missing_result", "has no result"),
                _ => {}
            }
        }
        for note in &self.notes {
            notices.add(note.code, || match note.subject {
                Subject::Mark(at) => self.about(&self.marks[at as usize], note.words),
                Subject::At(at) => [&self.path(at), ": ", note.words].concat(),
                Subject::Request => note.words.into(),
            });
        }
        notices
    }
}

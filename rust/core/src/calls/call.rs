//! One call, from its first frame to its verdict.

use smallvec::SmallVec;

use super::arguments::Arguments;
use crate::json::fingerprint::{Fingerprint, digest, fingerprint, short_id};
use crate::json::{Draft, Value};
use crate::model::{Broken, CallKind, Correction};

/// A call of up to this many bytes is checked again each time that it is closed.
const LONGEST_RECHECKED: usize = 512;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    /// More of it may come.
    #[default]
    Open,
    /// The provider has said that more will come.
    Continuing,
    /// The provider has marked its end, which it also does when it cuts a call.
    Closed,
    /// It has closed in the middle of a string, so only a clean end shows that it is whole.
    ClosedInDoubt,
    /// Something has shown that it was not cut.
    Ended,
    /// It will be broken whatever comes.
    Damaged(Broken),
    Whole,
    Broken(Broken),
    /// It repeats an earlier call.
    Duplicate,
}

#[derive(Default)]
pub struct Call {
    pub state: State,
    pub kind: CallKind,
    pub choice: i64,
    /// How many calls of its choice opened before it.
    pub(super) place: usize,
    /// `place`, less the duplicates before it. It is set when the call is first shown.
    pub index: usize,
    pub provider_index: Option<i64>,
    /// The provider's ID, or one that was made up when it settled without.
    pub id: String,
    pub id_is_made_up: bool,
    /// The ID under which a relay sends it, if that is not `id`.
    pub(super) new_id: Option<Box<str>>,
    /// The latest call that had its ID before it did.
    pub namesake: Option<usize>,
    /// The name as it came. `tool_name` is the one to run.
    pub name: String,
    pub arguments: Arguments,
    /// Its other fields: those beside its ID, and those in a nested object with its name.
    pub extra: [Draft; 2],
    pub(super) corrections: SmallVec<[Correction; 8]>,
    /// How many bytes of its arguments previews have shown, once they have announced it.
    pub(super) previewed: Option<usize>,
}

impl Call {
    #[inline]
    pub fn is_settled(&self) -> bool {
        matches!(self.state, State::Whole | State::Broken(_) | State::Duplicate)
    }

    /// Whether no call of its choice opened before it.
    pub fn is_first(&self) -> bool {
        self.place == 0
    }

    /// The ID that the client is given.
    pub fn client_id(&self) -> &str {
        self.new_id.as_deref().unwrap_or(&self.id)
    }

    /// The name without a token that the model let slip, as in `read<|channel|>commentary`.
    pub fn tool_name(&self) -> &str {
        trim_name(&self.name)
    }

    pub fn check_labels(&self) -> Result<(), Broken> {
        let is_valid = |label: &str| label.is_ascii() || !label.contains('\u{FFFD}');
        match self.state {
            State::Damaged(damage) => Err(damage),
            State::Continuing => Err(Broken::CutOff),
            _ if self.tool_name().is_empty() => Err(Broken::NoName),
            _ if !is_valid(&self.name) || !is_valid(&self.id) => Err(Broken::InvalidUtf8),
            _ => Ok(()),
        }
    }

    /// Settles a call that has closed, if it is whole as it stands.
    pub(super) fn settle_if_whole(&mut self, max_depth: usize) {
        if !matches!(self.state, State::Closed | State::Ended) || self.arguments.wait_for_the_end {
            return;
        }
        if self.arguments.check(max_depth).and_then(|()| self.check_labels()).is_ok() {
            self.arguments.settle(max_depth);
            self.arguments.required = false;
            self.state = State::Whole;
        } else {
            let size = self.id.len() + self.name.len() + self.arguments.len();
            self.arguments.wait_for_the_end = size > LONGEST_RECHECKED;
        }
    }

    /// Settles a call to which nothing more can come. `clean` says that the reply was not cut.
    pub(super) fn settle(&mut self, clean: bool, max_depth: usize) {
        let ended = clean || self.state == State::Ended;
        let may_be_cut = self.state == State::ClosedInDoubt || self.arguments.custom && self.state != State::Closed;
        let as_they_stand = self.arguments.check(max_depth);
        self.arguments.required &= self.arguments.is_blank();
        self.arguments.settle(max_depth);
        let reading = self.check_labels().and_then(|()| match as_they_stand {
            Ok(()) if may_be_cut && !ended => Err(Broken::CutOff),
            Ok(()) => Ok(None),
            Err(problem) if ended => self.arguments.recover(problem, max_depth),
            Err(problem) => Err(problem),
        });
        match reading {
            Ok(recovery) => {
                self.corrections.extend(recovery);
                self.state = State::Whole;
            }
            Err(problem) => {
                self.arguments.replace_surrogates();
                self.state = State::Broken(problem);
            }
        }
    }

    /// What two whole calls have in common if one repeats the other.
    pub(super) fn identity(&self, max_depth: usize) -> Fingerprint {
        let arguments = fingerprint(self.arguments.settled(), if self.arguments.custom { 0 } else { max_depth });
        digest([self.id.as_bytes(), self.tool_name().as_bytes(), &arguments])
    }

    /// An ID that is the same on a replay.
    pub(super) fn make_up_id(&self, response_id: &str) -> String {
        let (choice, index) = (self.choice.to_le_bytes(), (self.index as u64).to_le_bytes());
        short_id([response_id.as_bytes(), &choice, &index, self.tool_name().as_bytes(), self.arguments.settled()])
    }

    /// Keeps the members of `object` that are not `known`. Returns the bytes gained and lost.
    #[inline]
    pub(super) fn keep_fields(&mut self, level: usize, object: Value, known: &[&str]) -> (usize, usize) {
        let (mut gained, mut lost) = (0, 0);
        for member in object.members().filter(|member| !member.key_in(known) && !member.is_null()) {
            let key = member.key_text();
            gained += key.len() + member.raw().len();
            let old = std::mem::replace(self.extra[level].member(&key), Draft::Raw(member.raw().into()));
            if let Draft::Raw(old) = old {
                lost += key.len() + old.len();
            }
        }
        (gained, lost)
    }
}

pub(super) fn trim_name(name: &str) -> &str {
    let end = name.bytes().position(|byte| byte == b'<').unwrap_or(name.len());
    name[..end].trim_ascii()
}

/// A notice's code and message.
pub fn describe(correction: Correction, call: Option<&Call>) -> (&'static str, String) {
    let (code, words) = correction.words();
    match call {
        None => (code, words.into()),
        Some(Call { index, choice: 0, .. }) => (code, format!("call {index}: {words}")),
        Some(Call { index, choice, .. }) => (code, format!("call {index} of choice {choice}: {words}")),
    }
}

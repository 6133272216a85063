//! One call, from its first frame to its verdict.

use super::Arguments;
use crate::json::fingerprint::digest;
use crate::json::{Draft, Value};

/// Why a call must not be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Broken {
    CutOff,
    NotAnObject,
    InvalidUtf8,
    NoName,
    Ambiguous,
    TooDeep,
    TooLarge,
    Refused,
    Withdrawn,
}

impl Broken {
    pub fn name(self) -> &'static str {
        match self {
            Self::CutOff => "cut_off",
            Self::NotAnObject => "invalid_json",
            Self::InvalidUtf8 => "invalid_utf8",
            Self::NoName => "no_name",
            Self::Ambiguous => "ambiguous",
            Self::TooDeep => "too_deep",
            Self::TooLarge => "too_large",
            Self::Refused => "refused",
            Self::Withdrawn => "withdrawn",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verdict {
    #[default]
    Open,
    Whole,
    Broken(Broken),
    /// It repeats an earlier call.
    Duplicate,
}

#[derive(Default)]
pub struct Call {
    pub choice: i64,
    /// How many calls of its choice opened before it.
    pub(super) place: usize,
    /// `place`, less the duplicates before it. It is set when the call is first shown.
    pub index: usize,
    /// Its position in the provider's own numbering.
    pub wire_index: Option<i64>,
    pub id: String,
    pub made_up_id: bool,
    pub name: String,
    pub arguments: Arguments,
    /// Its other fields: those beside its ID, and those in a nested object with its name.
    pub extra: [Draft; 2],
    /// It is broken, whatever its arguments.
    pub damage: Option<Broken>,
    /// It may be no more than a repeated header, so blank arguments do not make it a call.
    pub needs_arguments: bool,
    /// A string in it was to continue and did not, so only a clean end shows that it is whole.
    pub needs_clean_end: bool,
    /// The provider has said not to run it, perhaps after it had settled.
    pub withdrawn: bool,
    /// The provider has marked its end.
    pub closed: bool,
    pub verdict: Verdict,
    /// Another call of its choice has its ID.
    pub shares_id: bool,
    /// It came after such a call, and so may prove a duplicate.
    pub(super) suspect: bool,
    pub(super) announced: bool,
    pub(super) previewed_bytes: usize,
    /// One bit for each kind of correction that has been noticed.
    pub(super) noticed: u16,
}

impl Call {
    pub fn is_open(&self) -> bool {
        self.verdict == Verdict::Open
    }

    /// Nine letters and digits, which even Mistral accepts.
    pub fn make_up_id(&self, response_id: &str) -> String {
        const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
        let (choice, index) = (self.choice.to_le_bytes(), (self.index as u64).to_le_bytes());
        let hash = digest([response_id.as_bytes(), &choice, &index, self.name.as_bytes(), self.arguments.settled()]);
        hash[..9].iter().map(|&byte| char::from(DIGITS[usize::from(byte) % DIGITS.len()])).collect()
    }

    /// Keeps the members of `object` that are not `known`. Returns the bytes gained and lost.
    #[inline]
    pub(super) fn keep_extra(&mut self, level: usize, object: Value, known: &[&str]) -> (usize, usize) {
        let (mut gained, mut lost) = (0, 0);
        for member in object.members().filter(|member| !member.key_in(known) && !member.is_null()) {
            let key = member.key_text();
            gained += key.len() + member.raw().len();
            if let Draft::Raw(old) = std::mem::replace(self.extra[level].member(&key), Draft::Raw(member.raw().into()))
            {
                lost += key.len() + old.len();
            }
        }
        (gained, lost)
    }
}

//! What stands in for a broken call's arguments, so that the model hears what went wrong.

use crate::calls::Call;
use crate::model::{Broken, CallKind};
use crate::wires::{Failure, Style};

/// The sentence has no brace and starts like no JSON value, so no lenient parser makes an object of it.
pub fn sentence(reason: Broken, style: &Style) -> &'static [u8] {
    let quoted: &[u8] = match reason {
        Broken::CutOff => br#""The arguments of this call were cut off, so it was not run.""#,
        Broken::NotAnObject => br#""The arguments of this call were not one valid JSON object, so it was not run.""#,
        Broken::InvalidUtf8 => br#""The arguments of this call were not valid Unicode, so it was not run.""#,
        Broken::TooDeep => br#""The arguments of this call were nested too deeply, so it was not run.""#,
        Broken::TooLarge => br#""The arguments of this call were too long, so it was not run.""#,
        Broken::Withdrawn => br#""This call was withdrawn, so it was not run.""#,
        Broken::Ambiguous | Broken::NoName | Broken::Refused => {
            br#""The arguments of this call could be read in more than one way, so it was not run.""#
        }
    };
    if style.quotes_sentence { quoted } else { &quoted[1..quoted.len() - 1] }
}

/// A custom call would be run with the sentence for its input, and Gemini's arguments can only be an object.
pub fn can_carry_sentence(call: &Call, style: &Style) -> bool {
    style.splits_calls && call.kind != CallKind::Custom && !call.tool_name().is_empty()
}

pub fn broken_call(call: &Call, what: &str) -> Failure {
    Failure { code: Failure::BROKEN, message: format!("tool call {} {what}", call.index), follows_calls: false }
}

pub fn not_sent(call: &Call, reason: Broken) -> Failure {
    broken_call(call, &format!("is broken ({}), and was not sent", reason.name()))
}

//! Choice 0 as it goes back into a history. Each wire fills the parts, and wraps them in its own way.

use crate::calls::{Call, Verdict};
use crate::event::Fault;
use crate::json::{Draft, Value};
use crate::reply::Reply;

/// What a part costs in memory even when it is empty.
const SMALLEST_PART: usize = 32;

pub enum Part {
    /// An unset draft keeps the place of something that may never finish.
    Json(Draft),
    Call(usize),
}

/// The string member of a part that a text is added to.
pub type TextSlot = (usize, &'static str);

impl Reply {
    /// Adds a part, if the turn is kept and this is its choice.
    pub(crate) fn keep_part(&mut self, choice: i64, value: Value) -> Result<Option<usize>, Fault> {
        if !self.options.turn || choice != 0 {
            return Ok(None);
        }
        self.budget.charge(value.raw().len().max(SMALLEST_PART))?;
        self.turn.push(Part::Json(Draft::of(value, 2)));
        Ok(Some(self.turn.len() - 1))
    }

    pub(crate) fn keep_call(&mut self, call: usize) {
        if self.options.turn && self.calls[call].choice == 0 {
            self.turn.push(Part::Call(call));
        }
    }

    /// A part, to be grown by `bytes`.
    pub(crate) fn grow_part(&mut self, part: usize, bytes: usize) -> Result<&mut Draft, Fault> {
        self.budget.charge(bytes)?;
        match self.turn.get_mut(part) {
            Some(Part::Json(draft)) => Ok(draft),
            _ => Err(Fault::protocol("a piece arrived for a part that cannot take it")),
        }
    }

    /// Each part as JSON, without the broken and withdrawn calls and what never finished.
    pub(crate) fn write_parts<'a>(
        &self,
        parts: impl IntoIterator<Item = &'a Part>,
        write_call: impl Fn(&Call) -> Vec<u8>,
    ) -> Vec<Vec<u8>> {
        let write = |part: &Part| match part {
            Part::Json(Draft::Unset) => None,
            Part::Json(draft) => Some(draft.to_json()),
            Part::Call(call) => {
                let call = &self.calls[*call];
                (call.verdict == Verdict::Whole && !call.withdrawn).then(|| write_call(call))
            }
        };
        parts.into_iter().filter_map(write).collect()
    }
}

//! Puts the calls that are to be sent in the places of those that a payload lists.

use std::collections::VecDeque;

use super::encoder::OutCall;
use crate::Map;
use crate::json::Value;
use crate::json::write::Edits;

/// The calls of each choice that have yet to be placed.
pub fn by_choice<'a>(calls: &'a [OutCall<'a>]) -> Map<i64, VecDeque<&'a OutCall<'a>>> {
    let mut queues: Map<i64, VecDeque<_>> = Map::default();
    for call in calls {
        queues.entry(call.call.choice).or_default().push_back(call);
    }
    queues
}

/// What becomes of an entry of a list.
pub enum Entry {
    Kept,
    Replaced(Vec<u8>),
    Removed,
}

impl Entry {
    /// For an entry that is a call: it makes way for `next`, unless it is that call as it would be written.
    pub fn for_call(
        next: Option<&OutCall>,
        is_written: impl FnOnce(&OutCall) -> bool,
        write: impl FnOnce(&OutCall) -> Vec<u8>,
    ) -> Self {
        match next {
            None => Self::Removed,
            Some(call) if is_written(call) => Self::Kept,
            Some(call) => Self::Replaced(write(call)),
        }
    }
}

/// The edits that `change` calls for in a list, and how many entries are left. Other entries keep their bytes.
pub fn change_list(list: Value, mut change: impl FnMut(Value) -> Entry) -> (Edits, usize) {
    let (mut edits, mut left, mut previous_end) = (Edits::new(), 0, list.range().start + 1);
    for (position, entry) in list.items().enumerate() {
        let (outcome, range) = (change(entry), entry.range());
        let is_removed = matches!(outcome, Entry::Removed);
        // An entry goes with the comma before it, and the first that is left loses its comma too.
        if is_removed {
            edits.push((previous_end..range.end, Vec::new()));
        } else if left == 0 && position > 0 {
            edits.push((previous_end..range.start, Vec::new()));
        }
        if let Entry::Replaced(json) = outcome {
            edits.push((range.clone(), json));
        }
        left += usize::from(!is_removed);
        previous_end = range.end;
    }
    (edits, left)
}

pub fn edit_list(list: Value, change: impl FnMut(Value) -> Entry) -> Edits {
    change_list(list, change).0
}

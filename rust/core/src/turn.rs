//! Choice 0 as it goes back into a history. Each wire fills the blocks, and wraps them in its own way.

use crate::OrderedMap;
use crate::calls::{Call, State};
use crate::fault::Fault;
use crate::json::{Draft, write};
use crate::limits::Budget;
use crate::model::{BlockId, TurnOp};

/// What a part costs in memory even when it is empty.
const SMALLEST_PART: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Block(BlockId),
    Call(usize),
}

pub enum Part<'a> {
    Block(&'a Draft),
    Call(&'a Call),
}

#[derive(Default)]
pub struct Turn {
    /// An unset draft keeps the place of a call, or of a block that may never finish.
    parts: OrderedMap<Key, Draft>,
}

impl Turn {
    pub fn apply(&mut self, op: TurnOp, budget: &mut Budget) -> Result<(), Fault> {
        match op {
            TurnOp::Edit { block, bytes, edit } => {
                let is_new = !self.parts.contains_key(&Key::Block(block));
                budget.charge(if is_new { bytes.max(SMALLEST_PART) } else { bytes })?;
                edit(self.parts.entry(Key::Block(block)).or_default());
            }
            TurnOp::PlaceCall(call) => _ = self.parts.insert(Key::Call(call), Draft::Unset),
            TurnOp::Clear => self.parts.clear(),
        }
        Ok(())
    }

    pub fn block(&self, block: BlockId) -> &Draft {
        static UNSET: Draft = Draft::Unset;
        self.parts.get(&Key::Block(block)).unwrap_or(&UNSET)
    }

    /// The blocks that have any content, and the whole calls.
    pub fn parts<'a>(&'a self, calls: &'a [Call]) -> impl Iterator<Item = Part<'a>> {
        self.parts.iter().filter_map(|(key, draft)| match (key, draft) {
            (&Key::Call(call), _) => (calls[call].state == State::Whole).then_some(Part::Call(&calls[call])),
            (_, Draft::Unset) => None,
            _ => Some(Part::Block(draft)),
        })
    }
}

/// A turn of one message that has these blocks under `key`, or an empty turn if there are none.
pub fn one_message(role: &str, key: &str, blocks: &[Vec<u8>]) -> Vec<u8> {
    let message = || write::new_object(|message| _ = message.string("role", role).raw(key, write::new_array(blocks)));
    write::new_array((!blocks.is_empty()).then(message))
}

//! Keeps the order on the wires that number their blocks: what starts after an open call waits behind it.

use std::collections::VecDeque;

use super::output::Held;
use super::{Context, Fate};
use crate::Map;
use crate::event::Fault;
use crate::reply::Reply;
use crate::sse::blocks::Block;

pub enum Next {
    /// A call that has settled, whole or not.
    Call(usize),
    /// The frames of one block.
    Frames(Vec<Held>),
}

#[derive(Default)]
pub struct Sequence {
    /// Each block with the provider's index for it.
    waiting: VecDeque<(Next, Option<i64>)>,
    released: usize,
    /// The place of the latest block that waits at each of the provider's indexes. Places count the released too.
    held_at: Map<i64, usize>,
    /// Blocks before this place take no more frames, which would overtake one that has no index.
    first_joinable: usize,
    queued_calls: usize,
    /// The client's index for each block that it has seen start and not end.
    started: Map<i64, i64>,
}

impl Sequence {
    /// Gives the calls that have just opened their places.
    pub fn admit_calls(&mut self, reply: &Reply) {
        self.waiting.extend((self.queued_calls..reply.calls.len()).map(|call| (Next::Call(call), None)));
        self.queued_calls = reply.calls.len();
    }

    /// Whether a frame need not wait. `index` is that of the block that it continues.
    pub fn may_pass(&self, index: Option<i64>) -> bool {
        self.waiting.is_empty()
            || index.is_some_and(|index| self.started.contains_key(&index) && !self.held_at.contains_key(&index))
    }

    /// A frame that `continues` a waiting block joins it, so that blocks go out one after another.
    pub fn hold(
        &mut self,
        block: &Block,
        index: Option<i64>,
        continues: bool,
        cx: &mut Context,
    ) -> Result<Fate, Fault> {
        let held = Held::of(block);
        cx.reply.budget.charge(held.size())?;
        if index.is_none() {
            self.first_joinable = self.released + self.waiting.len();
        }
        let place = index.filter(|_| continues).and_then(|index| self.held_at.get(&index));
        let place = place.filter(|&&place| place >= self.first_joinable);
        if let Some((Next::Frames(frames), _)) = place.and_then(|place| self.waiting.get_mut(place - self.released)) {
            frames.push(held);
        } else {
            self.held_at.extend(index.map(|index| (index, self.released + self.waiting.len())));
            self.waiting.push_back((Next::Frames(vec![held]), index));
        }
        cx.out.heartbeat();
        Ok(Fate::Other)
    }

    /// The next thing to send, unless that is a call that is still open.
    pub fn next(&mut self, reply: &mut Reply) -> Option<Next> {
        if matches!(self.waiting.front()?, (Next::Call(call), _) if reply.calls[*call].is_open()) {
            return None;
        }
        let (next, index) = self.waiting.pop_front()?;
        if let Next::Frames(frames) = &next {
            reply.budget.release(frames.iter().map(Held::size).sum());
        }
        if let Some(index) = index.filter(|index| self.held_at.get(index) == Some(&self.released)) {
            self.held_at.remove(&index);
        }
        self.released += 1;
        Some(next)
    }

    /// Blocks that never end are forgotten rather than kept without bound; their frames then keep the provider's index.
    pub fn start(&mut self, given: i64, shown: i64) {
        const MOST_UNENDED: usize = 4096;
        if self.started.len() == MOST_UNENDED {
            self.started.clear();
        }
        self.started.insert(given, shown);
    }

    pub fn shown_index(&self, given: i64) -> Option<i64> {
        self.started.get(&given).copied()
    }

    pub fn end(&mut self, given: i64) -> Option<i64> {
        self.started.remove(&given)
    }
}

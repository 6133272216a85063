//! What one frame's operations add up to. A relay schedules the frame by this, and does not decode it again.

use std::ops::Range;

use smallvec::SmallVec;

use super::op::{BlockFrame, Op, Stage};

#[derive(Clone, Copy, Default)]
pub enum Subject {
    /// The reply as a whole, or something unknown.
    #[default]
    Reply,
    Block(BlockFrame),
    /// It holds part of a call, so it can't pass as it is.
    Calls,
}

#[derive(Default)]
pub struct Summary {
    pub subject: Subject,
    pub calls: SmallVec<[(usize, Stage); 1]>,
    /// Each finish reason's choice, and its place in the payload.
    pub reasons: SmallVec<[(i64, Range<usize>); 1]>,
    pub has_usage: bool,
    pub lacks_keys: bool,
    pub number: Option<i64>,
}

impl Summary {
    #[inline(always)]
    pub fn add(&mut self, op: &Op) {
        match op {
            Op::Block(block) => self.subject = Subject::Block(*block),
            Op::CallFrame(call) => {
                self.subject = Subject::Calls;
                if let Some(call) = call {
                    self.calls.push(*call);
                }
            }
            Op::Reason { choice, place, .. } if !place.is_empty() => self.reasons.push((*choice, place.clone())),
            Op::Usage(_) | Op::MoreUsage(_) => self.has_usage = true,
            Op::LacksKeys => self.lacks_keys = true,
            Op::Number(number) => self.number = *number,
            _ => {}
        }
    }
}

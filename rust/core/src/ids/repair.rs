//! What `repair=True` does with each result, and with each call that has none.

use super::marks::{Answer, Mark, Role};
use super::pairing::Options;
use super::targets::Shape;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// The result is among those that directly follow its call, where others may join it.
    Stay,
    Move,
    ToText,
    Add,
}

/// Each step with the position of its mark, or none at all if the pairing is sound.
pub fn steps(marks: &[Mark], options: Options) -> Vec<(usize, Step)> {
    let mut steps = Vec::with_capacity(marks.len());
    let mut run = Run::default();
    for (at, mark) in marks.iter().enumerate() {
        if mark.lacks_result() {
            steps.push((at, Step::Add));
        } else if mark.role == Role::Result {
            if !mark.hosted {
                run.add(mark, options.shape);
            }
            steps.extend(result_step(mark, &marks[mark.call as usize], &run, options).map(|step| (at, step)));
        }
    }
    if steps.iter().all(|&(_, step)| step == Step::Stay) { Vec::new() } else { steps }
}

/// The client's results up to the current one: those of one message, or messages in a row that are each a result.
#[derive(Default)]
struct Run {
    first_message: u32,
    length: u32,
}

impl Run {
    fn add(&mut self, result: &Mark, shape: Shape) {
        if result.message != self.first_message + if shape.has_blocks() { 0 } else { self.length } {
            *self = Self { first_message: result.message, length: 0 };
        }
        self.length += 1;
    }
}

fn result_step(result: &Mark, call: &Mark, run: &Run, options: Options) -> Option<Step> {
    let stay_if = |in_place| Some(if in_place { Step::Stay } else { Step::Move });
    let by_user = result.by_user;
    match result.answer {
        Answer::Free => None,
        Answer::Duplicate | Answer::Orphan => Some(Step::ToText),
        _ if call.answer == Answer::Orphan => Some(Step::ToText),
        _ if call.hosted || result.hosted => (by_user && result.message != call.message).then_some(Step::Move),
        Answer::Later if by_user && result.message > call.turn => stay_if(result.block + 1 == run.length),
        Answer::Later => Some(Step::ToText),
        Answer::First if options.shape.has_blocks() => {
            stay_if(by_user && result.message == call.turn + 1 && result.block + 1 == run.length)
        }
        Answer::First if run.first_message == call.turn + 1 => Some(Step::Stay),
        // The Responses API takes an output anywhere after its call.
        Answer::First => (!(options.shape == Shape::Responses && options.is_native())).then_some(Step::Move),
    }
}

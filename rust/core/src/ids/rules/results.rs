//! Gives each call exactly one result, in the place where the target wants it.

use super::placeholders;
use super::repair::{Insertion, Positions, Repair, Slot};
use crate::ids::edits::{Built, Note, Subject};
use crate::ids::marks::{Answer, IdRole, Mark};
use crate::ids::outline::{Outline, Speaker};
use crate::ids::reader::Reader;
use crate::ids::shape::Shape;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    /// The result is among those that directly follow its call, where others may join it.
    Stay,
    Move,
    ToText,
    /// The result comes after the model has had a later turn. Moving it would change messages that the model has
    /// already seen, and Claude binds its thinking to those. So it becomes text, and its call gets an error result.
    TooLate,
    /// The call gets an error result.
    Add,
}

/// The client's results up to the current one: those of one message, or messages in a row that are each a result.
#[derive(Default)]
struct Run {
    first_message: u32,
    length: u32,
}

impl Run {
    #[inline(always)]
    fn add(&mut self, result: &Mark, shape: Shape) {
        let expected = if shape.has_blocks() { self.first_message } else { self.first_message + self.length };
        if result.message != expected {
            *self = Self { first_message: result.message, length: 0 };
        }
        self.length += 1;
    }
}

pub fn pair_results<R: Reader>(repair: &mut Repair<R>) -> Result<(), R::Error> {
    let outline = repair.outline;
    // The Responses API takes an output anywhere after its call.
    let anywhere = outline.shape == Shape::Responses && repair.target.owns(Shape::Responses);
    // The messages at whose start results come, go or move.
    let mut disturbed = Positions::default();
    let mut steps = Vec::new();
    for_each_step(outline, anywhere, |at, step, run_start| {
        if step != Step::Stay {
            disturbed.insert(run_start as usize, outline.messages.len() + 1);
            disturbed.insert(destination(outline, at, step).0 as usize, outline.messages.len() + 1);
            steps.push((at, step));
        }
    });
    if steps.is_empty() {
        return Ok(());
    }
    steps.clear();
    for_each_step(outline, anywhere, |at, step, run_start| {
        if step != Step::Stay || disturbed.contains(run_start as usize) {
            steps.push((at, step));
        }
    });
    steps.into_iter().try_for_each(|(at, step)| carry_out(repair, at, step))
}

/// Visits each step, with the position of its mark and the first message of the run of results that it concerns.
#[inline(always)]
fn for_each_step<V>(outline: &Outline<V>, anywhere: bool, mut visit: impl FnMut(usize, Step, u32)) {
    let (mut run, mut given_up) = (Run::default(), Positions::default());
    for (at, mark) in outline.marks.iter().enumerate() {
        if mark.lacks_result() {
            visit(at, Step::Add, destination(outline, at, Step::Add).0);
        }
        if mark.role != IdRole::Result {
            continue;
        }
        if !mark.hosted {
            run.add(mark, outline.shape);
        }
        let (call, run_start) = (mark.call as usize, if mark.hosted { mark.message } else { run.first_message });
        match step_for(outline, mark, &run, anywhere) {
            _ if mark.answer != Answer::NeedsNoCall && given_up.contains(call) => visit(at, Step::ToText, run_start),
            Some(Step::TooLate) => {
                given_up.insert(call, outline.marks.len());
                if outline.marks[call].needs_result {
                    visit(call, Step::Add, destination(outline, call, Step::Add).0);
                }
                visit(at, Step::ToText, run_start);
            }
            Some(step) => visit(at, step, run_start),
            None => {}
        }
    }
}

#[inline(always)]
fn step_for<V>(outline: &Outline<V>, result: &Mark, run: &Run, anywhere: bool) -> Option<Step> {
    let call = &outline.marks[result.call as usize];
    let (message, calls_message) = (outline.message_of(result), outline.message_of(call));
    let by_user = message.speaker == Speaker::User;
    let misplaced = if message.turn > calls_message.turn { Step::TooLate } else { Step::Move };
    // Gemini takes responses anywhere in their message.
    let leads = result.part + 1 == run.length || outline.shape == Shape::Gemini;
    match result.answer {
        Answer::NeedsNoCall => None,
        Answer::Duplicate | Answer::Orphan => Some(Step::ToText),
        _ if call.answer == Answer::Orphan => Some(Step::ToText),
        _ if call.hosted || result.hosted => (by_user && result.message != call.message).then_some(misplaced),
        Answer::Later if by_user && result.message >= calls_message.turn_end => {
            Some(if leads { Step::Stay } else { Step::Move })
        }
        Answer::Later => Some(Step::ToText),
        Answer::First if outline.shape.has_blocks() => {
            Some(if by_user && result.message == calls_message.turn_end && leads { Step::Stay } else { misplaced })
        }
        Answer::First if run.first_message == calls_message.turn_end => Some(Step::Stay),
        Answer::First => (!anywhere).then_some(misplaced),
    }
}

/// Where the result that a step is about ends up.
fn destination<V>(outline: &Outline<V>, at: usize, step: Step) -> (u32, Slot) {
    let mark = &outline.marks[at];
    let call = if step == Step::Add { mark } else { &outline.marks[mark.call as usize] };
    match (step, outline.shape.has_blocks()) {
        (Step::ToText, true) => (mark.message, Slot::AfterPart(mark.part)),
        (Step::ToText, false) => (outline.message_of(mark).turn_end, Slot::AfterResults),
        (_, true) if call.hosted => (call.message, Slot::AfterPart(call.part)),
        (_, true) if mark.answer == Answer::Later => (mark.message, Slot::Results),
        _ => (outline.message_of(call).turn_end, Slot::Results),
    }
}

fn carry_out<R: Reader>(repair: &mut Repair<R>, at: usize, step: Step) -> Result<(), R::Error> {
    let (reader, outline) = (repair.reader, repair.outline);
    let (mark, shape) = (&outline.marks[at], outline.shape);
    let (message, slot) = destination(outline, at, step);
    let rank = match (slot, shape, step) {
        // Responses without IDs are matched by their order, so on Gemini they take that of the calls.
        (Slot::Results, Shape::Gemini, Step::Add) => at as u32,
        (Slot::Results, Shape::Gemini, _) => mark.call,
        // Results that exist come before those that are made up.
        (_, _, Step::Add) => (outline.marks.len() + at) as u32,
        _ => 0,
    };
    let mut insert = |built| repair.insertions.push(Insertion { message, slot, rank, built });
    match (step, shape.has_blocks()) {
        (Step::Add, _) => insert(placeholders::error_result(reader, outline, at)?),
        (Step::ToText, true) => placeholders::as_text(reader, outline, mark)?.into_iter().for_each(insert),
        (Step::ToText, false) => {
            insert(placeholders::user_message(shape, placeholders::as_text(reader, outline, mark)?))
        }
        (_, true) => insert(Built::Part(mark.message, mark.part)),
        (_, false) => insert(Built::Message(mark.message)),
    }
    match (step, shape.has_blocks()) {
        (Step::Add, _) => {}
        (_, true) => repair.take_part(mark.message, mark.part),
        (_, false) => repair.take_message(mark.message),
    }
    let (code, words) = match step {
        Step::Stay => return Ok(()),
        Step::Add => ("result_added", "was given an error result"),
        Step::Move => ("result_moved", "had its result moved to where the target needs it"),
        Step::ToText | Step::TooLate => ("result_to_text", "had its result turned into plain text"),
    };
    repair.notes.push(Note { code, subject: Subject::Mark(at as u32), words });
    Ok(())
}

//! The end of a reply: what still waits, the terminal event, and errors.

use super::{Scheduler, Status};
use crate::calls::State;
use crate::fault::{Fault, FaultKind};
use crate::framing::{Content, Payload};
use crate::model::{Reason, Resumption};
use crate::relay::queue::Occasion;
use crate::relay::screen::Hook;
use crate::reply::{Ending, Reply};
use crate::wires::{Encoder, Failure, Writer};

impl Scheduler {
    pub(super) fn charge_or_end(&mut self, reply: &mut Reply, hook: &mut Hook) {
        if let Err(fault) = self.charge(reply) {
            reply.finish(Ending::Fault(fault));
            self.end(None, reply, hook);
        }
    }

    /// Sends all that still waits, and the end. `last` is the frame that the reply finished with, if it had one.
    pub(super) fn end(&mut self, last: Option<Payload>, reply: &mut Reply, hook: &mut Hook) {
        self.status = Status::Ended;
        let was_cut = reply.fault.as_ref().is_some_and(|fault| fault.kind == FaultKind::Truncated) && last.is_none();
        if was_cut && reply.resumption != Resumption::Impossible {
            self.with_queue(reply, hook, |queue, cx| queue.leave_unfinished(cx));
            if self.aborted || !self.style.resumes_unasked || self.screen.refusal.is_some() {
                self.fail(self.own_failure(last, reply), true, reply);
            }
            return;
        }
        self.advance(Occasion::Now, reply, hook);
        if let Some(last) = last.filter(|_| self.screened) {
            self.screen.approves_tools(self.encoder.client_tools(last.root), hook);
        }
        let failure = self.own_failure(last, reply);
        self.release_held(failure.is_none() && reply.fault.is_none(), reply);
        if failure.is_some() {
            return self.fail(failure, false, reply);
        }
        let mut w = Writer { out: &mut self.out, reply, number: None, screened: self.screened };
        if reply.fault.is_none() {
            self.reasons.write_what_is_owed(&mut *self.encoder, &mut w);
        }
        match last {
            Some(last) => self.pass_last(last, reply),
            None => {
                w.number = self.sequence.take_beyond();
                self.encoder.write_terminal(&self.queue.sent_calls(reply, self.style), &mut w);
            }
        }
    }

    /// Passes the terminal event, a provider's error, or a frame after that error.
    fn pass_last(&mut self, payload: Payload, reply: &Reply) {
        let mut w = Writer { out: &mut self.out, reply, number: None, screened: self.screened };
        let edits = self.encoder.mend_last(payload.root, &self.queue.sent_calls(reply, self.style), &mut w);
        let is_error = reply.fault.is_some() && (!self.error_has_passed || payload.frame.is_error());
        self.error_has_passed |= is_error;
        self.out.pass(payload.frame, self.encoder.new_framing(payload, is_error).as_deref(), edits);
        self.sequence.passed();
    }

    pub(super) fn pass_after_error(&mut self, payload: Payload, reply: &Reply, hook: &mut Hook) {
        if !self.screened || self.screen.approves_tools(self.encoder.client_tools(payload.root), hook) {
            self.pass_last(payload, reply);
        }
    }

    /// The error that a finished stream must end with, if it needs one of ours.
    fn own_failure(&self, last: Option<Payload>, reply: &Reply) -> Option<Failure> {
        let passes_as_it_came = |fault: &&Fault| {
            fault.kind == FaultKind::Provider && last.is_some_and(|last| reaches_the_client(last, &*self.encoder))
        };
        let own_fault = reply.fault.as_ref().filter(|fault| !passes_as_it_came(fault)).map(Failure::of);
        let lacks_calls = || {
            let has_none =
                !reply.calls.is_empty() && !reply.needs_result && self.queue.sent_calls(reply, self.style).is_empty();
            let message = "the reply asks for tool calls, but all were withdrawn".into();
            (has_none && reply.reason() == Reason::ToolCalls).then_some(Failure {
                code: Failure::BROKEN,
                message,
                follows_calls: false,
            })
        };
        let for_calls = || self.queue.failure(reply).or_else(lacks_calls).filter(|_| reply.fault.is_none());
        own_fault.or_else(|| self.screen.refusal.clone()).or_else(for_calls)
    }

    /// Writes an error. One that `may_be_resumed` does not move the sequence number on.
    fn fail(&mut self, failure: Option<Failure>, may_be_resumed: bool, reply: &Reply) {
        let Some(mut failure) = failure else { return };
        failure.follows_calls = !may_be_resumed && reply.calls.iter().any(|call| call.state == State::Whole);
        for is_first in [true, false] {
            let number = if may_be_resumed { self.sequence.take(None) } else { self.sequence.take_beyond() };
            let mut w = Writer { out: &mut self.out, reply, number, screened: self.screened };
            if is_first {
                self.encoder.write_error(&failure, &mut w)
            } else {
                self.encoder.finish_error(&failure, &mut w)
            }
        }
        self.status = Status::Failed;
    }

    /// Writes what has to follow the provider's error, if the provider has not.
    pub(super) fn finish_providers_error(&mut self, reply: &Reply) {
        if let Some(fault) = reply.fault.as_ref().filter(|_| self.error_has_passed && self.status == Status::Ended) {
            let mut w =
                Writer { out: &mut self.out, reply, number: self.sequence.take_beyond(), screened: self.screened };
            self.encoder.finish_error(&Failure::of(fault), &mut w);
        }
    }
}

/// Whether a client that is sent this frame, in which the provider reports an error, will see one.
fn reaches_the_client(payload: Payload, encoder: &dyn Encoder) -> bool {
    let [error, kind, response, candidates] = payload.root.pick(["error", "type", "response", "candidates"]);
    if payload.frame.is_error() && error.is_empty() && !encoder.keeps_event_names() {
        return false;
    }
    let has_a_known_form = !error.or(response).or(candidates).is_empty() || kind.is("error");
    payload.frame.standard || payload.frame.content != Content::Error && has_a_known_form
}

//! The sidecar's use of the core: it relays a stream or mends a whole reply, with the hooks, and notes what was found.

use std::mem;

use tokio::task::block_in_place;
use toolwire_core::calls::State;
use toolwire_core::limits::Limits;
use toolwire_core::model::Event;
use toolwire_core::relay::{self, Hook, Options, Question, Relay};
use toolwire_core::reply::Reply;
use toolwire_core::wires::Wire;

use super::outbox::Outbox;
use super::request::Decided;
use crate::fault::{Fault, Kind};
use crate::policy::{Findings, Finish};
use crate::report::Record;
use crate::worker::off_worker_if_large;

pub struct Stream(Relay);

impl Stream {
    pub fn new(wire: Wire, live: bool, decided: &mut Decided) -> Self {
        let screened = decided.call_hooks().is_some();
        let options = Options { live, screened, taken_ids: mem::take(&mut decided.taken_ids) };
        Self(Relay::new(wire, options, Limits::default()))
    }

    pub fn has_failed(&self) -> bool {
        self.0.failed()
    }

    pub fn feed(&mut self, piece: &[u8], decided: &Decided, outbox: &mut Outbox) {
        with_hook(decided, |hook| self.0.feed(piece, hook));
        self.hand_over(decided, outbox);
    }

    pub fn close(&mut self, decided: &Decided, outbox: &mut Outbox) {
        with_hook(decided, |hook| self.0.close(hook));
        self.hand_over(decided, outbox);
    }

    /// False if the client can't be told by an event.
    pub fn abort(&mut self, message: &str, decided: &Decided, outbox: &mut Outbox) -> bool {
        with_hook(decided, |hook| self.0.abort(message, hook));
        // On Anthropic's wire the relay learns of Bedrock's framing from the first bytes, which may not have come.
        let is_readable = self.0.is_binary() || !decided.wants_binary();
        if !is_readable {
            self.0.clear_output();
        }
        self.hand_over(decided, outbox);
        is_readable
    }

    fn hand_over(&mut self, decided: &Decided, outbox: &mut Outbox) {
        outbox.bytes.extend_from_slice(self.0.output());
        self.0.clear_output();
        if !self.0.reply().events.list.is_empty() {
            report(self.0.wire(), self.0.reply(), decided, &mut outbox.record);
            self.0.clear_events();
        }
    }
}

/// Gives the body to send in place of `body`, if that needs a change. The error is why none may be sent.
pub fn whole(wire: Wire, decided: &mut Decided, body: &[u8], record: &mut Record) -> Result<Option<Vec<u8>>, Fault> {
    let taken_ids = mem::take(&mut decided.taken_ids);
    let mend = |hook: Hook| relay::mend_reply(body, wire, taken_ids, Limits::default(), hook);
    let mended = off_worker_if_large(body.len(), || with_hook(decided, mend));
    report(wire, &mended.reply, decided, record);
    match mended.failure {
        Some(failure) if failure.is_refusal() => Err(Kind::CallRefused.because(failure.message)),
        Some(failure) => Err(Kind::UncheckedReply.because(failure.message)),
        None => Ok(mended.body),
    }
}

/// Runs `work` with `on_call` as its hook, if that is set.
fn with_hook<T>(decided: &Decided, work: impl FnOnce(Hook) -> T) -> T {
    match decided.call_hooks() {
        Some(hooks) => work(Some(&mut |question: Question| block_in_place(|| hooks.on_call(question)))),
        None => work(None),
    }
}

/// Gives the reply's new events to the record and to `on_event`.
fn report(wire: Wire, reply: &Reply, decided: &Decided, record: &mut Record) {
    let mut findings = Findings::default();
    for event in &reply.events.list {
        match event {
            Event::Notice { correction, .. } => findings.notices.push(correction.words().0.into()),
            Event::Settled { call } => {
                if let State::Broken(reason) = reply.calls[*call].state {
                    findings.broken.push(reason.name().into());
                }
            }
            Event::Finish => {
                let (reason, fault) = (reply.reason().name().into(), reply.fault.as_ref().map(|fault| fault.kind));
                findings.finish = Some(Finish { reason, fault, tokens: wire.tokens_of(reply) });
            }
            _ => {}
        }
    }
    record.add_findings(findings);
    if let Some(hooks) = decided.event_hooks().filter(|_| decided.is_turn()) {
        block_in_place(|| hooks.on_events(wire, reply));
    }
}

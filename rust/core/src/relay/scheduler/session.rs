//! How the stream's driver reaches the scheduler.

use super::{Outcome, Scheduler, Status};
use crate::fast_path::Repeat;
use crate::framing::{Content, DONE, Frame, Framing, Payload};
use crate::model::{Subject, Summary};
use crate::relay::screen::Hook;
use crate::reply::Reply;
use crate::stream::Observer;
use crate::wires::Writer;

/// A scheduler with the hook that it was given for one chunk.
pub struct Session<'a, 'hook> {
    pub scheduler: &'a mut Scheduler,
    pub hook: Hook<'hook>,
}

impl Observer for Session<'_, '_> {
    #[inline]
    fn wants_more(&self, _: &Reply) -> bool {
        !self.scheduler.has_failed()
    }

    fn set_framing(&mut self, framing: Framing) {
        self.scheduler.out.framing = framing;
    }

    fn filler(&mut self, frame: &Frame, reply: &Reply) {
        let Scheduler { out, style, encoder, .. } = self.scheduler;
        let is_harmless = match frame.content {
            _ if frame.binary != (out.framing != Framing::Text) => false,
            // The SDKs trip on a BOM, and half a line would run into the error that follows it.
            Content::Bom => false,
            _ if frame.cut && !reply.finished => false,
            Content::Data => frame.standard && encoder.skips_pings(),
            _ => style.takes_comments || frame.raw.iter().all(|byte| matches!(byte, b'\n' | b'\r')),
        };
        if is_harmless {
            out.raw(frame.raw);
        }
    }

    fn payload(&mut self, payload: Payload, summary: &Summary, reply: &mut Reply) -> bool {
        let Self { scheduler, hook } = self;
        scheduler.sequence.see(summary.number, reply.resumption);
        if scheduler.status != Status::Running {
            if scheduler.error_has_passed && scheduler.encoder.may_follow_error(payload) {
                scheduler.pass_after_error(payload, reply, hook);
            }
            return false;
        }
        if reply.finished {
            if let Subject::Calls = summary.subject {
                let mut w = Writer { out: &mut scheduler.out, reply, number: None, screened: scheduler.screened };
                scheduler.encoder.see_call_frame(payload, summary, &mut w);
            }
            scheduler.end(Some(payload), reply, hook);
            return false;
        }
        scheduler.outcome = scheduler.frame(payload, summary, reply, hook);
        scheduler.charge_or_end(reply, hook);
        scheduler.outcome != Outcome::Other
    }

    #[inline(always)]
    fn repeat(&mut self, raw: &[u8], repeat: &Repeat, reply: &mut Reply) {
        let scheduler = &mut *self.scheduler;
        scheduler.number_repeat(repeat, reply);
        if scheduler.outcome == Outcome::Passed {
            scheduler.out.raw(raw);
        } else {
            scheduler.repeat_dropped(repeat.target, reply, &mut self.hook);
        }
    }

    fn end(&mut self, done: Option<&Frame>, reply: &mut Reply) {
        let scheduler = &mut *self.scheduler;
        if scheduler.status == Status::Running {
            scheduler.end(None, reply, &mut self.hook);
        }
        let Some(done) = done.filter(|done| !scheduler.has_failed() && scheduler.encoder.takes_done(done, reply))
        else {
            return;
        };
        scheduler.finish_providers_error(reply);
        if done.standard {
            scheduler.out.raw(done.raw);
        } else {
            scheduler.out.frame(b"", |out| out.extend_from_slice(DONE));
        }
    }

    fn stop(&mut self, reply: &mut Reply) {
        self.scheduler.finish_providers_error(reply);
    }

    fn give_up(&mut self, reply: &mut Reply) {
        self.stop(reply);
        self.scheduler.status = Status::Failed;
    }
}

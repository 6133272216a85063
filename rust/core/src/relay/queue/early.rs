//! What goes out before a call has settled: its header, live pieces, and the events that answer silence.

use super::{Context, Entry, Occasion, Queue, Sent, argument_steps, write_step};
use crate::calls::State;
use crate::model::CallKind;
use crate::wires::{Step, Writer};

impl Queue {
    /// Writes the headers that are due.
    pub(super) fn announce(&mut self, occasion: Occasion, cx: &mut Context) {
        let has_begun = self.begun > self.finished;
        let end = match cx.sequence.latest {
            // A client that resumes from any later event must have had them.
            Some(_) if has_begun || matches!(occasion, Occasion::Passing | Occasion::Now) => self.entries.len(),
            _ if cx.live => self.begun,
            _ => self.finished + usize::from(has_begun),
        };
        self.announced = self.announced.max(self.finished);
        let first = self.announced;
        while self.announced < end {
            let (position, call) = (self.announced, &cx.reply.calls[self.announced]);
            let has_id = !call.id.is_empty() || call.kind == CallKind::Legacy || cx.live;
            let is_sure = call.state == State::Whole && position < cx.reply.calls.numbered()
                || !matches!(call.state, State::Broken(_) | State::Duplicate) && call.namesake.is_none() && has_id;
            if self.came_headless(position, cx.reply) {
                self.announced += 1;
            } else if is_sure && call.check_labels().is_ok() && Self::has_early_header(call, cx) {
                self.write_early_header(position, cx);
                self.announced += 1;
            } else {
                break;
            }
        }
        // Pieces have later sequence numbers than the headers.
        (first..self.announced).for_each(|position| self.write_live(position, false, cx));
    }

    pub(super) fn write_early_header(&mut self, position: usize, cx: &mut Context) {
        // OpenAI's SDK takes a call for finished once the next one starts.
        if cx.live && position > self.finished {
            self.write_live(position - 1, true, cx);
        }
        self.take_header_for_sent(position, cx);
        let is_before_stops = |number: &i64| !self.holds_a_stop(cx.reply) || Some(*number) < self.first_held_stop;
        let number = cx.sequence.take(self.entries[position].header_number.filter(is_before_stops));
        let entry = &mut self.entries[position];
        entry.live = cx.live.then(Box::default);
        write(entry, position, b"", Step::Header { early: true, arguments: b"" }, number, cx);
    }

    /// Passes on a live call's new pieces, and perhaps the one that closed its object.
    pub(super) fn write_live(&mut self, position: usize, with_end: bool, cx: &mut Context) {
        let holds_a_stop = self.holds_a_stop(cx.reply);
        let entry = &mut self.entries[position];
        let Some(mut live) = entry.live.take_if(|_| entry.sent == Sent::Header) else { return };
        let (offset, held_before) = (live.sent(), live.held_bytes());
        let arguments = &cx.reply.calls[position].arguments;
        let text = if with_end { live.take_end(arguments) } else { live.next(arguments) };
        if !text.is_empty() {
            let number = match with_end {
                _ if holds_a_stop => cx.sequence.take(None),
                true => cx.sequence.take_next(1),
                false => cx.sequence.take(cx.sequence.latest),
            };
            write_arguments(entry, position, text, offset, number, cx);
        }
        self.held_bytes += live.held_bytes() - held_before;
        entry.live = Some(live);
    }

    /// Writes an event that adds nothing, so that the client does not time out.
    pub fn keep_alive(&mut self, cx: &mut Context) {
        let before = cx.out.bytes.len();
        if !cx.screened && cx.style.splits_calls && cx.sequence.latest.is_some() {
            self.announce(Occasion::Passing, cx);
        }
        if cx.out.bytes.len() > before {
            return;
        }
        // Each call that is still to be sent needs the numbers just before its stop.
        let unsent = (self.entries.len() - self.finished) as i64;
        let has_stopped = self.stopped > self.finished;
        // A live client that resumes is taken to have had every piece up to its last number.
        let number = if has_stopped || cx.live { cx.sequence.take(None) } else { cx.sequence.take_next(2 * unsent) };
        let open = if cx.live { self.announced.max(self.finished + 1) - 1 } else { self.finished };
        match self.entries.get(open) {
            Some(entry) if entry.sent == Sent::Header => write(entry, open, b"", Step::Filler(b""), number, cx),
            _ => {
                let choice = cx.reply.calls.get(self.finished).map_or(0, |call| call.choice);
                cx.encoder
                    .keep_alive(choice, &mut Writer { out: cx.out, reply: cx.reply, number, screened: cx.screened });
            }
        }
    }

    /// Leaves the unsent calls for a resumed stream. Clients run a bare header with `{}`, but not one with a space.
    pub fn leave_unfinished(&mut self, cx: &mut Context) {
        self.screen_up_to(cx.reply.calls.len(), cx);
        for (position, entry) in self.entries.iter().enumerate().skip(self.finished) {
            if entry.sent == Sent::Header && entry.live.as_ref().is_none_or(|live| live.sent() == 0) {
                write(entry, position, b"", Step::Filler(b" "), cx.sequence.take(None), cx);
            }
        }
    }
}

fn write_arguments(entry: &Entry, position: usize, text: &[u8], offset: usize, number: Option<i64>, cx: &mut Context) {
    for step in argument_steps(text, entry.replayed_bytes.saturating_sub(offset)) {
        write(entry, position, b"", step, number, cx);
    }
}

fn write(entry: &Entry, position: usize, arguments: &[u8], step: Step, number: Option<i64>, cx: &mut Context) {
    let mut w = Writer { out: cx.out, reply: cx.reply, number, screened: cx.screened };
    write_step(entry, position, arguments, step, cx.encoder, &mut w);
}

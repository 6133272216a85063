//! Keeps each finish reason behind the calls of its choice, in agreement with them, and usage last.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::framing::{Frame, OwnedFrame};
use crate::json::write::{self, Edits};
use crate::maps::PerChoice;
use crate::model::Summary;
use crate::wires::{Encoder, Writer};

/// A frame that is ready to go out but for its finish reasons.
pub struct Prepared<'a> {
    pub frame: &'a Frame<'a>,
    /// The event name to frame it anew under, if it needs that.
    pub new_event: Option<&'a [u8]>,
    pub edits: Edits,
}

struct Held {
    frame: OwnedFrame,
    new_event: Option<Vec<u8>>,
    edits: Edits,
    reasons: Vec<(i64, Range<usize>)>,
    has_usage: bool,
}

#[derive(Default)]
pub struct Reasons {
    /// A frame with a finish reason, and those after it. None has any content.
    held: Vec<Held>,
    pub held_bytes: usize,
    /// The choices that must yet be sent a finish reason.
    owed: BTreeSet<i64>,
    has_whole_calls: PerChoice<bool>,
    /// The latest usage was dropped, or has frames after it. OpenAI's SDK keeps that of the last chunk.
    owes_usage: bool,
}

impl Reasons {
    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// A call has been sent or left out, so its choice needs a finish reason after it.
    pub fn follow_call(&mut self, choice: i64, is_whole: bool) {
        self.owed.insert(choice);
        *self.has_whole_calls.get_or_default(choice) |= is_whole;
        self.owes_usage = true;
    }

    /// A call has gone out in a frame of the provider's, whose own usage is then the latest.
    pub fn follow_passed_call(&mut self, choice: i64) {
        let owes_usage = self.owes_usage;
        self.follow_call(choice, true);
        self.owes_usage = owes_usage;
    }

    pub fn hold(&mut self, prepared: Prepared, summary: &Summary) {
        let Prepared { frame, new_event, edits } = prepared;
        let (frame, reasons) = (OwnedFrame::of(frame), summary.reasons.to_vec());
        self.held_bytes += frame.size() + edits.iter().map(|(_, json)| json.len()).sum::<usize>();
        self.held.push(Held {
            frame,
            new_event: new_event.map(Vec::from),
            edits,
            reasons,
            has_usage: summary.has_usage,
        });
    }

    /// Sends a frame whose finish reasons are the end of their choices.
    #[inline]
    pub fn send(&mut self, prepared: Prepared, summary: &Summary, encoder: &dyn Encoder, w: &mut Writer) -> bool {
        self.write(prepared, &summary.reasons, summary.has_usage, encoder, w)
    }

    /// Sends a frame's content now, and owes its finish reasons.
    pub fn send_without_reasons(
        &mut self,
        mut prepared: Prepared,
        summary: &Summary,
        encoder: &dyn Encoder,
        w: &mut Writer,
    ) {
        for (choice, place) in &summary.reasons {
            self.owed.insert(*choice);
            prepared.edits.push((place.clone(), b"null".into()));
        }
        self.write(prepared, &[], summary.has_usage, encoder, w);
    }

    /// Returns whether the frame went out as it came.
    #[inline]
    fn write(
        &mut self,
        prepared: Prepared,
        reasons: &[(i64, Range<usize>)],
        has_usage: bool,
        encoder: &dyn Encoder,
        w: &mut Writer,
    ) -> bool {
        let Prepared { frame, new_event, mut edits } = prepared;
        for (choice, place) in reasons {
            self.owed.remove(choice);
            let agreed = self.agreed_reason(*choice, encoder, w).filter(|_| w.reply.calls.opened_in(*choice) > 0);
            if let Some(agreed) =
                agreed.filter(|word| *word.as_bytes() != frame.payload[place.start + 1..place.end - 1])
            {
                edits.push((place.clone(), write::quoted(agreed)));
            }
        }
        self.owes_usage &= !has_usage;
        let is_unchanged = new_event.is_none() && edits.is_empty();
        w.out.pass(frame, new_event, edits);
        is_unchanged
    }

    /// A reason that admits a cut stands, whatever the provider says after it.
    fn agreed_reason<'a>(&self, choice: i64, encoder: &dyn Encoder, w: &Writer<'a>) -> Option<&'a str> {
        let cut = w.reply.choice(choice).filter(|_| w.reply.given_reason(choice).admits_a_cut());
        let agreed = encoder.agreed_reason(choice, self.has_whole_calls.get(choice).is_some_and(|&has| has), w.reply);
        agreed.or(cut.map(|cut| &cut.provider_reason[..]))
    }

    /// Sends the held frames as the end, or else drops those with a finish reason, which has proved early or untrue.
    pub fn release(&mut self, as_the_end: bool, encoder: &dyn Encoder, w: &mut Writer) {
        self.held_bytes = 0;
        for Held { frame, new_event, edits, reasons, has_usage } in std::mem::take(&mut self.held) {
            if as_the_end || reasons.is_empty() {
                let prepared = Prepared { frame: &frame.borrow(), new_event: new_event.as_deref(), edits };
                self.write(prepared, &reasons, has_usage, encoder, w);
            } else {
                self.owed.extend(reasons.iter().map(|(choice, _)| choice));
                self.owes_usage = true;
            }
        }
    }

    /// Writes the finish reasons and the usage that the client lacks at a good end.
    pub fn write_what_is_owed(&mut self, encoder: &mut dyn Encoder, w: &mut Writer) {
        if self.owed.is_empty() && self.owes_usage && !w.reply.usage.is_empty() {
            encoder.write_reason(w.reply.first_seen_choice(), None, false, w);
        }
        // Usage goes out just once, as it may be long and the choices many.
        let last = self.owed.last().copied();
        for choice in std::mem::take(&mut self.owed) {
            let given = w.reply.choice(choice).map_or("", |choice| &choice.provider_reason);
            let word = self.agreed_reason(choice, encoder, w).unwrap_or(given);
            encoder.write_reason(choice, Some(word), Some(choice) != last, w);
        }
    }
}

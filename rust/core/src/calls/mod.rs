//! The call buffers behind every decoder: opening, adding to, numbering and settling calls.

pub mod arguments;
mod call;
mod previews;
mod recovery;

pub use arguments::{Arguments, Piece, Source};
pub use call::{Broken, Call, Verdict};

use crate::Map;
use crate::event::{Correction, Event, Fault};
use crate::json::Value;
use crate::json::fingerprint::{Fingerprint, digest, fingerprint};
use crate::reply::{Reply, Touch};

/// A call of up to this many bytes is checked again each time that it is closed.
const LONGEST_RECHECKED: usize = 512;

/// How the calls of one choice are numbered and told apart.
#[derive(Default)]
pub struct Roster {
    pub opened: usize,
    pub withdrawn: usize,
    /// One more than the highest place whose index has been shown.
    shown: usize,
    /// The places of the duplicates that later calls have closed up on, in order.
    dropped: Vec<usize>,
    /// Open calls that may prove duplicates.
    suspects: usize,
    latest_by_id: Map<String, usize>,
    /// The whole calls that share an ID, by what they are.
    whole: Map<Fingerprint, usize>,
}

impl Roster {
    pub fn latest_with_id(&self, id: &str) -> Option<usize> {
        self.latest_by_id.get(id).copied()
    }
}

impl Reply {
    pub fn open_call(&mut self, choice: i64, wire_index: Option<i64>, custom: bool) -> Result<usize, Fault> {
        self.touch_call(choice);
        if self.calls.len() >= self.budget.limits.calls {
            return Err(self.budget.limits.count_fault("calls"));
        }
        let roster = &mut self.choice(choice).roster;
        let mut call = Call { choice, place: roster.opened, wire_index, ..Call::default() };
        roster.opened += 1;
        call.arguments.custom = custom;
        // Most replies hold one call, and a call is large.
        self.calls.reserve_exact(self.calls.len().max(1) * usize::from(self.calls.len() == self.calls.capacity()));
        self.calls.push(call);
        Ok(self.calls.len() - 1)
    }

    fn charge_call(&mut self, call: usize, gained: usize, lost: usize) -> Result<(), Fault> {
        self.budget.release(lost);
        self.budget.charge(gained).inspect_err(|_| self.calls[call].damage = Some(Broken::TooLarge))
    }

    /// Gives a call the ID that it lacks, and this name. Empty ones are passed over.
    pub fn label_call(&mut self, call: usize, id: &str, name: &str) -> Result<(), Fault> {
        if !self.calls[call].is_open() {
            return Ok(());
        }
        if !name.is_empty() && self.calls[call].name != name {
            let old = std::mem::replace(&mut self.calls[call].name, name.into());
            self.charge_call(call, name.len(), old.len())?;
        }
        if !id.is_empty() && self.calls[call].id.is_empty() {
            self.calls[call].id = id.into();
            let choice = self.calls[call].choice;
            if let Some(earlier) = self.choice(choice).roster.latest_by_id.insert(id.into(), call) {
                self.choice(choice).roster.suspects += 1;
                (self.calls[call].shares_id, self.calls[call].suspect) = (true, true);
                let first_shared = !std::mem::replace(&mut self.calls[earlier].shares_id, true);
                if first_shared && self.calls[earlier].verdict == Verdict::Whole {
                    self.find_original(earlier);
                }
            }
            self.charge_call(call, id.len(), 0)?;
        }
        self.preview(call);
        Ok(())
    }

    /// Keeps the members of `object` that are not `known`: at `level` 0 beside the ID, at 1 in a nested object.
    #[inline]
    pub fn keep_extra(&mut self, call: usize, level: usize, object: Value, known: &[&str]) -> Result<(), Fault> {
        if !self.calls[call].is_open() {
            return Ok(());
        }
        let (gained, lost) = self.calls[call].keep_extra(level, object, known);
        self.charge_call(call, gained, lost)
    }

    #[inline]
    fn change_arguments(&mut self, call: usize, change: impl FnOnce(&mut Arguments)) -> Result<(), Fault> {
        let target = &mut self.calls[call];
        if !target.is_open() {
            return Ok(());
        }
        let before = target.arguments.len();
        change(&mut target.arguments);
        let after = target.arguments.len();
        self.charge_call(call, after, before)?;
        self.preview(call);
        Ok(())
    }

    pub fn open_arguments(&mut self, call: usize, value: Value) -> Result<(), Fault> {
        self.change_arguments(call, |arguments| arguments.open_with(Piece::of(value)))
    }

    #[inline]
    pub fn add_piece(&mut self, call: usize, piece: Piece) -> Result<(), Fault> {
        if piece.is_empty() {
            return Ok(());
        }
        if self.calls[call].arguments.has_begun() {
            self.touch = Touch::LaterPiece;
        }
        self.change_arguments(call, |arguments| arguments.add(piece))
    }

    pub fn finalize_arguments(&mut self, call: usize, source: Source, value: Value) -> Result<(), Fault> {
        let (max_depth, mut corrects) = (self.budget.limits.depth, false);
        self.change_arguments(call, |arguments| corrects = arguments.finalize(source, Piece::of(value), max_depth))?;
        if corrects {
            self.notice(call, Correction::FinalDiffers);
        }
        Ok(())
    }

    /// Notes a correction, once for each call. The notice is given with the call, whose index is known by then.
    pub fn notice(&mut self, call: usize, correction: Correction) {
        let bit = 1 << correction as u16;
        if self.calls[call].noticed & bit == 0 && !self.calls[call].is_open() {
            let before_finish =
                self.events.list.len() - usize::from(matches!(self.events.list[..], [.., Event::Finish]));
            self.events.list.insert(before_finish, Event::Notice { call: Some(call), correction });
        }
        self.calls[call].noticed |= bit;
    }

    fn check_call(&self, call: usize) -> Result<(), Broken> {
        let call = &self.calls[call];
        match call.damage {
            Some(damage) => Err(damage),
            None if call.name.is_empty() => Err(Broken::NoName),
            None if call.name.contains('\u{FFFD}') || call.id.contains('\u{FFFD}') => Err(Broken::InvalidUtf8),
            None => Ok(()),
        }
    }

    /// Settles a call that the provider has closed, if it is whole as it stands. Otherwise it waits for the end.
    pub fn close_call(&mut self, call: usize) {
        let max_depth = self.budget.limits.depth;
        self.calls[call].closed = true;
        let closed = &self.calls[call];
        if !closed.is_open() || closed.needs_clean_end || closed.arguments.wait_for_the_end {
            return;
        }
        if self.calls[call].arguments.check(max_depth).and_then(|()| self.check_call(call)).is_ok() {
            self.calls[call].arguments.settle(max_depth);
            self.pass_verdict(call, Verdict::Whole);
        } else {
            let Call { id, name, arguments, .. } = &mut self.calls[call];
            arguments.wait_for_the_end = id.len() + name.len() + arguments.len() > LONGEST_RECHECKED;
        }
    }

    /// The provider takes a call back. An open one is broken at once; of one that has been given, a notice tells.
    pub fn withdraw_call(&mut self, call: usize) {
        if std::mem::replace(&mut self.calls[call].withdrawn, true) {
            return;
        }
        self.choice(self.calls[call].choice).roster.withdrawn += 1;
        if self.calls[call].is_open() {
            self.calls[call].damage = Some(Broken::Withdrawn);
            self.settle_call(call, false);
        } else if self.calls[call].verdict == Verdict::Whole {
            self.notice(call, Correction::Withdrawn);
        }
    }

    /// Settles a call to which nothing more can come.
    pub(crate) fn settle_call(&mut self, position: usize, clean: bool) {
        let max_depth = self.budget.limits.depth;
        let labels = self.check_call(position);
        let call = &mut self.calls[position];
        let (plain, blank) = (call.arguments.check(max_depth), call.arguments.is_blank());
        call.arguments.settle(max_depth);
        let reading = labels.and_then(|()| match plain {
            Ok(()) if !clean && (call.needs_clean_end || call.arguments.custom && !call.closed) => Err(Broken::CutOff),
            Ok(()) => Ok(None),
            Err(problem) if clean => call.arguments.recover(problem, max_depth),
            Err(problem) => Err(problem),
        });
        let only_a_header = blank && call.needs_arguments;
        let verdict = match reading {
            Ok(_) if only_a_header && !self.is_repeat(position) => Verdict::Broken(Broken::Ambiguous),
            Ok(correction) => {
                correction.into_iter().for_each(|correction| self.notice(position, correction));
                Verdict::Whole
            }
            Err(problem) => Verdict::Broken(problem),
        };
        self.pass_verdict(position, verdict);
    }

    fn identity(&self, call: usize) -> Fingerprint {
        let call = &self.calls[call];
        let max_depth = if call.arguments.custom { 0 } else { self.budget.limits.depth };
        digest([call.id.as_bytes(), call.name.as_bytes(), &fingerprint(call.arguments.settled(), max_depth)])
    }

    fn is_repeat(&mut self, call: usize) -> bool {
        let identity = self.identity(call);
        self.choice(self.calls[call].choice).roster.whole.contains_key(&identity)
    }

    /// The first whole call with this one's ID, name and arguments, which may be itself.
    fn find_original(&mut self, call: usize) -> usize {
        let identity = self.identity(call);
        *self.choice(self.calls[call].choice).roster.whole.entry(identity).or_insert(call)
    }

    fn pass_verdict(&mut self, position: usize, verdict: Verdict) {
        let Call { choice, place, suspect, shares_id, .. } = self.calls[position];
        self.choice(choice).roster.suspects -= usize::from(suspect);
        let original = if verdict == Verdict::Whole && shares_id { self.find_original(position) } else { position };
        if original != position {
            self.calls[position].verdict = Verdict::Duplicate;
            let roster = &mut self.choice(choice).roster;
            if roster.shown <= place {
                roster.dropped.insert(roster.dropped.partition_point(|&dropped| dropped < place), place);
            }
            return self.notice(original, Correction::DuplicateCall);
        }
        self.number_call(position);
        let call = &mut self.calls[position];
        call.verdict = verdict;
        if verdict != Verdict::Whole {
            call.arguments.replace_surrogates();
        }
        if call.id.is_empty() {
            (call.id, call.made_up_id) = (call.make_up_id(&self.response_id), true);
        }
        self.preview_settled(position);
        let noticed = Correction::GATHERED
            .into_iter()
            .filter(|&correction| self.calls[position].noticed & 1 << correction as u16 != 0);
        self.events.list.extend(noticed.map(|correction| Event::Notice { call: Some(position), correction }));
        self.events.list.push(Event::Settled { call: position });
    }

    fn number_call(&mut self, call: usize) {
        let Call { choice, place, .. } = self.calls[call];
        let roster = &mut self.choice(choice).roster;
        roster.shown = roster.shown.max(place + 1);
        self.calls[call].index = place - roster.dropped.partition_point(|&dropped| dropped < place);
    }
}

//! `Calls`, which alone changes a call. Calls settle in any order, and are numbered and given in the order in which
//! they opened.

use super::arguments::Arguments;
use super::call::{Call, State, trim_name};
use super::previews;
use crate::fault::Fault;
use crate::json::fingerprint::Fingerprint;
use crate::limits::Budget;
use crate::maps::{PerChoice, SmallMap};
use crate::model::{Broken, CallKind, CallOp, Correction, Event, Events, Piece};

/// What `Calls` needs of the reply around it.
pub struct Context<'a> {
    pub budget: &'a mut Budget,
    pub events: &'a mut Events,
    pub response_id: &'a str,
    pub previews: bool,
}

/// What is counted and indexed for each choice.
#[derive(Default)]
struct ChoiceCalls {
    opened: usize,
    /// The calls that are neither withdrawn nor duplicates.
    standing: usize,
    latest: Option<usize>,
    /// The duplicates that have given up their index to the calls after them.
    skipped: usize,
    /// One more than the highest place whose index has been shown.
    shown: usize,
    /// The calls that share an ID and are not yet numbered, and so may prove duplicates.
    suspects: usize,
    latest_by_id: SmallMap<Box<str>, usize>,
    /// The whole calls that share an ID, by `Call::identity`.
    originals: Option<Box<crate::Map<Fingerprint, usize>>>,
}

#[derive(Default)]
pub struct Calls {
    list: Vec<Call>,
    choices: PerChoice<ChoiceCalls>,
    /// The calls before this position have settled, and have their index and ID.
    numbered: usize,
    /// The calls before this position have had their events.
    given: usize,
    /// The provider may yet withdraw calls, so none is given.
    provisional: bool,
}

impl std::ops::Deref for Calls {
    type Target = [Call];

    fn deref(&self) -> &[Call] {
        &self.list
    }
}

impl Calls {
    pub fn numbered(&self) -> usize {
        self.numbered
    }

    pub fn given(&self) -> usize {
        self.given
    }

    pub fn opened_in(&self, choice: i64) -> usize {
        self.choices.get(choice).map_or(0, |calls| calls.opened)
    }

    pub fn standing_in(&self, choice: i64) -> usize {
        self.choices.get(choice).map_or(0, |calls| calls.standing)
    }

    pub fn latest_in(&self, choice: i64) -> Option<usize> {
        self.choices.get(choice)?.latest
    }

    pub fn latest_with_id(&self, choice: i64, id: &str) -> Option<usize> {
        self.choices.get(choice)?.latest_by_id.get(id).copied()
    }

    pub fn open(&mut self, choice: i64, kind: CallKind, budget: &Budget) -> Result<(), Fault> {
        if self.list.len() >= budget.limits.calls {
            return Err(budget.limits.count_fault("calls"));
        }
        if let Some(before) = self.latest_in(choice) {
            self.end_if_explicitly_empty(choice);
            self.change_state(before, State::Closed, State::Ended);
        }
        let calls = self.choices.get_or_default(choice);
        let mut call = Call { choice, kind, place: calls.opened, ..Call::default() };
        call.arguments.custom = kind == CallKind::Custom;
        calls.opened += 1;
        calls.standing += 1;
        calls.latest = Some(self.list.len());
        if self.list.is_empty() {
            // Most replies hold one call, and a call is large.
            self.list.reserve_exact(1);
        }
        self.list.push(call);
        Ok(())
    }

    /// Takes a `{}` in the deltas of a choice's latest call for its arguments, and no longer for a placeholder.
    pub fn end_if_explicitly_empty(&mut self, choice: i64) {
        if let Some(call) = self.latest_in(choice).filter(|&call| self.list[call].arguments.are_explicitly_empty()) {
            self.change_state(call, State::Open, State::Ended);
        }
    }

    #[inline]
    fn change_state(&mut self, call: usize, from: State, to: State) {
        if self.list[call].state == from {
            self.list[call].state = to;
        }
    }

    #[inline(always)]
    pub fn add_piece(&mut self, call: usize, piece: Piece, cx: &mut Context) -> Result<(), Fault> {
        if piece.is_empty() || self.list[call].is_settled() {
            return Ok(());
        }
        self.change_state(call, State::Ended, State::Open);
        self.change_arguments(call, cx, |arguments| arguments.add(piece))
    }

    pub fn apply(&mut self, position: usize, op: CallOp, cx: &mut Context) -> Result<(), Fault> {
        let max_depth = cx.budget.limits.depth;
        let call = &mut self.list[position];
        match op {
            CallOp::Notice(correction) => self.notice(position, correction, cx.events),
            CallOp::Withdraw => self.withdraw(position, max_depth)?,
            _ if call.is_settled() => return Ok(()),
            CallOp::Label { id, name } => return self.label(position, id, name, cx),
            CallOp::ExtendName(more) => {
                call.name.push_str(more);
                return self.charge(position, more.len(), 0, cx.budget);
            }
            CallOp::Index(index) => call.provider_index = Some(index),
            CallOp::Fields { level, object, known } => {
                let (gained, lost) = call.keep_fields(level, object, known);
                return self.charge(position, gained, lost, cx.budget);
            }
            CallOp::Opening(piece) => return self.open_with(position, piece, cx),
            CallOp::FinalValue(source, piece) => {
                let mut corrects = false;
                self.change_arguments(position, cx, |all| corrects = all.finalize(source, piece, max_depth))?;
                if corrects {
                    self.notice(position, Correction::FinalDiffers, cx.events);
                }
            }
            CallOp::Spoil => call.arguments.spoil(),
            CallOp::RequireArguments => call.arguments.required = true,
            CallOp::Provisional => self.provisional = true,
            CallOp::Damage(damage) => call.state = State::Damaged(damage),
            CallOp::Continue => match call.state {
                State::Damaged(_) => {}
                State::ClosedInDoubt => call.state = State::Damaged(Broken::CutOff),
                _ => call.state = State::Continuing,
            },
            CallOp::Close | CallOp::CloseAndWait | CallOp::CloseInDoubt => {
                if matches!(call.state, State::Open | State::Continuing) {
                    call.state = if matches!(op, CallOp::CloseInDoubt) { State::ClosedInDoubt } else { State::Closed };
                }
                if matches!(op, CallOp::Close) {
                    call.settle_if_whole(max_depth);
                }
            }
            CallOp::Followed => self.change_state(position, State::Closed, State::Ended),
            CallOp::End => {
                if matches!(call.state, State::Closed | State::Ended) {
                    call.settle(true, max_depth);
                }
            }
        }
        self.give(cx);
        Ok(())
    }

    fn charge(&mut self, call: usize, gained: usize, lost: usize, budget: &mut Budget) -> Result<(), Fault> {
        budget.release(lost);
        budget.charge(gained).inspect_err(|_| self.list[call].state = State::Damaged(Broken::TooLarge))
    }

    #[inline(always)]
    fn change_arguments(
        &mut self,
        call: usize,
        cx: &mut Context,
        change: impl FnOnce(&mut Arguments),
    ) -> Result<(), Fault> {
        let arguments = &mut self.list[call].arguments;
        let before = arguments.len();
        change(arguments);
        let after = arguments.len();
        self.charge(call, after, before, cx.budget)?;
        if cx.previews {
            self.preview(call, cx.events);
        }
        Ok(())
    }

    fn open_with(&mut self, position: usize, piece: Piece, cx: &mut Context) -> Result<(), Fault> {
        let call = &mut self.list[position];
        let (held, streamed) = (call.arguments.len(), call.arguments.streamed().len());
        call.arguments.open_with(piece);
        // A header that comes after its deltas puts its value before them, too late for previews to show it.
        if let Some(shown) = call.previewed.as_mut().filter(|shown| **shown > 0) {
            *shown += call.arguments.streamed().len() - streamed;
        }
        let gained = call.arguments.len() - held;
        self.charge(position, gained, 0, cx.budget)?;
        if cx.previews {
            self.preview(position, cx.events);
        }
        Ok(())
    }

    fn label(&mut self, position: usize, id: &str, name: &str, cx: &mut Context) -> Result<(), Fault> {
        let known = &self.list[position].name;
        // A name of which trimming leaves nothing must not take the place of a real one.
        if !name.is_empty() && known != name && (known.is_empty() || !trim_name(name).is_empty()) {
            let old = std::mem::replace(&mut self.list[position].name, name.into());
            self.charge(position, name.len(), old.len(), cx.budget)?;
        }
        let call = &mut self.list[position];
        if !id.is_empty() && call.id.is_empty() {
            let calls = self.choices.get_or_default(call.choice);
            call.id = id.into();
            call.namesake = calls.latest_by_id.insert(id.into(), position);
            calls.suspects += usize::from(call.namesake.is_some());
            self.charge(position, id.len(), 0, cx.budget)?;
        }
        if cx.previews {
            self.preview(position, cx.events);
        }
        Ok(())
    }

    fn preview(&mut self, position: usize, events: &mut Events) {
        let call = &self.list[position];
        if call.previewed.is_none() {
            // While a call may yet prove a duplicate, the indexes after it are not known.
            if call.name.is_empty() || self.choices.get_or_default(call.choice).suspects > 0 {
                return;
            }
            self.set_index(position);
        }
        previews::show_progress(&mut self.list[position], position, events);
    }

    /// Notes a correction, once for each call. The notice is given with the call, whose index is known by then.
    pub fn notice(&mut self, position: usize, correction: Correction, events: &mut Events) {
        let corrections = &mut self.list[position].corrections;
        if !corrections.contains(&correction) {
            corrections.push(correction);
            if position < self.given {
                events.add_notice(Some(position), correction);
            }
        }
    }

    fn withdraw(&mut self, position: usize, max_depth: usize) -> Result<(), Fault> {
        let call = &mut self.list[position];
        match call.state {
            State::Duplicate | State::Broken(Broken::Withdrawn) => return Ok(()),
            State::Whole if position < self.given => {
                return Err(Fault::protocol("a call was withdrawn after a stop reason had released it"));
            }
            _ if position < self.given => return Ok(()),
            _ if !call.is_settled() => call.settle(false, max_depth),
            _ => {}
        }
        call.state = State::Broken(Broken::Withdrawn);
        self.choices.get_or_default(call.choice).standing -= 1;
        Ok(())
    }

    /// A finish reason has come, so no call is withdrawn any more.
    pub fn confirm(&mut self, cx: &mut Context) {
        self.provisional = false;
        self.give(cx);
    }

    /// Settles all that is left, as the reply has ended. `is_clean` says whether it did so without cutting a call.
    pub fn settle_all(&mut self, is_clean: impl Fn(&Call) -> bool, cx: &mut Context) {
        for call in self.list[self.numbered..].iter_mut().filter(|call| !call.is_settled()) {
            call.settle(is_clean(call), cx.budget.limits.depth);
        }
        self.confirm(cx);
    }

    /// Numbers the settled calls that wait for no other, and gives their events.
    #[inline]
    fn give(&mut self, cx: &mut Context) {
        while self.list.get(self.numbered).is_some_and(Call::is_settled) {
            self.number(self.numbered, cx);
            self.numbered += 1;
        }
        while self.given < self.numbered && !self.provisional {
            let (position, call) = (self.given, &mut self.list[self.given]);
            self.given += 1;
            if call.state != State::Duplicate {
                if cx.previews {
                    previews::show_settled(call, position, cx.events);
                }
                call.corrections.sort_unstable();
                call.corrections.iter().for_each(|&correction| cx.events.add_notice(Some(position), correction));
                cx.events.list.push(Event::Settled { call: position });
            }
        }
    }

    fn number(&mut self, position: usize, cx: &mut Context) {
        let original = self.find_original(position, cx.budget.limits.depth);
        let call = &mut self.list[position];
        let calls = self.choices.get_or_default(call.choice);
        calls.suspects -= usize::from(call.namesake.is_some());
        if let Some(original) = original {
            call.state = State::Duplicate;
            calls.standing -= 1;
            // An index that a preview has shown for a later call can't change, so that leaves a gap.
            calls.skipped += usize::from(calls.shown <= call.place);
            return self.notice(original, Correction::DuplicateCall, cx.events);
        }
        if call.state == State::Whole && call.arguments.required {
            call.state = State::Broken(Broken::Ambiguous);
        }
        if call.tool_name() != call.name {
            call.corrections.push(Correction::NameTrimmed);
        }
        self.set_index(position);
        let call = &mut self.list[position];
        if call.id.is_empty() {
            call.id = call.make_up_id(cx.response_id);
            call.id_is_made_up = true;
        }
    }

    /// The earlier whole call with this one's ID, name and arguments. Only calls that share an ID are hashed.
    fn find_original(&mut self, position: usize, max_depth: usize) -> Option<usize> {
        let call = &self.list[position];
        let calls = self.choices.get_or_default(call.choice);
        let shares_id = call.namesake.is_some() || calls.latest_by_id.get(&*call.id).is_some_and(|&at| at != position);
        if !shares_id {
            return None;
        }
        let originals = calls.originals.get_or_insert_default();
        // The first call with an ID may have been numbered before any other had it.
        if let Some(first) = call.namesake.filter(|&at| at < position && self.list[at].namesake.is_none())
            && matches!(self.list[first].state, State::Whole | State::Broken(Broken::Refused))
        {
            originals.entry(self.list[first].identity(max_depth)).or_insert(first);
        }
        if call.state != State::Whole {
            return None;
        }
        let original = originals.entry(call.identity(max_depth)).or_insert(position);
        if self.list[*original].state == State::Broken(Broken::Withdrawn) {
            *original = position;
        }
        Some(*original).filter(|&original| original != position)
    }

    fn set_index(&mut self, position: usize) {
        let call = &mut self.list[position];
        if call.previewed.is_none() {
            let calls = self.choices.get_or_default(call.choice);
            calls.shown = calls.shown.max(call.place + 1);
            call.index = call.place - calls.skipped;
        }
    }

    /// A relay sends the call under another ID.
    pub fn rename(&mut self, position: usize, id: String) {
        self.list[position].new_id = Some(id.into());
    }

    /// A relay's hook has refused the call.
    pub fn refuse(&mut self, position: usize) {
        self.list[position].state = State::Broken(Broken::Refused);
    }
}

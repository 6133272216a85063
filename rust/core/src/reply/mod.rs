//! Everything that is known of one reply. It is changed by operations, and knows no wire.

mod text;

pub use text::TextTrail;

use crate::calls::{Call, Calls, Context, State};
use crate::fault::Fault;
use crate::limits::{Budget, Limits};
use crate::maps::{PerChoice, SmallMap};
use crate::model::{
    BlockId, Broken, Certainty, Correction, Event, Events, Item, Op, Piece, PlainText, Reason, Resumption, Slot, Stage,
    Target, TextKind, TurnOp,
};
use crate::turn::Turn;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub text: bool,
    pub previews: bool,
    pub turn: bool,
}

#[derive(Default)]
pub struct Choice {
    pub seen: bool,
    certainty: Certainty,
    /// The reason that the provider gave, and its own word for it.
    pub given_reason: Option<Reason>,
    pub provider_reason: String,
    /// One for each `TextKind`.
    pub texts: [TextTrail; 3],
}

pub enum Ending {
    /// The wire's own last event.
    Terminal,
    EndOfInput,
    Fault(Fault),
}

pub struct Reply {
    pub options: Options,
    pub budget: Budget,
    pub events: Events,
    pub calls: Calls,
    pub turn: Option<Box<Turn>>,
    choices: PerChoice<Choice>,
    /// The input so far of each tool that the provider runs.
    inputs: SmallMap<BlockId, Vec<u8>>,
    pub response_id: String,
    pub model: String,
    /// The provider's usage object.
    pub usage: Vec<u8>,
    pub resumption: Resumption,
    pub paused: bool,
    /// The client must answer a built-in tool.
    pub needs_result: bool,
    pub finished: bool,
    pub fault: Option<Fault>,
}

impl Reply {
    pub fn new(options: Options, limits: Limits) -> Self {
        Self {
            options,
            budget: Budget::new(limits),
            events: Events::default(),
            calls: Calls::default(),
            turn: options.turn.then(Box::default),
            choices: PerChoice::default(),
            inputs: SmallMap::default(),
            response_id: String::new(),
            model: String::new(),
            usage: Vec::new(),
            resumption: Resumption::Impossible,
            paused: false,
            needs_result: false,
            finished: false,
            fault: None,
        }
    }

    /// Decoders name the operation at each call, so inlining leaves only its arm.
    #[inline(always)]
    pub fn apply(&mut self, op: Op) -> Result<(), Fault> {
        match op {
            Op::Start { id, model } => {
                for (known, given) in [(&mut self.response_id, id), (&mut self.model, model)] {
                    if known.is_empty() && given.is_string() {
                        *known = given.text().into_owned();
                    }
                }
            }
            Op::Model(model) => self.model = model.text().into_owned(),
            Op::Resumption(resumption) => self.resumption = resumption,
            Op::Choice(choice) => return self.see_choice(choice),
            Op::Block(block) if block.stops => {
                self.budget.release(self.inputs.remove(&block.id).map_or(0, |input| input.len()));
            }
            Op::CallFrame(Some((call, stage))) if !matches!(stage, Stage::Stop | Stage::Incomplete) => {
                // More of a call has come, so a finish reason before it was not the end.
                self.choices.get_or_default(self.calls[call].choice).certainty = Certainty::Missing;
            }
            Op::Number(_) | Op::Block(_) | Op::CallFrame(_) | Op::LacksKeys => {}
            Op::OpenCall { choice, kind } => {
                self.calls.open(choice, kind, &self.budget)?;
                if choice == 0 {
                    return self.change_turn(TurnOp::PlaceCall(self.calls.len() - 1));
                }
            }
            Op::Call(call, op) => return self.with_calls(|calls, cx| calls.apply(call, op, cx)),
            Op::Delta(target, piece) => return self.add_delta(target, piece),
            Op::Item { kind, json, needs_result } => {
                self.needs_result |= needs_result;
                let item = Item { kind: kind.into(), json: json.into(), needs_result };
                self.events.list.push(Event::Item(Box::new(item)));
            }
            Op::Notice(correction) => self.events.add_notice(None, correction),
            Op::Usage(usage) => usage.clone_into(&mut self.usage),
            Op::MoreUsage(more) => {
                let seam = if self.usage.pop().is_some() { b',' } else { b'{' };
                self.usage.push(seam);
                self.usage.extend_from_slice(&more[1..]);
            }
            Op::Reason { choice, reason, word, certainty, .. } => self.set_reason(choice, reason, word, certainty),
            Op::Pause => self.paused = true,
            Op::Turn(op) => return self.change_turn(op),
            Op::Hold(bytes) => return self.budget.charge(bytes),
            Op::Release(bytes) => self.budget.release(bytes),
        }
        Ok(())
    }

    #[inline(always)]
    fn with_calls<T>(&mut self, change: impl FnOnce(&mut Calls, &mut Context) -> T) -> T {
        let Self { calls, budget, events, response_id, options, .. } = self;
        change(calls, &mut Context { budget, events, response_id, previews: options.previews })
    }

    #[inline]
    fn change_turn(&mut self, op: TurnOp) -> Result<(), Fault> {
        self.turn.as_mut().map_or(Ok(()), |turn| turn.apply(op, &mut self.budget))
    }

    #[inline]
    fn see_choice(&mut self, choice: i64) -> Result<(), Fault> {
        if self.choices.get(choice).is_none() && self.choices.count_others() >= self.budget.limits.calls {
            return Err(self.budget.limits.count_fault("choices"));
        }
        self.choices.get_or_default(choice).seen = true;
        Ok(())
    }

    #[inline(always)]
    fn add_delta(&mut self, target: Target, piece: Piece) -> Result<(), Fault> {
        match target {
            Target::Text { kind, choice, slot } => self.add_text(kind, choice, slot, piece),
            Target::Call(call) => self.with_calls(|calls, cx| calls.add_piece(call, piece, cx)),
            Target::Input(block) => {
                let input = self.inputs.get_or_default(block);
                let before = input.len();
                piece.decode_into(input);
                self.budget.charge(input.len() - before)
            }
            Target::Nowhere => Ok(()),
        }
    }

    /// Takes a piece of text that is not for the turn. If it needs no decoding it is returned, in place of an event.
    #[inline(always)]
    pub fn follow_text<'a>(&mut self, kind: TextKind, choice: i64, piece: Piece<'a>) -> Option<PlainText<'a>> {
        if self.choices.get_or_default(choice).texts[kind as usize].add_if_plain(piece) {
            return self.options.text.then_some(PlainText { kind, choice, text: piece.spelling });
        }
        // Only the turn can pass a limit.
        _ = self.add_text(kind, choice, None, piece);
        None
    }

    #[inline]
    fn add_text(&mut self, kind: TextKind, choice: i64, slot: Option<Slot>, piece: Piece) -> Result<(), Fault> {
        if let Some((block, key)) = slot.filter(|_| self.turn.is_some()) {
            let edit = &mut |draft: &mut crate::json::Draft| draft.member(key).append(piece.spelling);
            self.change_turn(TurnOp::Edit { block, bytes: piece.spelling.len(), edit })?;
        }
        if !piece.is_empty() {
            let start = self.events.text.len();
            let trail = &mut self.choices.get_or_default(choice).texts[kind as usize];
            trail.add(piece, self.options.text, &mut self.events.text);
            self.give_text(kind, choice, start);
        }
        Ok(())
    }

    #[inline]
    fn give_text(&mut self, kind: TextKind, choice: i64, start: usize) {
        if start < self.events.text.len() {
            self.events.list.push(Event::Text { kind, choice, text: start..self.events.text.len() });
        }
    }

    /// Takes a finish reason. One that admits a cut is never taken back.
    fn set_reason(&mut self, index: i64, reason: Reason, word: &str, certainty: Certainty) {
        let choice = self.choices.get_or_default(index);
        (choice.seen, choice.certainty) = (true, certainty);
        if !choice.given_reason.is_some_and(Reason::admits_a_cut) {
            choice.given_reason = Some(reason);
            word.clone_into(&mut choice.provider_reason);
        }
        if reason == Reason::ToolCalls {
            self.calls.end_if_explicitly_empty(index);
        }
        self.with_calls(Calls::confirm);
    }

    pub fn first_choice(&self) -> &Choice {
        &self.choices.first
    }

    pub fn choice(&self, index: i64) -> Option<&Choice> {
        self.choices.get(index)
    }

    pub fn has_one_choice(&self) -> bool {
        self.choices.count_others() == 0
    }

    pub fn first_seen_choice(&self) -> i64 {
        self.choices.iter().find(|(_, choice)| choice.seen).map_or(0, |(index, _)| index)
    }

    /// The reason that the provider gave for a choice, or `stop`.
    pub fn given_reason(&self, choice: i64) -> Reason {
        self.choice(choice).and_then(|choice| choice.given_reason).unwrap_or(Reason::Stop)
    }

    /// The reason for the reply as a whole.
    pub fn reason(&self) -> Reason {
        match self.given_reason(0) {
            _ if self.fault.is_some() => Reason::Error,
            Reason::Stop if self.needs_result || self.calls.standing_in(0) > 0 => Reason::ToolCalls,
            reason => reason,
        }
    }

    pub fn input(&self, block: BlockId) -> &[u8] {
        self.inputs.get(&block).map_or(&[], |input| input)
    }

    fn fault_at(&self, ending: Ending) -> Option<Fault> {
        let seen = || self.choices.iter().filter(|(_, choice)| choice.seen);
        let lacks_reason = || seen().next().is_none() || seen().any(|(_, it)| it.certainty == Certainty::Missing);
        let lacks_calls = |(index, choice): (i64, &Choice)| {
            choice.given_reason == Some(Reason::ToolCalls) && self.calls.opened_in(index) == 0
        };
        match ending {
            Ending::Fault(fault) => Some(fault),
            Ending::EndOfInput if lacks_reason() => {
                Some(Fault::truncated("the stream ended with neither a finish reason nor a terminal event"))
            }
            _ if self.calls.iter().any(|call| !call.is_settled() && call.arguments.is_spoiled()) => {
                Some(Fault::protocol("a piece of arguments fitted several calls, and no final value settled them"))
            }
            _ if self.resumption != Resumption::Resumed && seen().any(lacks_calls) => {
                Some(Fault::truncated("the reply asks for tool calls and has none"))
            }
            _ => None,
        }
    }

    /// Settles the open calls and gives `Finish`, unless that has been done.
    pub fn finish(&mut self, ending: Ending) {
        if std::mem::replace(&mut self.finished, true) {
            return;
        }
        let terminal = matches!(ending, Ending::Terminal);
        self.fault = self.fault_at(ending);
        self.give_half_characters();
        self.settle_calls(terminal);
        if self.fault.is_none() && self.calls.iter().any(|call| call.state == State::Broken(Broken::TooDeep)) {
            self.fault = Some(self.budget.limits.depth_fault());
        }
        let has_marker = |(_, choice): (i64, &Choice)| choice.texts[TextKind::Text as usize].has_call_marker;
        if self.calls.is_empty() && self.choices.iter().any(has_marker) {
            self.events.add_notice(None, Correction::CallInText);
        }
        self.events.list.push(Event::Finish);
    }

    fn settle_calls(&mut self, terminal: bool) {
        let Self { calls, choices, budget, events, response_id, options, fault, paused, .. } = self;
        let all_are_whole = fault.as_ref().is_some_and(Fault::says_sent_calls_are_whole);
        let ends_well = |choice: &Choice| {
            choice.given_reason.is_none_or(Reason::is_success) && (terminal || choice.certainty == Certainty::Final)
        };
        let is_clean = |call: &Call| {
            let closed_before_a_pause = *paused && call.state == State::Closed;
            all_are_whole || closed_before_a_pause || fault.is_none() && choices.get(call.choice).is_some_and(ends_well)
        };
        calls.settle_all(is_clean, &mut Context { budget, events, response_id, previews: options.previews });
    }

    /// Gives U+FFFD for each text that ends in half a surrogate pair.
    fn give_half_characters(&mut self) {
        let mut unfinished = Vec::new();
        for (index, choice) in self.choices.iter().filter(|_| self.options.text) {
            for kind in [TextKind::Text, TextKind::Reasoning, TextKind::Refusal] {
                if choice.texts[kind as usize].ends_in_half_a_character() {
                    unfinished.push((kind, index));
                }
            }
        }
        for (kind, choice) in unfinished {
            let start = self.events.text.len();
            self.events.text.extend_from_slice("\u{FFFD}".as_bytes());
            self.give_text(kind, choice, start);
        }
    }
}

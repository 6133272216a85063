//! Everything that is known of one reply. Decoders say what their frames mean by calling this.

use crate::OrderedMap;
use crate::calls::{Broken, Call, Piece, Roster, Verdict};
use crate::event::{Correction, Event, Events, Fault, Item, Reason, TextKind};
use crate::json::{Kind, Value, string};
use crate::limits::{Budget, Limits};
use crate::turn::{Part, TextSlot};
use crate::wires::Wire;

#[derive(Clone, Copy)]
pub struct Options {
    pub text: bool,
    pub previews: bool,
    pub turn: bool,
}

/// What the frame being read has to do with calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    Nothing,
    Call,
    /// It adds to arguments that have begun.
    LaterPiece,
}

/// How far a finish reason can be trusted before the terminal event.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Label {
    /// None has come, or more of a call has come since.
    #[default]
    Missing,
    /// It came with a piece of a call, from a server that may put one on every chunk.
    Provisional,
    Final,
}

#[derive(Default)]
pub struct Choice {
    pub roster: Roster,
    seen: bool,
    label: Label,
    reason: Option<Reason>,
    pub provider_reason: String,
    /// For each kind of text, the first half of a surrogate pair that it ends with.
    open_surrogates: [Option<[u8; 3]>; 3],
}

impl Choice {
    pub fn reason(&self) -> Reason {
        match self.reason.unwrap_or(Reason::Stop) {
            Reason::Stop if self.roster.opened > self.roster.withdrawn => Reason::ToolCalls,
            reason => reason,
        }
    }
}

pub enum Ending {
    /// The wire's own last event.
    Terminal,
    EndOfInput,
    Fault(Fault),
}

pub struct Reply {
    pub wire: Wire,
    pub options: Options,
    pub budget: Budget,
    pub events: Events,
    pub calls: Vec<Call>,
    pub first_choice: Choice,
    other_choices: OrderedMap<i64, Choice>,
    pub response_id: String,
    pub model: String,
    /// The provider's usage object.
    pub usage: Vec<u8>,
    needs_result: bool,
    pub(crate) turn: Vec<Part>,
    pub(crate) touch: Touch,
    pub finished: bool,
    pub fault: Option<Fault>,
}

const TEXT_KINDS: [TextKind; 3] = [TextKind::Text, TextKind::Reasoning, TextKind::Refusal];

impl Reply {
    pub fn new(wire: Wire, options: Options, limits: Limits) -> Self {
        Self {
            wire,
            options,
            budget: Budget::new(limits),
            events: Events::default(),
            calls: Vec::new(),
            first_choice: Choice::default(),
            other_choices: OrderedMap::default(),
            response_id: String::new(),
            model: String::new(),
            usage: Vec::new(),
            needs_result: false,
            turn: Vec::new(),
            touch: Touch::Nothing,
            finished: false,
            fault: None,
        }
    }

    /// Counts a choice in. Any but choice 0 must come through here before it is used.
    #[inline]
    pub fn see_choice(&mut self, index: i64) -> Result<(), Fault> {
        let limits = &self.budget.limits;
        if index != 0 && self.other_choices.len() >= limits.calls && !self.other_choices.contains_key(&index) {
            return Err(limits.count_fault("choices"));
        }
        self.choice(index).seen = true;
        Ok(())
    }

    #[inline]
    pub fn choice(&mut self, index: i64) -> &mut Choice {
        if index == 0 { &mut self.first_choice } else { self.other_choices.entry(index).or_default() }
    }

    fn choices(&self) -> impl Iterator<Item = (i64, &Choice)> {
        std::iter::once((0, &self.first_choice))
            .chain(self.other_choices.iter().map(|(&index, choice)| (index, choice)))
    }

    pub fn first_seen_choice(&self) -> i64 {
        self.choices().find(|(_, choice)| choice.seen).map_or(0, |(index, _)| index)
    }

    /// Keeps the first ID and the first model that are given.
    #[inline]
    pub fn identify(&mut self, id: Value, model: Value) {
        for (known, given) in [(&mut self.response_id, id), (&mut self.model, model)] {
            if known.is_empty() {
                *known = given.text().into_owned();
            }
        }
    }

    /// Takes a usage object, and returns whether it held any figure.
    pub fn set_usage(&mut self, usage: Value) -> bool {
        let counted = has_figures(usage);
        if counted {
            usage.raw().clone_into(&mut self.usage);
        }
        counted
    }

    /// The frame is about a call, though it adds nothing to it.
    pub fn touch(&mut self) {
        if self.touch == Touch::Nothing {
            self.touch = Touch::Call;
        }
    }

    /// The frame holds part of a call, so a finish reason before it was not the end.
    pub fn touch_call(&mut self, choice: i64) {
        self.touch();
        self.choice(choice).label = Label::Missing;
    }

    #[inline]
    pub fn add_text(&mut self, kind: TextKind, choice: i64, piece: Piece, slot: Option<TextSlot>) -> Result<(), Fault> {
        if let Some((part, key)) = slot {
            self.grow_part(part, 0)?.member(key).append(piece.spelling);
            self.budget.charge(piece.spelling.len())?;
        }
        if !self.options.text || piece.is_empty() {
            return Ok(());
        }
        let half = self.choice(choice).open_surrogates[kind as usize].take();
        let text = &mut self.events.text;
        let start = text.len();
        if let Some(half) = half {
            text.extend(half);
        }
        if !piece.escaped && half.is_none() {
            text.extend_from_slice(piece.spelling);
        } else {
            piece.decode_into(text);
            let half = string::open_surrogate(&text[start..]).copied();
            text.truncate(text.len() - half.map_or(0, |half| half.len()));
            string::replace_surrogates(&mut text[start..]);
            self.choice(choice).open_surrogates[kind as usize] = half;
        }
        self.push_text(kind, choice, start);
        Ok(())
    }

    #[inline]
    fn push_text(&mut self, kind: TextKind, choice: i64, start: usize) {
        if start < self.events.text.len() {
            self.events.list.push(Event::Text { kind, choice, text: start..self.events.text.len() });
        }
    }

    pub fn add_item(&mut self, kind: &str, json: &[u8], needs_result: bool) {
        self.needs_result |= needs_result;
        let item = Item { kind: kind.into(), json: json.into(), needs_result };
        self.events.list.push(Event::Item(Box::new(item)));
    }

    pub fn drop_item(&mut self) {
        self.events.list.push(Event::Notice { call: None, correction: Correction::IncompleteItem });
    }

    /// Takes a finish reason. One that admits a cut is never taken back.
    pub fn set_reason(&mut self, choice: i64, reason: Reason, provider_reason: &str, label: Label) {
        let choice = self.choice(choice);
        (choice.seen, choice.label) = (true, label);
        if !choice.reason.is_some_and(Reason::admits_a_cut) {
            choice.reason = Some(reason);
            provider_reason.clone_into(&mut choice.provider_reason);
        }
    }

    /// The reason for the reply as a whole.
    pub fn reason(&self) -> Reason {
        match self.first_choice.reason() {
            _ if self.fault.is_some() => Reason::Error,
            Reason::Stop if self.needs_result => Reason::ToolCalls,
            reason => reason,
        }
    }

    fn fault_at(&self, ending: Ending) -> Option<Fault> {
        let mut seen = self.choices().filter(|(_, choice)| choice.seen).peekable();
        let unlabelled = seen.peek().is_none() || seen.any(|(_, choice)| choice.label == Label::Missing);
        match ending {
            Ending::Fault(fault) => Some(fault),
            Ending::EndOfInput if unlabelled => {
                Some(Fault::truncated("the stream ended with neither a finish reason nor a terminal event"))
            }
            _ if self.calls.iter().any(|call| call.is_open() && call.arguments.is_spoiled()) => {
                Some(Fault::protocol("a piece of arguments fitted several calls, and no final value settled them"))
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
        self.flush_surrogates();
        let vouched = self.fault.as_ref().is_some_and(Fault::vouches_for_calls);
        for call in 0..self.calls.len() {
            if self.calls[call].is_open() {
                let choice = self.choice(self.calls[call].choice);
                let clean = choice.reason().is_success() && (terminal || choice.label == Label::Final);
                self.settle_call(call, clean && self.fault.is_none() || vouched);
            }
        }
        if self.fault.is_none() && self.calls.iter().any(|call| call.verdict == Verdict::Broken(Broken::TooDeep)) {
            self.fault = Some(self.budget.limits.depth_fault());
        }
        self.events.list.push(Event::Finish);
    }

    fn flush_surrogates(&mut self) {
        let waiting = |(index, choice): (i64, &Choice)| {
            TEXT_KINDS.map(|kind| choice.open_surrogates[kind as usize].map(|_| (kind, index)))
        };
        for (kind, choice) in self.choices().flat_map(waiting).flatten().collect::<Vec<_>>() {
            let start = self.events.text.len();
            self.events.text.extend_from_slice("\u{FFFD}".as_bytes());
            self.push_text(kind, choice, start);
        }
    }
}

pub(crate) fn has_figures(usage: Value) -> bool {
    usage.members().any(|member| member.kind() == Kind::Number)
}

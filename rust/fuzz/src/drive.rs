//! Runs the core on an input, and copies what came of it into values that can be compared.

use std::collections::BTreeMap;
use std::fmt;

use toolwire_core::assembler::Assembler;
use toolwire_core::calls::{Call, State};
use toolwire_core::fault::FaultKind;
use toolwire_core::limits::Limits;
use toolwire_core::model::{Broken, CallKind, Correction, Event, Reason, Resumption};
use toolwire_core::relay::{self, Hook, Question, Relay};
use toolwire_core::reply::{Options, Reply};
use toolwire_core::wires::Wire;

use crate::chunks;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Plain,
    Live,
    ApproveAll,
    RefuseSome,
}

/// Bytes that print as text.
#[derive(PartialEq)]
pub struct Bytes(pub Vec<u8>);

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "\n{}\n", text(&self.0))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settled {
    pub choice: i64,
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub is_custom: bool,
    pub broken: Option<Broken>,
}

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub calls: Vec<Settled>,
    pub notices: Vec<Correction>,
    /// By choice and kind.
    pub text: BTreeMap<(i64, usize), String>,
    pub reason: Reason,
    pub fault: Option<FaultKind>,
    pub can_be_resumed: bool,
    pub is_resumed: bool,
    /// Every event in order, and all else that a caller can see.
    details: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub struct Relayed {
    pub bytes: Bytes,
    pub is_binary: bool,
    pub failed: bool,
    pub outcome: Outcome,
    pub approved: Approved,
}

/// What the hook has let through.
#[derive(Debug, Default, PartialEq)]
pub struct Approved {
    pub calls: Vec<Settled>,
    pub items: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub wire: &'a str,
    pub limits: Limits,
    pub in_chunks: bool,
    pub fast_path: bool,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Settled {
    fn of(call: &Call) -> Self {
        Self {
            choice: call.choice,
            id: call.client_id().into(),
            name: call.tool_name().into(),
            arguments: text(call.arguments.settled()),
            is_custom: call.kind == CallKind::Custom,
            broken: if let State::Broken(reason) = call.state { Some(reason) } else { None },
        }
    }
}

impl Outcome {
    fn of(wire: Wire, reply: &Reply) -> Self {
        assert!(matches!(reply.events.list.last(), Some(Event::Finish)), "`Finish` is the last event");
        let turn = wire.turn(reply).unwrap_or_default();
        let labels = format!("{} {} {:?}", reply.response_id, reply.model, reply.fault);
        let mut outcome = Self {
            calls: Vec::new(),
            notices: Vec::new(),
            text: BTreeMap::new(),
            reason: reply.reason(),
            fault: reply.fault.as_ref().map(|fault| fault.kind),
            can_be_resumed: reply.resumption != Resumption::Impossible,
            is_resumed: reply.resumption == Resumption::Resumed,
            details: vec![labels, text(&reply.usage), text(&turn)],
        };
        reply.events.list.iter().for_each(|event| outcome.add(event, reply));
        outcome
    }

    fn add(&mut self, event: &Event, reply: &Reply) {
        let detail = match event {
            Event::Text { kind, choice, text: range } => {
                let piece = text(&reply.events.text[range.clone()]);
                *self.text.entry((*choice, *kind as usize)).or_default() += &piece;
                piece
            }
            Event::Settled { call } => {
                self.calls.push(Settled::of(&reply.calls[*call]));
                format!("call {}", reply.calls[*call].index)
            }
            Event::Notice { correction, .. } => {
                self.notices.push(*correction);
                "notice".into()
            }
            Event::Started { name, .. } => name.to_string(),
            Event::Delta { text: range, .. } => text(&reply.events.text[range.clone()]),
            Event::Item(item) => text(&item.json),
            Event::Finish => "finish".into(),
        };
        self.details.push(detail);
    }

    /// Each choice's in order.
    pub fn whole_calls(&self) -> Vec<&Settled> {
        let mut calls: Vec<_> = self.calls.iter().filter(|call| call.broken.is_none()).collect();
        calls.sort_by_key(|call| call.choice);
        calls
    }
}

/// Runs `work` with the hook that `mode` asks for.
fn with_hook<T>(mode: Mode, work: impl FnOnce(&mut Hook) -> T) -> (T, Approved) {
    let (mut approved, mut asked) = (Approved::default(), 0);
    let mut hook = |question: Question| {
        asked += 1;
        match question {
            _ if mode == Mode::RefuseSome && asked % 2 == 1 => return Some("not \"that\"\n".into()),
            Question::Call(call) => approved.calls.push(Settled::of(call)),
            Question::Item(item) => approved.items.push(text(&item.json)),
        }
        None
    };
    (work(&mut if mode.has_hook() { Some(&mut hook) } else { None }), approved)
}

fn reborrow<'a>(hook: &'a mut Hook) -> Hook<'a> {
    hook.as_mut().map(|hook| &mut **hook as _)
}

impl Mode {
    pub fn has_hook(self) -> bool {
        matches!(self, Self::ApproveAll | Self::RefuseSome)
    }
}

impl Run<'_> {
    fn wire(self) -> Wire {
        Wire::named(self.wire).expect("a target names a wire")
    }

    fn pieces(self, body: &[u8]) -> Vec<&[u8]> {
        if self.in_chunks { chunks(body).collect() } else { vec![body] }
    }

    pub fn assemble(self, body: &[u8]) -> Outcome {
        let is_wanted = body.len().is_multiple_of(2);
        let options = Options { text: true, previews: is_wanted, turn: is_wanted };
        let assembler = Assembler::new(self.wire(), options, self.limits);
        let mut assembler = if self.fast_path { assembler } else { assembler.without_fast_path() };
        self.pieces(body).into_iter().for_each(|piece| assembler.feed(piece));
        assembler.close();
        Outcome::of(self.wire(), assembler.reply())
    }

    pub fn relay(self, body: &[u8], mode: Mode) -> Relayed {
        let options = relay::Options { live: mode == Mode::Live, screened: mode.has_hook(), taken_ids: Vec::new() };
        let relay = Relay::new(self.wire(), options, self.limits);
        let mut relay = if self.fast_path { relay } else { relay.without_fast_path() };
        let ((), approved) = with_hook(mode, |hook| {
            self.pieces(body).into_iter().for_each(|piece| relay.feed(piece, reborrow(hook)));
            relay.close(reborrow(hook));
        });
        let (bytes, outcome) = (Bytes(relay.output().into()), Outcome::of(self.wire(), relay.reply()));
        Relayed { bytes, is_binary: relay.is_binary(), failed: relay.failed(), outcome, approved }
    }

    pub fn mend(self, body: &[u8], mode: Mode) -> Relayed {
        let mend = |hook: &mut Hook| relay::mend_reply(body, self.wire(), Vec::new(), self.limits, reborrow(hook));
        let (mended, approved) = with_hook(mode, mend);
        let (failed, outcome) = (mended.failure.is_some(), Outcome::of(self.wire(), &mended.reply));
        Relayed { bytes: Bytes(mended.body.unwrap_or(body.into())), is_binary: false, failed, outcome, approved }
    }
}

//! Mends a reply that is not streamed: it is read by the stream rules, and the calls that need it are spliced.

use super::screen::{Hook, Screen};
use super::sentence::{can_carry_sentence, not_sent, sentence};
use crate::calls::State;
use crate::fault::{Fault, FaultKind};
use crate::framing::BOM;
use crate::json::write::{self, Edits};
use crate::json::{Document, Value};
use crate::limits::Limits;
use crate::model::{Broken, CallKind};
use crate::reply::{Ending, Options, Reply};
use crate::stream::Stream;
use crate::wires::{Encoder, Failure, OutCall, Wire};

pub struct Mended {
    /// The new body, unless the old one can be sent.
    pub body: Option<Vec<u8>>,
    /// The events are those of the body as it is sent. A list of stored entries gives none but `Finish`.
    pub reply: Reply,
    /// With a hook: why no body may be sent.
    pub failure: Option<Failure>,
}

pub fn mend_reply(body: &[u8], wire: Wire, taken_ids: Vec<String>, limits: Limits, mut hook: Hook) -> Mended {
    let json = body.strip_prefix(BOM).unwrap_or(body);
    let document = if json.len() <= limits.frame_bytes { Document::parse(json, limits.depth).ok() } else { None };
    let mut mender = Mender { wire, encoder: (wire.spec().new_encoder)(), limits, hook: &mut hook };
    let (reply, outcome) = match document.as_ref().map(Document::root) {
        Some(root) if mender.is_stored(root) => {
            let mut reply = Reply::new(Options::default(), limits);
            reply.finish(Ending::Terminal);
            (reply, mender.mend_stored(root))
        }
        Some(root) => mender.mend(root, taken_ids),
        None => {
            let mut stream = Stream::new(wire, Options::default(), limits);
            stream.feed_payload(json, &mut ());
            stream.finish(Ending::Fault(Fault::protocol("the reply is not JSON")), &mut ());
            let unreadable = stream.reply.fault.clone().unwrap_or_else(|| Fault::protocol("the reply is not JSON"));
            (stream.reply, if hook.is_some() { Err(Failure::of(&unreadable)) } else { Ok(Edits::new()) })
        }
    };
    match outcome {
        Err(failure) => Mended { body: None, reply, failure: Some(failure) },
        Ok(edits) if edits.is_empty() => Mended { body: None, reply, failure: None },
        Ok(edits) => {
            let mut body = Vec::with_capacity(json.len());
            write::splice(json, edits, &mut body);
            Mended { body: Some(body), reply, failure: None }
        }
    }
}

struct Mender<'a, 'hook> {
    wire: Wire,
    encoder: Box<dyn Encoder>,
    limits: Limits,
    hook: &'a mut Hook<'hook>,
}

impl Mender<'_, '_> {
    /// Whether a body is a list of stored entries or one such entry, and nothing that a client could take for a reply.
    fn is_stored(&self, root: Value) -> bool {
        let is_list = root.get("data").kind() == crate::json::Kind::Array;
        let holds_no_calls =
            || self.encoder.place_calls(root, &[], true).is_empty() && self.encoder.client_tools(root).is_empty();
        (is_list || (self.wire.spec().reply_around)(root).is_some()) && holds_no_calls()
    }

    fn mend_stored(&mut self, root: Value) -> Result<Edits, Failure> {
        let mut edits = Edits::new();
        let single = Some(root).filter(|&root| (self.wire.spec().reply_around)(root).is_some());
        let entries: Vec<_> = single.into_iter().chain(root.get("data").items().filter(|it| it.is_object())).collect();
        for entry in entries {
            let [before, after] = (self.wire.spec().reply_around)(entry).unwrap_or_default();
            let json = [before.as_bytes(), entry.raw(), after.as_bytes()].concat();
            let Ok(reply) = Document::parse(&json, usize::MAX) else { continue };
            let (_, inner_edits) = self.mend(reply.root(), Vec::new());
            let inner_edits = inner_edits?;
            if inner_edits.is_empty() {
                continue;
            }
            let mended = write::edited(reply.root(), inner_edits);
            let mended = mended.strip_prefix(before.as_bytes()).and_then(|rest| rest.strip_suffix(after.as_bytes()));
            // An entry that is taken out altogether leaves an empty object, so that the list keeps its length.
            edits.push((entry.range(), mended.filter(|mended| !mended.is_empty()).unwrap_or(b"{}").into()));
            if entry.range() == root.range() {
                break;
            }
        }
        Ok(edits)
    }

    fn mend(&mut self, root: Value, taken_ids: Vec<String>) -> (Reply, Result<Edits, Failure>) {
        let mut stream = Stream::new(self.wire, Options::default(), self.limits);
        stream.feed_payload(root.raw(), &mut ());
        stream.close(&mut ());
        let mut reply = stream.reply;
        let outcome = self.edits(root, &mut reply, Screen::new(taken_ids));
        (reply, outcome)
    }

    fn edits(&mut self, root: Value, reply: &mut Reply, mut screen: Screen) -> Result<Edits, Failure> {
        let (screened, style) = (self.hook.is_some(), &self.wire.spec().style);
        let is_unfinished = self.encoder.is_unfinished(root);
        match &reply.fault {
            Some(fault) if screened && fault.kind != FaultKind::Provider => return Err(Failure::of(fault)),
            fault if !screened && (fault.is_some() || is_unfinished) => return Ok(Edits::new()),
            _ => {}
        }
        let (mut sent, mut lost_in) = (Vec::new(), Vec::new());
        for position in 0..reply.calls.len() {
            let call = &reply.calls[position];
            match call.state {
                State::Whole => {}
                State::Broken(_) if is_unfinished => continue,
                State::Broken(reason) if screened => return Err(not_sent(call, reason)),
                State::Broken(Broken::Withdrawn) => continue,
                State::Broken(_) if can_carry_sentence(call, style) => {}
                State::Broken(_) if !reply.given_reason(call.choice).admits_a_cut() => {
                    lost_in.push(call.choice);
                    continue;
                }
                _ => continue,
            }
            if call.kind != CallKind::Legacy || !call.id_is_made_up {
                screen.give_free_id(position, reply);
            }
            screen.ask_about_call(position, reply, self.hook);
            sent.push(position);
        }
        if screened {
            screen.approves_tools(self.encoder.client_tools(root), self.hook);
        }
        if let Some(refusal) = screen.refusal {
            return Err(refusal);
        }
        let as_sent = |position: usize| {
            let call = &reply.calls[position];
            let arguments =
                if let State::Broken(why) = call.state { sentence(why, style) } else { call.arguments.settled() };
            OutCall { call, position, index: 0, arguments, event_members: b"" }
        };
        let mut edits = self.encoder.place_calls(root, &sent.into_iter().map(as_sent).collect::<Vec<_>>(), screened);
        lost_in.sort_unstable();
        lost_in.dedup();
        self.encoder.report_lost_calls(root, &lost_in, &mut edits);
        Ok(edits)
    }
}

//! What must hold for any bytes on any wire.

use std::collections::BTreeMap;

use toolwire_core::assembler::Assembler;
use toolwire_core::calls::Verdict;
use toolwire_core::event::{Event, Reason};
use toolwire_core::limits::Limits;
use toolwire_core::relay::{Question, Relay};
use toolwire_core::reply::{Options, Reply};
use toolwire_core::wires::Wire;

use crate::{ROOMY, chunks, is_json, tight_limits};

#[derive(Debug, PartialEq)]
struct WholeCall {
    choice: i64,
    /// Left out where the relay may give another.
    id: Option<String>,
    name: String,
    arguments: String,
}

#[derive(Debug, PartialEq)]
struct Outcome {
    events: Vec<String>,
    /// By choice and index.
    calls: Vec<WholeCall>,
    broken: usize,
    reason: Reason,
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).expect("text is UTF-8")
}

fn describe(event: &Event, reply: &Reply) -> String {
    let piece = |range: &std::ops::Range<usize>| String::from_utf8_lossy(&reply.events.text[range.clone()]);
    match event {
        Event::Text { kind, choice, text } => format!("{kind:?} {choice} {}", piece(text)),
        Event::Started { call, name } => format!("started {call} {name}"),
        Event::Delta { call, text } => format!("delta {call} {}", piece(text)),
        Event::Settled { call } => {
            let call = &reply.calls[*call];
            let arguments = String::from_utf8_lossy(call.arguments.settled());
            format!("{:?} {} {} {} {} {arguments}", call.verdict, call.choice, call.index, call.id, call.name)
        }
        Event::Item(item) => {
            let json = String::from_utf8_lossy(&item.json);
            assert!(is_json(&json), "an item is JSON");
            format!("item {} {json}", item.needs_result)
        }
        Event::Notice { call, correction } => format!("notice {call:?} {correction:?}"),
        Event::Finish => format!("finish {:?} {} {}", reply.fault, reply.response_id, reply.usage.escape_ascii()),
    }
}

fn outcome(reply: &Reply) -> Outcome {
    let list = &reply.events.list;
    let finish = list.iter().position(|event| matches!(event, Event::Finish));
    assert_eq!(finish, Some(list.len() - 1), "Finish comes once, last");
    let mut settled = BTreeMap::new();
    for event in list {
        if let Event::Settled { call } = event {
            let call = &reply.calls[*call];
            assert!(settled.insert((call.choice, call.index), call).is_none(), "each index is given once");
        }
    }
    let whole = settled.values().filter(|call| call.verdict == Verdict::Whole).map(|call| {
        let arguments = text(call.arguments.settled());
        let is_object = is_json(arguments) && arguments.trim_start().starts_with('{');
        assert!(is_object || call.arguments.custom, "arguments are an object: {arguments}");
        assert!(!call.id.is_empty() && !call.name.is_empty(), "a call has an ID and a name");
        let id = (!call.made_up_id && !call.shares_id).then(|| call.id.clone());
        // Gemini's arguments go out as part of a frame's own JSON, which has one line.
        let arguments = if reply.wire == Wire::Gemini {
            arguments.replace(['\n', '\r'], " ").trim().into()
        } else {
            arguments.into()
        };
        WholeCall { choice: call.choice, id, name: call.name.clone(), arguments }
    });
    let calls: Vec<_> = whole.collect();
    let events = list.iter().map(|event| describe(event, reply)).collect();
    Outcome { events, broken: settled.len() - calls.len(), calls, reason: reply.reason() }
}

fn assemble<'a>(wire: Wire, limits: Limits, chunks: impl IntoIterator<Item = &'a [u8]>) -> Outcome {
    let mut assembler = Assembler::new(wire, Options { text: true, previews: true, turn: true }, limits);
    chunks.into_iter().for_each(|chunk| assembler.feed(chunk));
    assembler.close();
    let turn = String::from_utf8_lossy(&wire.turn(assembler.reply())).into_owned();
    assert!(is_json(&turn), "the turn is JSON: {turn}");
    let mut outcome = outcome(assembler.reply());
    outcome.events.push(turn);
    outcome
}

fn relay<'a>(
    wire: Wire,
    limits: Limits,
    refuse: bool,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> (Vec<u8>, Outcome) {
    let mut relay = Relay::new(wire, limits);
    let mut refusal = |_: Question| Some("no".to_owned());
    for chunk in chunks {
        relay.feed(chunk, if refuse { Some(&mut refusal) } else { None });
    }
    relay.close(if refuse { Some(&mut refusal) } else { None });
    (relay.output().into(), outcome(relay.reply()))
}

fn without_comments(stream: &[u8]) -> Vec<String> {
    let lines = stream.split(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !matches!(line, [] | [b':', ..]));
    lines.map(|line| String::from_utf8_lossy(line).into_owned()).collect()
}

fn check_chunking(wire: Wire, limits: Limits, body: &[u8]) -> (Outcome, Vec<u8>) {
    let (assembled, relayed) = (assemble(wire, limits, [body]), relay(wire, limits, false, [body]));
    assert_eq!(assembled, assemble(wire, limits, chunks(body)), "chunking changes no event");
    assert!(relayed == relay(wire, limits, false, chunks(body)), "chunking changes no relayed byte");
    (assembled, relayed.0)
}

pub fn check(wire: Wire, body: &[u8]) {
    check_chunking(wire, tight_limits(body.len()), body);
    let (assembled, relayed) = check_chunking(wire, ROOMY, body);

    let mut received = assemble(wire, ROOMY, [&relayed[..]]);
    for (got, sent) in received.calls.iter_mut().zip(&assembled.calls) {
        got.id = sent.id.as_ref().and(got.id.take());
    }
    assert_eq!(received.calls, assembled.calls, "the relayed bytes hold the same whole calls");
    assert_eq!(received.broken, 0, "no broken call is relayed");
    assert!(assembled.reason.is_success() || !received.reason.is_success(), "a failure is not relayed as a success");

    let (twice, _) = relay(wire, ROOMY, false, [&relayed[..]]);
    let (mut once, mut twice) = (without_comments(&relayed), without_comments(&twice));
    // A frame for a block that never started keeps its index. Once that is another block's, it moves up to that block.
    if matches!(wire, Wire::Anthropic | Wire::Responses) {
        once.sort();
        twice.sort();
    }
    for line in 0..once.len().max(twice.len()) {
        assert_eq!(twice.get(line), once.get(line), "relaying twice equals relaying once");
    }

    let (screened, _) = relay(wire, ROOMY, true, [body]);
    let leaked = assemble(wire, ROOMY, [&screened[..]]);
    assert!(leaked.calls.is_empty() && leaked.broken == 0, "no part of a refused call is relayed");
}

//! What must hold for any bytes on any wire.

use toolwire_core::limits::Limits;
use toolwire_core::model::event::{Broken, Correction};

use crate::client::{self, Reading, json};
use crate::drive::{Mode, Relayed, Run, Settled, mend};
use crate::tight_limits;

/// The relay may write this many bytes for each that it reads, as a call of 20 bytes needs four events on Responses.
const MOST_GROWTH: usize = 60;

pub fn check(wire: &str, body: &[u8]) {
    // One mode for each input keeps the fuzzer fast, and its length picks that mode.
    let mode = [Mode::Plain, Mode::Live, Mode::Plain, Mode::ApproveAll, Mode::RefuseSome][body.len() % 5];
    let limits = if body.len().is_multiple_of(7) { tight_limits(body.len()) } else { Limits::default() };
    let run = Run { wire, limits, in_chunks: false, fast_path: true };

    let (assembled, relayed) = (run.assemble(body), run.relay(body, mode));
    let in_chunks = Run { in_chunks: true, ..run };
    assert_eq!(assembled, in_chunks.assemble(body), "chunking changes no event");
    assert_eq!(relayed, in_chunks.relay(body, mode), "chunking changes nothing in the relay");
    let slow = Run { fast_path: false, ..run };
    assert_eq!(assembled, slow.assemble(body), "the fast path changes no event");
    assert_eq!(relayed, slow.relay(body, mode), "the fast path changes nothing in the relay");
    assert!(relayed.bytes.0.len() <= 2000 + MOST_GROWTH * body.len(), "the output is a small multiple of the input");

    // A resumed stream starts in the middle of its grammar.
    if !relayed.outcome.is_resumed {
        let reading = client::read(wire, &relayed.bytes.0, relayed.is_binary);
        let reading = reading.unwrap_or_else(|rule| panic!("{mode:?} breaks the rule that {rule}:\n{:?}", relayed.bytes));
        check_reading(&reading, &relayed, mode);
        if mode == Mode::Plain && limits == Limits::default() {
            check_decoding(run, &assembled, &relayed);
        }
    }
    check_mending(wire, body, mode);
}

fn is_sentence(arguments: &str) -> bool {
    arguments.trim_matches('"').ends_with('.') && !arguments.contains(['{', '['])
}

fn same_arguments(one: &str, other: &str) -> bool {
    one == other || json::parse(one.as_bytes()).is_some_and(|one| Some(one) == json::parse(other.as_bytes()))
}

fn is_read_as(sent: &Settled, read: &client::Call) -> bool {
    (sent.choice, &sent.name, sent.is_custom) == (read.choice, &read.name, read.is_custom)
        && read.id.as_ref().is_none_or(|id| *id == sent.id)
        && same_arguments(&sent.arguments, &read.arguments)
}

/// A client can run the whole calls that the relay reports, and no other.
fn check_reading(reading: &Reading, relayed: &Relayed, mode: Mode) {
    let outcome = &relayed.outcome;
    let may_run = |call: &&client::Call| call.is_custom || !(call.is_incomplete || is_sentence(&call.arguments));
    let runnable: Vec<_> = reading.calls.iter().filter(may_run).collect();
    if matches!(mode, Mode::ApproveAll | Mode::RefuseSome) {
        let is_approved = |read| relayed.approved.iter().any(|sent| is_read_as(sent, read));
        assert!(reading.calls.iter().all(is_approved), "the hook approved each call as it is: {relayed:?}");
    }
    // What went out early can't be taken back, so then an error stands for the correction.
    let was_withdrawn = outcome.calls.iter().any(|call| call.broken == Some(Broken::Withdrawn));
    let may_resume = outcome.is_background && !outcome.has_terminal_event;
    if (relayed.failed && (mode == Mode::Live || was_withdrawn)) || (outcome.has_fault && mode == Mode::Live) || may_resume {
        return;
    }
    let whole: Vec<_> = outcome.whole_calls().collect();
    let is_read = whole.iter().zip(&runnable).all(|(sent, read)| is_read_as(sent, read));
    if relayed.failed {
        let is_whole = |read: &&client::Call| whole.iter().any(|sent| is_read_as(sent, read));
        assert!(runnable.iter().all(is_whole), "{mode:?}: a client reads only whole calls: {relayed:?}");
    } else {
        assert!(is_read && whole.len() == runnable.len(), "{mode:?}: a client reads the whole calls: {relayed:?}");
        assert!(!reading.has_open_call, "{mode:?}: each call ends: {relayed:?}");
    }
}

/// A second toolwire behind the relay reads the same calls and text.
fn check_decoding(run: Run, assembled: &crate::drive::Outcome, relayed: &Relayed) {
    let received = run.assemble(&relayed.bytes.0);
    let succeeds = received.reason.is_success();
    assert!(assembled.reason.is_success() || !succeeds, "a failure is not relayed as a success: {relayed:?}");
    if relayed.failed && !assembled.has_fault {
        return assert!(received.has_fault, "the relay's error is read as one: {relayed:?}");
    }
    let (sent, got): (Vec<_>, Vec<_>) = (assembled.whole_calls().collect(), received.whole_calls().collect());
    let is_same = |(sent, got): (&&Settled, &&Settled)| {
        (sent.choice, &sent.name) == (got.choice, &got.name) && same_arguments(&sent.arguments, &got.arguments)
    };
    assert!(sent.len() == got.len() && sent.iter().zip(&got).all(is_same), "the same calls: {sent:?} {got:?} {relayed:?}");
    assert_eq!(received.text, assembled.text, "the same text: {relayed:?}");
}

/// A mended body holds the calls that were reported, and needs no more mending.
fn check_mending(wire: &str, body: &[u8], mode: Mode) {
    let mended = mend(wire, body, mode);
    if mended.failed || (mended.outcome.has_fault && mended.bytes.0 == body) {
        return;
    }
    assert!(mended.bytes.0.len() <= MOST_GROWTH * body.len(), "the body is a small multiple of the input");
    let again = mend(wire, &mended.bytes.0, Mode::Plain);
    let described = |call: &Settled| (call.choice, call.name.clone(), json::parse(call.arguments.as_bytes()));
    let [reported, found] = [&mended, &again].map(|each| each.outcome.whole_calls().map(described).collect::<Vec<_>>());
    assert_eq!(found, reported, "{mode:?}: the body holds the calls that were reported: {mended:?}");
    let is_lasting = |notice: &Correction| matches!(notice, Correction::CallInText | Correction::IncompleteItem);
    assert!(again.outcome.notices.iter().all(is_lasting), "{mode:?}: nothing is left to correct: {mended:?} {again:?}");
}

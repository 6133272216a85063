//! What must hold for any bytes on any wire.

use serde_json::Value;
use toolwire_core::fault::FaultKind;
use toolwire_core::limits::Limits;
use toolwire_core::model::Broken;

use crate::client::{self, Promises, Reading, is_sentence, json};
use crate::drive::{Mode, Outcome, Relayed, Run, Settled};
use crate::tight_limits;

/// The relay may write this many bytes for each that it reads, as a call of 20 bytes needs four events on Responses.
const MOST_GROWTH: usize = 60;

pub fn check(wire: &str, body: &[u8]) {
    // One mode for each input keeps the fuzzer fast, and its length picks that mode.
    let mode = [Mode::Plain, Mode::Live, Mode::Plain, Mode::ApproveAll, Mode::RefuseSome][body.len() % 5];
    let is_tight = body.len().is_multiple_of(7);
    let limits = if is_tight { tight_limits(body.len()) } else { Limits::default() };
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
        let promises = Promises { calls_in_turn: mode != Mode::Live, no_stray_calls: mode.has_hook() };
        let reading = client::read(wire, &relayed.bytes.0, relayed.is_binary, promises);
        let reading =
            reading.unwrap_or_else(|rule| panic!("{mode:?} breaks the rule that {rule}:\n{:?}", relayed.bytes));
        check_reading(&reading, &relayed, mode);
        if mode == Mode::Plain && !is_tight {
            check_decoding(run, &assembled, &relayed);
        }
    }
    check_mending(run, body, mode);
}

fn same_arguments(one: &str, other: &str) -> bool {
    one == other || json::parse(one.as_bytes()).is_some_and(|one| Some(one) == json::parse(other.as_bytes()))
}

fn is_read_as(sent: &Settled, read: &client::Call) -> bool {
    (sent.choice, &sent.name, sent.is_custom) == (read.choice, &read.name, read.is_custom)
        && read.id.as_ref().is_none_or(|id| *id == sent.id)
        && same_arguments(&sent.arguments, &read.arguments)
}

/// With a hook, a client finds only what that has approved, as it was approved.
fn check_screening(reading: &Reading, relayed: &Relayed) {
    let is_approved = |read| relayed.approved.calls.iter().any(|sent| is_read_as(sent, read));
    assert!(reading.calls.iter().all(is_approved), "the hook approved each call as it is: {relayed:?}");
    // An item that lacks an ID gets one on its way out.
    let without_id = |mut item: Value| {
        item.as_object_mut().map(|members| members.remove("id"));
        item
    };
    let approved = relayed.approved.items.iter().filter_map(|item| json::parse(item.as_bytes()));
    let approved: Vec<_> = approved.map(without_id).collect();
    let is_approved = |tool: &Value| approved.contains(&without_id(tool.clone()));
    assert!(reading.tools.iter().all(is_approved), "the hook approved each built-in as it is: {relayed:?}");
}

/// The calls whose arguments a client could take for input.
fn runnable(reading: &Reading) -> Vec<&client::Call> {
    let may_run = |call: &&client::Call| call.is_custom || !(call.is_incomplete || is_sentence(&call.arguments));
    let mut calls: Vec<_> = reading.calls.iter().filter(may_run).collect();
    calls.sort_by_key(|call| call.choice);
    calls
}

fn are_read_as(whole: &[&Settled], read: &[&client::Call]) -> bool {
    whole.len() == read.len() && whole.iter().zip(read).all(|(sent, read)| is_read_as(sent, read))
}

/// A client can run the whole calls that the relay reports, and no other.
fn check_reading(reading: &Reading, relayed: &Relayed, mode: Mode) {
    let (outcome, whole, runnable) = (&relayed.outcome, relayed.outcome.whole_calls(), runnable(reading));
    if mode.has_hook() {
        check_screening(reading, relayed);
    }
    // What went out early can't be taken back, so then an error stands for the correction.
    let was_withdrawn = outcome.calls.iter().any(|call| call.broken == Some(Broken::Withdrawn));
    if (relayed.failed || outcome.fault.is_some()) && (mode == Mode::Live || was_withdrawn) {
        return;
    }
    if relayed.failed || is_left_to_resume(outcome) {
        // A header that is left for the resumed stream has a space, which is no object.
        let is_sound = |read: &&client::Call| read.arguments == " " || whole.iter().any(|sent| is_read_as(sent, read));
        assert!(runnable.iter().all(is_sound), "{mode:?}: a client reads only whole calls: {relayed:?}");
    } else {
        assert!(are_read_as(&whole, &runnable), "{mode:?}: a client reads the whole calls: {relayed:?}");
        assert!(!reading.has_open_call, "{mode:?}: each call ends: {relayed:?}");
    }
}

fn is_left_to_resume(outcome: &Outcome) -> bool {
    outcome.can_be_resumed && outcome.fault == Some(FaultKind::Truncated)
}

fn are_same(ones: &[&Settled], others: &[&Settled]) -> bool {
    let is_same = |(one, other): (&&Settled, &&Settled)| {
        (one.choice, &one.name) == (other.choice, &other.name) && same_arguments(&one.arguments, &other.arguments)
    };
    ones.len() == others.len() && ones.iter().zip(others).all(is_same)
}

/// The calls that a second reader was sent whole. A last `{}` is in doubt for it if what showed that the call had
/// ended was not sent, such as the header of a call that was then cut off.
fn sent_whole(received: &Outcome) -> Vec<&Settled> {
    let is_doubted = |call: &Settled| call.broken == Some(Broken::CutOff) && same_arguments(&call.arguments, "{}");
    let is_whole = |call: &&Settled| call.broken.is_none() || is_doubted(call) && !received.reason.is_success();
    let mut calls: Vec<_> = received.calls.iter().filter(is_whole).collect();
    calls.sort_by_key(|call| call.choice);
    calls
}

/// A second toolwire behind the relay reads the same calls and text.
fn check_decoding(run: Run, assembled: &Outcome, relayed: &Relayed) {
    let received = run.assemble(&relayed.bytes.0);
    let succeeds = received.reason.is_success();
    assert!(assembled.reason.is_success() || !succeeds, "a failure is not relayed as a success: {relayed:?}");
    // The relay also stops, with nothing more to say, at an unreadable binary message after a reply that ended well.
    if relayed.failed && !(relayed.is_binary && assembled.fault.is_none()) {
        assert!(received.fault.is_some(), "the relay's error is read as one: {relayed:?}");
    }
    let has_failed_alone = relayed.failed && assembled.fault.is_none();
    if !is_left_to_resume(assembled) && !has_failed_alone {
        let mut whole = relayed.outcome.whole_calls();
        assert!(are_same(&whole, &assembled.whole_calls()), "the relay reads as the assembler does: {relayed:?}");
        // A call that the provider changed after its header went out ends in the sentence, and the stream in an error.
        let was_changed = |id: &str| received.calls.iter().any(|call| call.id == id && is_sentence(&call.arguments));
        whole.retain(|call| call.is_custom || !was_changed(&call.id) || received.fault.is_none());
        // So it does if the provider withdraws a call that is out.
        let is_withdrawn =
            |id: &str| relayed.outcome.calls.iter().any(|it| it.id == id && it.broken == Some(Broken::Withdrawn));
        let mut sent = sent_whole(&received);
        sent.retain(|call| {
            !is_withdrawn(&call.id) || received.fault.is_none() || whole.iter().any(|it| it.id == call.id)
        });
        assert!(are_same(&whole, &sent), "the same calls: {received:?} {relayed:?}");
    }
    if assembled.fault.is_none() && !relayed.failed {
        assert_eq!(received.text, assembled.text, "the same text: {relayed:?}");
    }
}

/// A mended body holds the calls that were reported, and needs no more mending.
fn check_mending(run: Run, body: &[u8], mode: Mode) {
    let mended = run.mend(body, mode);
    // Python's `json` passes over a BOM at the start of bytes.
    let sent = mended.bytes.0.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&mended.bytes.0);
    let Some(reply) = json::parse(sent).filter(|_| !mended.failed) else {
        return assert!(mended.bytes.0 == body && (mended.failed || !mode.has_hook()), "JSON stays JSON: {mended:?}");
    };
    assert!(mended.bytes.0.len() <= MOST_GROWTH * body.len(), "the body is a small multiple of the input");
    let is_unfinished = ["queued", "in_progress", "cancelled"].iter().any(|word| reply["status"] == *word);
    if !mode.has_hook() && (mended.outcome.fault.is_some() || is_unfinished) {
        return;
    }
    let reading = client::whole::read(run.wire, reply);
    let reading = reading.unwrap_or_else(|rule| panic!("{mode:?} breaks the rule that {rule}: {mended:?}"));
    if mode.has_hook() {
        check_screening(&reading, &mended);
    }
    let whole = mended.outcome.whole_calls();
    let is_whole = |read: &&client::Call| whole.iter().any(|sent| is_read_as(sent, read));
    assert!(runnable(&reading).iter().all(is_whole), "{mode:?}: a client reads only whole calls: {mended:?}");
    let holds = |part: &[u8]| mended.bytes.0.windows(part.len()).any(|window| window == part);
    if holds(b".chunk") {
        return; // A body that says that it is a chunk of a stream is not read as a client would read a whole reply.
    }
    // A sentence can make the body longer than a tight limit allows.
    let limits = if mended.bytes.0 == body { run.limits } else { Limits::default() };
    let again = Run { limits, ..run }.mend(&mended.bytes.0, Mode::Plain);
    // At an unclean end, a `{}` is in doubt again once the broken call that followed it has been taken out.
    let is_sure = |call: &&Settled| again.outcome.reason.is_success() || !same_arguments(&call.arguments, "{}");
    let [reported, read_again] = [&mended, &again].map(|it| it.outcome.whole_calls().into_iter().filter(is_sure));
    let (reported, read_again): (Vec<_>, Vec<_>) = (reported.collect(), read_again.collect());
    assert!(are_same(&reported, &read_again), "{mode:?}: the calls are those reported: {mended:?}");
    // A broken call's sentence is no JSON, and so would be replaced by the sentence that says that.
    let has_sentence = whole.len() < mended.outcome.calls.len() || holds(b"so it was not run.");
    assert!(has_sentence || again.bytes == mended.bytes, "{mode:?}: nothing is left to mend: {mended:?} {again:?}");
}

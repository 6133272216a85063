//! Relays the wires whose frames are all alike: a list of choices, each with some content and perhaps a finish reason.
//!
//! Calls are cut out of their frames and sent whole. A finish reason waits behind any call that is still to be sent.

use std::collections::BTreeSet;

use super::output::{Held, Output};
use super::{Context, Failure, Fate, Writer};
use crate::Map;
use crate::calls::{Call, Verdict};
use crate::event::Fault;
use crate::json::Value;
use crate::json::write::{self, Edits, Members, new_object};
use crate::reply::{Choice, Reply, Touch};
use crate::sse::blocks::{Block, Content};
use crate::stream::Payload;

/// How a wire spells its chunks.
pub trait Spelling: Default + Send + Sync {
    const CHOICES: &str;
    const FINISH_REASON: &str;
    const USAGE: &str;
    /// Whether its clients can be sent `[DONE]`, which ends a reply that has no finish reason.
    const TAKES_DONE: bool;

    fn is_sound(block: &Block) -> bool;
    /// The name that a block keeps when it is framed anew.
    fn event<'a>(_block: &Block<'a>) -> &'a [u8] {
        b""
    }
    fn choice_index(choice: Value, place: i64) -> i64;
    /// Whether the decoder takes this as a finish reason.
    fn finishes(word: Value) -> bool {
        !word.body().is_empty()
    }
    /// Whether a choice has anything for the client but calls and a finish reason.
    fn has_content(choice: Value) -> bool;
    fn cut_out_calls(choice: Value, edits: &mut Edits);
    /// Adds what a chunk lacks that the SDK would stop at, and so lose the calls.
    fn complete(_chunk: Value, _edits: &mut Edits) {}
    /// The members of a chunk that each new chunk repeats.
    fn copy_envelope(chunk: Value, envelope: &mut Members);
    /// Whether a chunk holds just these calls, each as it would be written.
    fn is_standard(_chunk: Value, _calls: &[Call]) -> bool {
        false
    }
    /// Sees each choice that is sent on.
    fn sent(&mut self, _choice: Value, _index: i64) {}
    /// Sees each choice whose calls are cut out.
    fn withheld(&mut self, _index: i64, _writer: &mut ChunkWriter) {}
    /// `number` counts the calls that its choice has been sent.
    fn write_call(call: &Call, number: i64, writer: &mut ChunkWriter);
    fn write_no_content(choice: &mut Members);
    fn finish_reason(choice: &Choice) -> &str;
    fn write_error(failure: &Failure, error: &mut Members);
}

/// Copies the members that fit in an envelope. It is repeated for every call, so a long one would multiply the output.
pub fn copy_what_fits(chunk: Value, except: &[&str], envelope: &mut Members) {
    const LONGEST_ENVELOPE: usize = 4096;
    let mut room = LONGEST_ENVELOPE;
    for member in chunk.members().filter(|member| !member.key_in(except)) {
        if let Some(left) = room.checked_sub(member.key_body().len() + member.raw().len()) {
            envelope.raw(member.key_body(), member.raw());
            room = left;
        }
    }
}

pub struct ChunkWriter<'a> {
    out: &'a mut Output,
    envelope: &'a [u8],
    list: &'static str,
}

impl ChunkWriter<'_> {
    pub fn chunk(&mut self, index: i64, fill: impl FnOnce(&mut Members)) {
        self.chunk_with(index, fill, |_| {});
    }

    fn chunk_with(&mut self, index: i64, fill: impl FnOnce(&mut Members), beside: impl FnOnce(&mut Members)) {
        self.out.object("", |chunk| {
            let choices = chunk.extend(self.envelope).key(self.list);
            choices.push(b'[');
            write::object(choices, |choice| fill(choice.int("index", index)));
            choices.push(b']');
            beside(chunk);
        });
    }
}

#[derive(Default)]
pub struct Chunks<S> {
    spelling: S,
    envelope: Vec<u8>,
    /// The first call that has been neither sent nor given up.
    next_call: usize,
    sent_calls: Map<i64, i64>,
    /// A frame with a finish reason and those after it, their calls cut out.
    held: Vec<Held>,
    /// The choices that must yet be sent a finish reason.
    owed_reasons: BTreeSet<i64>,
    /// The latest usage was cut, or has chunks after it. OpenAI's SDK keeps that of the last chunk.
    owes_usage: bool,
}

fn choices<S: Spelling>(chunk: Value) -> impl Iterator<Item = (i64, Value)> {
    let listed = chunk.get(S::CHOICES).items().zip(0..).filter(|(choice, _)| choice.is_object());
    listed.map(|(choice, place)| (S::choice_index(choice, place), choice))
}

fn finishing<S: Spelling>(chunk: Value) -> impl Iterator<Item = (i64, Value)> {
    choices::<S>(chunk)
        .map(|(index, choice)| (index, choice.get(S::FINISH_REASON)))
        .filter(|&(_, word)| S::finishes(word))
}

fn has_content<S: Spelling>(chunk: Value) -> bool {
    choices::<S>(chunk).any(|(_, choice)| S::has_content(choice))
}

fn calls_cut_out<S: Spelling>(chunk: Value) -> Edits {
    let mut edits = Edits::new();
    choices::<S>(chunk).for_each(|(_, choice)| S::cut_out_calls(choice, &mut edits));
    edits
}

impl<S: Spelling> Chunks<S> {
    fn send(&mut self, payload: Payload, mut edits: Edits, cx: &mut Context) -> Fate {
        if !cx.reply.calls.is_empty() {
            S::complete(payload.root, &mut edits);
        }
        let [listed, usage] = payload.root.pick([S::CHOICES, S::USAGE]);
        for (choice, place) in listed.items().zip(0..) {
            self.spelling.sent(choice, S::choice_index(choice, place));
        }
        self.owes_usage &= usage.is_empty();
        let sound = S::is_sound(payload.block);
        let fate = if sound && edits.is_empty() { Fate::Passed } else { Fate::Other };
        cx.out.pass(payload.block, sound, S::event(payload.block), edits);
        fate
    }

    /// Sends a frame with its finish reasons, which are made to agree with the calls.
    fn send_finish(&mut self, payload: Payload, cx: &mut Context) {
        let mut edits = Edits::new();
        for (index, word) in finishing::<S>(payload.root) {
            self.owed_reasons.remove(&index);
            let choice = cx.reply.choice(index);
            if choice.roster.opened > 0 && word.text() != S::finish_reason(choice) {
                let mut agreed = Vec::new();
                write::quote(S::finish_reason(choice).as_bytes(), &mut agreed);
                edits.push((word.range(), agreed));
            }
        }
        self.send(payload, edits, cx);
    }

    /// Sends the held frames: as the end, or without their finish reasons, which have proved early or untrue.
    fn release(&mut self, as_the_end: bool, cx: &mut Context) {
        for held in std::mem::take(&mut self.held) {
            cx.reply.budget.release(held.size());
            held.read(|payload| {
                if as_the_end {
                    return self.send_finish(payload, cx);
                }
                let mut edits = Edits::new();
                for (index, word) in finishing::<S>(payload.root) {
                    self.owed_reasons.insert(index);
                    edits.push((word.range(), b"null".into()));
                }
                if edits.is_empty() || has_content::<S>(payload.root) {
                    self.send(payload, edits, cx);
                } else {
                    self.owes_usage = true;
                }
            });
        }
    }

    fn hold(&mut self, block: &Block, reply: &mut Reply) -> Result<Fate, Fault> {
        self.held.push(Held::of(block));
        reply.budget.charge(self.held.last().map_or(0, Held::size)).map(|()| Fate::Other)
    }

    fn keep_envelope(&mut self, chunk: Value) {
        if self.envelope.is_empty() {
            self.envelope = new_object(|envelope| S::copy_envelope(chunk, envelope));
        }
    }

    fn send_settled_calls(&mut self, cx: &mut Context) {
        let mut writer = ChunkWriter { out: cx.out, envelope: &self.envelope, list: S::CHOICES };
        for call in cx.reply.calls[self.next_call..].iter().take_while(|call| !call.is_open()) {
            self.next_call += 1;
            self.owed_reasons.insert(call.choice);
            if call.verdict == Verdict::Whole {
                let sent = self.sent_calls.entry(call.choice).or_default();
                S::write_call(call, *sent, &mut writer);
                *sent += 1;
                self.owes_usage = true;
            }
        }
    }

    fn frame_with_calls(&mut self, payload: Payload, cx: &mut Context) -> Result<Fate, Fault> {
        let chunk = payload.root;
        self.keep_envelope(chunk);
        let before = cx.out.bytes.len();
        self.release(false, cx);
        let mut writer = ChunkWriter { out: cx.out, envelope: &self.envelope, list: S::CHOICES };
        choices::<S>(chunk).for_each(|(index, _)| self.spelling.withheld(index, &mut writer));
        if finishing::<S>(chunk).next().is_some() {
            let mut rest = Vec::new();
            write::splice(&payload.block.payload, calls_cut_out::<S>(chunk), &mut rest);
            self.send_settled_calls(cx);
            return self.hold(&Block { content: Content::Data, payload: rest.into(), ..Block::default() }, cx.reply);
        }
        if has_content::<S>(chunk) {
            self.send(payload, calls_cut_out::<S>(chunk), cx);
        } else {
            self.owes_usage = true;
        }
        self.send_settled_calls(cx);
        Ok(if cx.out.bytes.len() == before { Fate::Dropped } else { Fate::Other })
    }

    fn write_what_is_owed(&mut self, cx: &mut Context) {
        if !S::TAKES_DONE && cx.reply.first_choice.provider_reason.is_empty() {
            self.owed_reasons.insert(0);
        }
        let mut writer = ChunkWriter { out: cx.out, envelope: &self.envelope, list: S::CHOICES };
        let usage = Some(cx.reply.usage.clone()).filter(|usage| !usage.is_empty());
        let add_usage = |chunk: &mut Members| usage.iter().for_each(|usage| _ = chunk.raw(S::USAGE, usage));
        if self.owed_reasons.is_empty() && self.owes_usage && usage.is_some() {
            writer.chunk_with(cx.reply.first_seen_choice(), S::write_no_content, add_usage);
        }
        for &index in self.owed_reasons.iter() {
            let word = S::finish_reason(cx.reply.choice(index));
            writer.chunk_with(index, |choice| S::write_no_content(choice.string(S::FINISH_REASON, word)), add_usage);
        }
    }
}

impl<S: Spelling> Writer for Chunks<S> {
    fn frame(&mut self, payload: Payload, cx: &mut Context) -> Result<Fate, Fault> {
        let chunk = payload.root;
        if cx.reply.touch != Touch::Nothing {
            let unsent = &cx.reply.calls[self.next_call..];
            if cx.refusal.is_some() || !self.held.is_empty() || !S::is_standard(chunk, unsent) {
                return self.frame_with_calls(payload, cx);
            }
            self.next_call = cx.reply.calls.len();
        }
        if !self.held.is_empty() && has_content::<S>(chunk) {
            self.release(false, cx);
        }
        let calls_wait = self.next_call < cx.reply.calls.len() || cx.refusal.is_some();
        if !self.held.is_empty() || calls_wait && finishing::<S>(chunk).next().is_some() {
            return self.hold(payload.block, cx.reply);
        }
        if !self.owed_reasons.is_empty() {
            finishing::<S>(chunk).for_each(|(index, _)| _ = self.owed_reasons.remove(&index));
        }
        Ok(self.send(payload, Edits::new(), cx))
    }

    fn end(&mut self, last: Option<Payload>, cx: &mut Context) -> Option<Failure> {
        self.keep_envelope(last.map_or(Value::default(), |last| last.root));
        // A fault may have come in the very frame that opened a call.
        let mut writer = ChunkWriter { out: cx.out, envelope: &self.envelope, list: S::CHOICES };
        cx.reply.calls[self.next_call..].iter().for_each(|call| self.spelling.withheld(call.choice, &mut writer));
        let failure = cx.failure(last);
        if cx.reply.fault.is_some() || failure.is_some() {
            self.release(false, cx);
        }
        self.send_settled_calls(cx);
        self.release(true, cx);
        match last {
            _ if failure.is_some() => {}
            Some(last) => self.send_without_calls(last, cx),
            None => self.write_what_is_owed(cx),
        }
        failure
    }

    fn send_without_calls(&mut self, payload: Payload, cx: &mut Context) {
        cx.out.pass(
            payload.block,
            S::is_sound(payload.block),
            S::event(payload.block),
            calls_cut_out::<S>(payload.root),
        );
    }

    fn write_error(&mut self, failure: &Failure, out: &mut Output) {
        out.object("", |frame| _ = frame.object("error", |error| S::write_error(failure, error)));
    }
}

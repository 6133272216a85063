//! Bytes in, bytes out, for clients that can only append: each call is held back and sent whole.
//!
//! `chunks` serves the wires whose frames are all alike (Chat, Gemini), and `sequence` those that number their
//! blocks (Responses, Anthropic). A wire's own file says only how its frames are spelled.

mod anthropic;
mod chat;
mod chunks;
mod gemini;
mod output;
mod responses;
mod sequence;

use output::{Output, read_again};

use crate::calls::{Broken, Call, Verdict};
use crate::event::{Event, Fault, FaultKind, Item, Reason, SENT_CALLS_ARE_WHOLE};
use crate::json::{Value, write};
use crate::limits::Limits;
use crate::reply::{Ending, Options, Reply, Touch};
use crate::shortcut::Repeat;
use crate::sse::blocks::{Block, Content};
use crate::stream::{DONE, Payload, Stream, Tap};
use crate::wires::Wire;

pub enum Question<'a> {
    Call(&'a Call),
    Item(&'a Item),
}

/// Sees each call before any of it is sent, and refuses it by returning the message for the client.
pub type Hook<'a> = Option<&'a mut dyn FnMut(Question) -> Option<String>>;

/// An error of our own, for a wire to spell.
struct Failure {
    code: &'static str,
    message: String,
    follows_calls: bool,
}

impl Failure {
    /// The members that an error has on every wire.
    fn describe(&self, error: &mut write::Members) {
        error.string("message", &self.message);
        if self.follows_calls {
            error.raw(SENT_CALLS_ARE_WHOLE, "true");
        }
    }
}

const REFUSED: &str = "tool_call_refused";

/// What became of a frame, and so of those that only repeat it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Passed,
    Dropped,
    /// Each repeat must be looked at.
    Other,
}

/// What a writer works with.
struct Context<'a, 'hook> {
    reply: &'a mut Reply,
    out: &'a mut Output,
    hook: &'a mut Hook<'hook>,
    refusal: &'a mut Option<String>,
}

impl Context<'_, '_> {
    fn allows(&mut self, item: Item) -> bool {
        let refusal = self.hook.as_mut().and_then(|hook| hook(Question::Item(&item)));
        refusal.map(|message| self.refusal.get_or_insert(message)).is_none()
    }

    /// The error that a finished stream must end with, if it needs one of ours.
    fn failure(&mut self, last: Option<Payload>) -> Option<Failure> {
        let follows_calls = self.reply.calls.iter().any(|call| call.verdict == Verdict::Whole);
        let failure = |code, message| Some(Failure { code, message, follows_calls });
        if let Some(Fault { kind, message }) = self.reply.fault.clone() {
            return match kind {
                FaultKind::Provider if last.is_some_and(reaches_the_client) => None,
                FaultKind::Provider => failure("provider_error", read_again(message.as_bytes(), provider_message)),
                FaultKind::Protocol => failure("protocol_error", message),
                FaultKind::Truncated => failure("stream_truncated", message),
                FaultKind::Limit => failure("limit_exceeded", message),
            };
        }
        if let Some(message) = self.refusal.clone().filter(|_| !self.reply.reason().admits_a_cut()) {
            return failure(REFUSED, message);
        }
        // A withdrawn call is no loss, unless the reply then asks for calls and has none.
        let lacks_calls = !follows_calls && self.reply.reason() == Reason::ToolCalls;
        (0..self.reply.calls.len()).find_map(|call| {
            let Call { verdict: Verdict::Broken(reason), choice, index, withdrawn, .. } = self.reply.calls[call] else {
                return None;
            };
            if withdrawn && !lacks_calls {
                return None;
            }
            let message = format!("tool call {index} is broken ({}), and was not sent", reason.name());
            failure("broken_tool_call", message).filter(|_| !self.reply.choice(choice).reason().admits_a_cut())
        })
    }
}

/// Whether a client that is sent this frame, in which the provider reports an error, will see one.
fn reaches_the_client(payload: Payload) -> bool {
    let [error, kind, response, candidates] = payload.root.pick(["error", "type", "response", "candidates"]);
    let framed = payload.block.content != Content::Error;
    framed && (!error.or(response).or(candidates).is_empty() || payload.block.standard || kind.is("error"))
}

fn provider_message(error: Value) -> String {
    let [message, detail] = error.pick(["message", "detail"]);
    let words = [error, message, detail].into_iter().find(|value| !value.body().is_empty());
    words.map_or("the provider reported an error with no message".into(), |words| words.text().into_owned())
}

/// Turns one wire's frames into what its clients can take.
trait Writer: Send + Sync {
    /// A frame in the course of the reply.
    fn frame(&mut self, payload: Payload, cx: &mut Context) -> Result<Fate, Fault>;

    /// A frame that repeats one that passed.
    #[inline]
    fn pass_repeat(&mut self, repeat: &Repeat, out: &mut Output) {
        out.bytes.extend_from_slice(repeat.raw);
    }

    /// Sends all that still waits. `last` is the frame that the reply finished with, if it had one.
    /// Returns the failure to end with; without one, it has written the end.
    fn end(&mut self, last: Option<Payload>, cx: &mut Context) -> Option<Failure>;

    /// A frame that the reply finished with, or that follows the provider's error. No unsent part of a call goes out.
    fn send_without_calls(&mut self, payload: Payload, cx: &mut Context);

    fn write_error(&mut self, failure: &Failure, out: &mut Output);
}

struct Progress {
    writer: Box<dyn Writer>,
    out: Output,
    refusal: Option<String>,
    /// What becomes of a frame that repeats the last one.
    fate: Fate,
    /// Gemini's SDK trips on any line but data.
    takes_comments: bool,
    reviewed_events: usize,
    /// The bytes of the items that have not been taken.
    item_bytes: usize,
    ended: bool,
    failed: bool,
}

struct Session<'a, 'hook> {
    progress: &'a mut Progress,
    hook: Hook<'hook>,
}

impl<'hook> Session<'_, 'hook> {
    fn write<T>(&mut self, reply: &mut Reply, write: impl FnOnce(&mut dyn Writer, &mut Context) -> T) -> T {
        let Progress { writer, out, refusal, .. } = self.progress;
        write(&mut **writer, &mut Context { reply, out, hook: &mut self.hook, refusal })
    }

    /// Puts newly settled calls to the hook, and charges for new items until they are taken.
    fn review(&mut self, reply: &mut Reply) -> Result<(), Fault> {
        let mut item_bytes = 0;
        for event in &reply.events.list[self.progress.reviewed_events..] {
            match (event, &mut self.hook) {
                (Event::Item(item), _) => item_bytes += item.json.len(),
                (Event::Notice { call: None, .. }, _) => item_bytes += size_of::<u64>(),
                (&Event::Settled { call }, Some(hook)) if reply.calls[call].verdict == Verdict::Whole => {
                    if let Some(message) = hook(Question::Call(&reply.calls[call])) {
                        reply.calls[call].verdict = Verdict::Broken(Broken::Refused);
                        self.progress.refusal.get_or_insert(message);
                    }
                }
                _ => {}
            }
        }
        self.progress.reviewed_events = reply.events.list.len();
        self.progress.item_bytes += item_bytes;
        reply.budget.charge(item_bytes)
    }

    fn write_end(&mut self, last: Option<Payload>, reply: &mut Reply) {
        // The reply has finished, so nothing more can be held whatever the budget says.
        _ = self.review(reply);
        self.progress.ended = true;
        if let Some(failure) = self.write(reply, |writer, cx| writer.end(last, cx)) {
            self.progress.writer.write_error(&failure, &mut self.progress.out);
            self.progress.failed = true;
        }
    }
}

impl Tap for Session<'_, '_> {
    #[inline]
    fn wants_more(&self, _: &Reply) -> bool {
        !self.progress.failed
    }

    fn stop(&mut self) {
        self.progress.failed = true;
    }

    fn filler(&mut self, block: &Block, reply: &mut Reply) {
        let blank = block.raw.iter().all(|byte| matches!(byte, b'\n' | b'\r'));
        // The SDKs trip on a BOM, and half a line would run into the error that follows it.
        let harmless = block.content != Content::Bom && (!block.cut || reply.finished);
        if harmless && (blank || self.progress.takes_comments) {
            self.progress.out.pass(block, true, b"", write::Edits::new());
        }
    }

    fn payload(&mut self, payload: Payload, reply: &mut Reply) -> bool {
        if self.progress.ended {
            if reply.fault.is_some() {
                self.write(reply, |writer, cx| writer.send_without_calls(payload, cx));
            }
            return false;
        }
        if reply.finished {
            self.write_end(Some(payload), reply);
            return false;
        }
        match self.review(reply).and_then(|()| self.write(reply, |writer, cx| writer.frame(payload, cx))) {
            Ok(fate) => self.progress.fate = fate,
            Err(fault) => {
                reply.finish(Ending::Fault(fault));
                self.write_end(None, reply);
                return false;
            }
        }
        if self.progress.fate == Fate::Dropped && reply.touch == Touch::LaterPiece && self.progress.takes_comments {
            self.progress.out.heartbeat();
        }
        self.progress.fate != Fate::Other
    }

    #[inline]
    fn repeat(&mut self, repeat: &Repeat) {
        let progress = &mut *self.progress;
        if progress.fate == Fate::Passed {
            progress.writer.pass_repeat(repeat, &mut progress.out);
        } else if progress.takes_comments {
            progress.out.heartbeat();
        }
    }

    fn end(&mut self, done: Option<&Block>, reply: &mut Reply) {
        if !self.progress.ended {
            self.write_end(None, reply);
        }
        // Gemini's SDK parses every frame, and Anthropic's every one with a name, which would cost it the calls.
        let is_read = |block: &&Block| {
            reply.wire == Wire::Gemini
                || reply.wire == Wire::Anthropic && !block.event.is_empty() && !reply.calls.is_empty()
        };
        match done.filter(|block| !self.progress.failed && !is_read(block)) {
            Some(block) if block.standard => self.progress.out.bytes.extend_from_slice(block.raw),
            Some(_) => self.progress.out.frame(b"", |out| out.extend_from_slice(DONE)),
            None => {}
        }
    }
}

/// Bytes gather in `output` until `clear_output`, and events in `reply().events` until `clear_events`.
pub struct Relay {
    stream: Stream,
    progress: Progress,
}

impl Relay {
    pub fn new(wire: Wire, limits: Limits) -> Self {
        let writer: Box<dyn Writer> = match wire {
            Wire::Responses => Box::<responses::Responses>::default(),
            Wire::Chat => Box::<chunks::Chunks<chat::Chat>>::default(),
            Wire::Anthropic => Box::<anthropic::Anthropic>::default(),
            Wire::Gemini => Box::<chunks::Chunks<gemini::Gemini>>::default(),
        };
        let progress = Progress {
            writer,
            out: Output::default(),
            refusal: None,
            fate: Fate::Other,
            takes_comments: wire != Wire::Gemini,
            reviewed_events: 0,
            item_bytes: 0,
            ended: false,
            failed: false,
        };
        Self { stream: Stream::new(wire, Options { text: false, previews: false, turn: false }, limits), progress }
    }

    #[inline]
    pub fn feed(&mut self, chunk: &[u8], hook: Hook) {
        self.progress.out.prepare(chunk.len());
        self.stream.feed(chunk, &mut Session { progress: &mut self.progress, hook });
    }

    pub fn close(&mut self, hook: Hook) {
        self.progress.out.prepare(0);
        self.stream.close(&mut Session { progress: &mut self.progress, hook });
    }

    /// Ends the stream with an error, unless it has ended.
    pub fn abort(&mut self, message: &str, hook: Hook) {
        self.stream
            .finish(Ending::Fault(Fault::truncated(message)), &mut Session { progress: &mut self.progress, hook });
    }

    /// Whether the relay has ended the stream itself, and will give no more bytes.
    #[inline]
    pub fn failed(&self) -> bool {
        self.progress.failed
    }

    #[inline]
    pub fn output(&self) -> &[u8] {
        &self.progress.out.bytes
    }

    #[inline]
    pub fn clear_output(&mut self) {
        self.progress.out.clear();
    }

    pub fn reply(&self) -> &Reply {
        &self.stream.reply
    }

    pub fn clear_events(&mut self) {
        self.stream.reply.events.clear();
        self.stream.reply.budget.release(std::mem::take(&mut self.progress.item_bytes));
        self.progress.reviewed_events = 0;
    }
}

/// The members that OpenAI's errors have.
fn write_openai_error(failure: &Failure, error: &mut write::Members) {
    let kind = if failure.code == REFUSED { "permission_error" } else { "server_error" };
    failure.describe(error.string("type", kind).string("code", failure.code).raw("param", "null"));
}

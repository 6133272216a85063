//! Anthropic's Messages wire.

use std::borrow::Cow;

use super::{Read, Unfolding, check_for_error, count, read_index, text_piece};
use crate::calls::arguments::check_object;
use crate::calls::{Call, Piece};
use crate::event::{Fault, Reason, TextKind, Tokens};
use crate::json::write::{self, Members, new_object};
use crate::json::{Document, Draft, Value, scan, string};
use crate::limits::Limits;
use crate::reply::{Label, Reply};
use crate::shortcut::{Target, Vouched};
use crate::stream::Payload;
use crate::turn::Part;
use crate::{Map, Set};

/// Merged usage is tidied of its overwritten members once it is this long, and twice as long as when last tidied.
const LONGEST_UNTIDY_USAGE: usize = 2048;

pub(crate) fn event_type<'a>(payload: Payload<'a>, kind: Value<'a>) -> Cow<'a, [u8]> {
    if kind.is_string() { kind.name() } else { Cow::Borrowed(payload.block.event) }
}

enum Block {
    Call(usize),
    /// A tool that the provider runs: the block as it started, its input so far, and its part of the turn.
    Server {
        start: Vec<u8>,
        input: Vec<u8>,
        part: Option<usize>,
    },
    /// Any other block is only followed for the turn.
    Kept(usize),
}

#[derive(Default)]
pub(crate) struct Decoder {
    started: bool,
    blocks: Map<i64, Block>,
    /// The block that an event with no index is about.
    latest: i64,
    tidy_usage_bytes: usize,
    calls_before_fallback: usize,
}

impl Decoder {
    pub fn read(&mut self, payload: Payload, reply: &mut Reply, vouched: &mut Vouched) -> Result<Read, Fault> {
        let root = payload.root;
        let [kind, index, delta, block, message, usage, error] =
            root.pick(["type", "index", "delta", "content_block", "message", "usage", "error"]);
        check_for_error(payload, error, kind)?;
        let index = read_index(index)?.unwrap_or(self.latest);
        match &*event_type(payload, kind) {
            b"content_block_delta" => {
                if let Some((piece, target)) = self.add_delta(index, delta, reply)? {
                    vouched.piece(piece, target).padding(root);
                }
            }
            b"content_block_start" => self.start_block(index, block, reply)?,
            b"content_block_stop" => self.stop_block(index, root.get("incomplete").is_true(), reply)?,
            b"message_start" => return self.start_message(message, reply),
            b"message_delta" => {
                merge_usage(usage, &mut self.tidy_usage_bytes, reply)?;
                set_reason(delta.get("stop_reason"), reply);
            }
            b"message_stop" => return Ok(Read::Terminal),
            b"message" => return unfold(root, true, reply.budget.limits),
            _ => {}
        }
        Ok(Read::Done)
    }

    fn start_message(&mut self, message: Value, reply: &mut Reply) -> Result<Read, Fault> {
        let [id, model, usage, content, stop_reason] = message.pick(["id", "model", "usage", "content", "stop_reason"]);
        let has_blocks = content.items().next().is_some();
        if self.started {
            if id.text() != reply.response_id {
                return Err(Fault::protocol("a second message started in the same stream"));
            }
            if has_blocks {
                reply.touch();
            }
        } else if has_blocks {
            return unfold(message, false, reply.budget.limits);
        } else {
            self.started = true;
            reply.identify(id, model);
            reply.set_usage(usage);
            if reply.first_choice.provider_reason.is_empty() {
                set_reason(stop_reason, reply);
            }
        }
        Ok(Read::Done)
    }

    fn start_block(&mut self, index: i64, block: Value, reply: &mut Reply) -> Result<(), Fault> {
        let [kind, id, name, input, text, thinking] = block.pick(["type", "id", "name", "input", "text", "thinking"]);
        self.latest = index;
        self.blocks.remove(&index);
        let kind = kind.text();
        if kind == "tool_use" {
            let call = reply.open_call(0, Some(index), false)?;
            reply.keep_call(call);
            self.blocks.insert(index, Block::Call(call));
            reply.label_call(call, &id.text(), &name.text())?;
            reply.keep_extra(call, 0, block, &["type", "id", "name", "input"])?;
            return reply.open_arguments(call, input);
        }
        if kind.ends_with("_tool_use") {
            let part = reply.keep_part(0, Value::default())?;
            self.blocks.insert(index, Block::Server { start: block.raw().into(), input: Vec::new(), part });
            return reply.budget.charge(block.raw().len());
        }
        if kind.ends_with("_tool_result") {
            reply.add_item(&kind, block.raw(), false);
        } else if kind == "fallback" {
            reply.model = block.get("to").get("model").text().into_owned();
            (self.calls_before_fallback..reply.calls.len()).for_each(|call| reply.withdraw_call(call));
            self.calls_before_fallback = reply.calls.len();
        }
        if let Some(part) = reply.keep_part(0, block)? {
            self.blocks.insert(index, Block::Kept(part));
        }
        reply.add_text(TextKind::Text, 0, text_piece(text), None)?;
        reply.add_text(TextKind::Reasoning, 0, text_piece(thinking), None)
    }

    /// Returns the delta's piece and where it went, if that is all there was to it.
    fn add_delta<'a>(
        &mut self,
        index: i64,
        delta: Value<'a>,
        reply: &mut Reply,
    ) -> Result<Option<(Value<'a>, Target)>, Fault> {
        let [kind, text, thinking, json] = delta.pick(["type", "text", "thinking", "partial_json"]);
        let (kind, key, piece) = match &*kind.word() {
            b"input_json_delta" => {
                return Ok(self.add_input(index, Piece::of(json), reply)?.map(|target| (json, target)));
            }
            b"text_delta" => (TextKind::Text, "text", text),
            b"thinking_delta" => (TextKind::Reasoning, "thinking", thinking),
            _ => return self.keep_delta(index, delta, reply).map(|()| None),
        };
        // Text is kept even if its block never started.
        if !self.blocks.contains_key(&index)
            && let Some(part) = reply.keep_part(0, Value::default())?
        {
            reply.grow_part(part, 0)?.member("type").append(key.as_bytes());
            self.blocks.insert(index, Block::Kept(part));
        }
        let slot = if let Some(&Block::Kept(part)) = self.blocks.get(&index) { Some((part, key)) } else { None };
        reply.add_text(kind, 0, text_piece(piece), slot)?;
        Ok(Some((piece, Target::Text { kind, choice: 0, slot })))
    }

    /// A citation is added to its block; a signature, a compaction and the like replace what it has.
    fn keep_delta(&mut self, index: i64, delta: Value, reply: &mut Reply) -> Result<(), Fault> {
        if let Some(&Block::Kept(part)) = self.blocks.get(&index) {
            let block = reply.grow_part(part, delta.raw().len())?;
            for member in delta.members().filter(|member| !member.key_in(&["type"])) {
                match &*member.key_text() {
                    "citation" => block.member("citations").list().push(Draft::of(member, 0)),
                    key => *block.member(key) = Draft::of(member, 0),
                }
            }
        }
        Ok(())
    }

    pub fn add_input(&mut self, index: i64, piece: Piece, reply: &mut Reply) -> Result<Option<Target>, Fault> {
        match self.blocks.get_mut(&index) {
            Some(Block::Server { input, .. }) => {
                let before = input.len();
                piece.decode_into(input);
                reply.budget.charge(input.len() - before).map(|()| Some(Target::ServerInput(index)))
            }
            Some(&mut Block::Call(call)) if reply.calls[call].is_open() => {
                reply.touch_call(0);
                reply.add_piece(call, piece).map(|()| Some(Target::Call(call)))
            }
            _ if scan::trim(&piece.decode()).is_empty() => {
                reply.touch();
                Ok(None)
            }
            Some(Block::Call(_)) => Err(Fault::protocol("arguments arrived for a call that had already ended")),
            _ => Err(Fault::protocol("arguments arrived for a block that never started")),
        }
    }

    fn stop_block(&mut self, index: i64, incomplete: bool, reply: &mut Reply) -> Result<(), Fault> {
        if let Some(&Block::Call(call)) = self.blocks.get(&index) {
            reply.touch();
            if incomplete {
                reply.withdraw_call(call);
            }
            reply.close_call(call);
            return Ok(());
        }
        match self.blocks.remove(&index) {
            Some(Block::Kept(part)) if incomplete => *reply.grow_part(part, 0)? = Draft::Unset,
            Some(Block::Server { start, input, part }) => {
                reply.budget.release(start.len() + input.len());
                let Some((kind, block)) = server_block(&start, &input, reply).filter(|_| !incomplete) else {
                    reply.drop_item();
                    return Ok(());
                };
                reply.add_item(&kind, &block, false);
                if let Some(part) = part {
                    let kept = reply.grow_part(part, block.len())?;
                    *kept =
                        Document::parse(&block, usize::MAX).map_or(Draft::Unset, |block| Draft::of(block.root(), 1));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// The type and the JSON of a provider-run tool's block, if its input is whole.
fn server_block(start: &[u8], input: &[u8], reply: &Reply) -> Option<(String, Vec<u8>)> {
    let max_depth = reply.budget.limits.depth;
    let document = Document::parse(start, max_depth).ok()?;
    let mut edits = Vec::new();
    if !scan::trim(input).is_empty() {
        check_object(input, max_depth).ok().filter(|()| string::is_utf8(input))?;
        edits.push(write::set_member(document.root(), "input", input.into()));
    }
    let mut block = Vec::new();
    write::splice(start, edits, &mut block);
    Some((document.root().get("type").text().into_owned(), block))
}

fn set_reason(word: Value, reply: &mut Reply) {
    let reason = match &*word.word() {
        b"" => return,
        b"end_turn" | b"stop_sequence" => Reason::Stop,
        b"tool_use" => Reason::ToolCalls,
        b"max_tokens" | b"model_context_window_exceeded" => Reason::Length,
        b"refusal" => Reason::ContentFilter,
        _ => Reason::Other,
    };
    reply.set_reason(0, reason, &word.text(), Label::Final);
}

/// Later figures replace earlier ones field by field. They are simply written after them, as the last key counts.
fn merge_usage(usage: Value, tidy_bytes: &mut usize, reply: &mut Reply) -> Result<(), Fault> {
    if usage.members().all(|member| member.is_null()) {
        return Ok(());
    }
    let closing_brace = reply.usage.pop();
    let seam = reply.usage.len();
    write::object(&mut reply.usage, |later| {
        for member in usage.members().filter(|member| !member.is_null()) {
            later.raw(member.key_body(), member.raw());
        }
    });
    if closing_brace.is_some() {
        reply.usage[seam] = b',';
    }
    if reply.usage.len() > LONGEST_UNTIDY_USAGE.max(2 * *tidy_bytes) {
        let tidy = Document::parse(&reply.usage, usize::MAX).map(|merged| Draft::of(merged.root(), 1).to_json());
        reply.usage = tidy.unwrap_or_default();
        *tidy_bytes = reply.usage.len();
    }
    if reply.usage.len() > reply.budget.limits.frame_bytes { Err(reply.budget.limits.frame_fault()) } else { Ok(()) }
}

pub(super) fn tokens(usage: Value) -> Tokens {
    let [input, output, read, written, details] = usage.pick([
        "input_tokens",
        "output_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
        "output_tokens_details",
    ]);
    let (cached, cache_write, reasoning) = (count([read]), count([written]), count([details.get("thinking_tokens")]));
    Tokens { input: count([input]) + cached + cache_write, output: count([output]), cached, cache_write, reasoning }
}

/// The members of a `tool_use` block with this input.
pub(crate) fn write_call(call: &Call, input: &[u8], block: &mut Members) {
    block.string("type", "tool_use").string("id", &call.id).string("name", &call.name).raw("input", input);
    call.extra[0].write_members(block, &[]);
}

/// The parts that the API takes back. It refuses empty text, and from before a fallback, thinking and unanswered tools.
fn returnable_parts(parts: &[Part]) -> impl Iterator<Item = &Part> {
    fn spelled<'a>(part: &'a Part, key: &str) -> &'a [u8] {
        if let Part::Json(block) = part { block.spelling(key) } else { b"" }
    }
    let fallback = parts.iter().rposition(|part| spelled(part, "type") == b"fallback").unwrap_or(0);
    let answered: Set<_> = parts.iter().map(|part| spelled(part, "tool_use_id")).collect();
    let is_refused = move |place: usize, part: &Part| match spelled(part, "type") {
        b"text" => spelled(part, "text").is_empty(),
        b"thinking" | b"redacted_thinking" | b"connector_text" => place < fallback,
        b"server_tool_use" => place < fallback && !answered.contains(spelled(part, "id")),
        _ => false,
    };
    parts.iter().enumerate().filter(move |&(place, part)| !is_refused(place, part)).map(|(_, part)| part)
}

pub(super) fn turn(reply: &Reply) -> Vec<u8> {
    let parts = returnable_parts(&reply.turn);
    let blocks = reply.write_parts(parts, |call| new_object(|block| write_call(call, call.arguments.settled(), block)));
    let message =
        new_object(|message| _ = message.string("role", "assistant").raw("content", write::new_array(&blocks)));
    write::new_array(blocks.first().map(|_| message))
}

/// The events that a message with content would have been streamed as.
fn unfold(message: Value, is_whole: bool, limits: Limits) -> Result<Read, Fault> {
    const LATE: [&str; 4] = ["content", "stop_reason", "stop_sequence", "stop_details"];
    let mut events = Unfolding::new(limits);
    let mut add = |kind: &str, fill: &dyn Fn(&mut Members)| events.add(|event| fill(event.string("type", kind)));
    add("message_start", &|event| {
        event.object("message", |start| _ = start.copy(message, &LATE).raw("content", "[]").raw("stop_reason", "null"));
    });
    for (block, index) in message.get("content").items().zip(0..) {
        let text = block.get("text");
        let empty = new_object(|empty| _ = empty.copy(block, &["text"]).string("text", ""));
        let start = if text.is_string() { &empty[..] } else { block.raw() };
        add("content_block_start", &|event| _ = event.int("index", index).raw("content_block", start));
        if text.is_string() {
            let delta = new_object(|delta| _ = delta.string("type", "text_delta").raw("text", text.raw()));
            add("content_block_delta", &|event| _ = event.int("index", index).raw("delta", &delta));
        }
        add("content_block_stop", &|event| _ = event.int("index", index));
    }
    if !message.get("stop_reason").is_null() {
        add("message_delta", &|event| {
            event.object("delta", |delta| {
                for member in message.members().filter(|member| member.key_in(&LATE[1..])) {
                    delta.raw(member.key_body(), member.raw());
                }
            });
            event.object("usage", |usage| _ = usage.copy(message.get("usage"), &[]));
        });
    }
    if is_whole {
        add("message_stop", &|_| {});
    }
    events.finish()
}

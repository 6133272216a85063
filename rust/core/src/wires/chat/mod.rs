//! OpenAI's Chat Completions wire, and its many imitations.

mod message;
mod routing;

pub(crate) use message::{call_words, turn, write_call};
use routing::{Entry, Route, Router};

use super::{Read, check_for_error, read_index, text_piece};
use crate::calls::Piece;
use crate::event::{Fault, Reason, TextKind};
use crate::json::write::{self, Members, new_object};
use crate::json::{Draft, Kind, Value};
use crate::reply::{Label, Reply};
use crate::shortcut::{Target, Vouched};
use crate::sse::blocks::Content;
use crate::stream::{DONE, Payload};

fn reason(word: &str) -> Reason {
    let is_any = |words: &[&str]| words.iter().any(|known| word.eq_ignore_ascii_case(known));
    if is_any(&["stop", "eos", "eos_token", "end_turn", "stop_sequence"]) {
        Reason::Stop
    } else if is_any(&["tool_calls", "function_call", "tool_call", "tool_use"]) {
        Reason::ToolCalls
    } else if is_any(&["length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"]) {
        Reason::Length
    } else if is_any(&["content_filter", "sensitive", "safety", "refusal"]) {
        Reason::ContentFilter
    } else {
        Reason::Other
    }
}

/// The pieces that a frame has added, as far as the shortcut needs to know.
#[derive(Default)]
struct Effects<'a> {
    count: usize,
    /// The fields that have grown the turn.
    kept_fields: usize,
    last: Option<(Value<'a>, Target)>,
    /// Values that differ from frame to frame, and that nothing was taken from.
    unread: [Value<'a>; 3],
}

impl<'a> Effects<'a> {
    fn add(&mut self, piece: Value<'a>, target: Option<Target>) {
        self.count += 1;
        self.last = target.map(|target| (piece, target));
    }
}

#[derive(Default)]
pub(crate) struct Decoder {
    router: Router,
}

impl Decoder {
    pub fn read(&mut self, payload: Payload, reply: &mut Reply, vouched: &mut Vouched) -> Result<Read, Fault> {
        let [choices, id, model, usage, groq, error, created, obfuscation, padding] =
            payload.root.pick(["choices", "id", "model", "usage", "x_groq", "error", "created", "obfuscation", "p"]);
        let bare = payload.block.content == Content::Bare;
        let marked_whole = bare && payload.root.get("object").is("chat.completion");
        if choices.items().any(|choice| is_whole_choice(choice, marked_whole)) {
            return Ok(Read::Unfolded([unfold(payload.root)].into_iter().chain(bare.then(|| DONE.into())).collect()));
        }
        reply.identify(id, model);
        message::start(reply)?;
        let usage = usage.or(groq.get("usage"));
        reply.set_usage(usage);
        let mut effects = Effects::default();
        let mut failure = Ok(());
        for choice in choices.items().filter(|choice| choice.is_object()) {
            let failed = self.read_choice(choice, reply, &mut effects)?;
            failure = failure.and(failed.map_or(Ok(()), Err));
        }
        check_for_error(payload, error, choices).and(failure)?;
        if let (1, Some((piece, target))) = (effects.count, effects.last)
            && effects.kept_fields <= usize::from(matches!(target, Target::Text { .. }))
        {
            vouched.piece(piece, target).usage(usage).ignoring([created, obfuscation, padding].map(Value::range));
            vouched.ignoring(effects.unread.iter().filter(|value| !value.is_empty()).map(|value| value.range()));
        }
        Ok(Read::Done)
    }

    /// Returns the provider's fault, if the choice reports one.
    fn read_choice<'a>(
        &mut self,
        choice: Value<'a>,
        reply: &mut Reply,
        effects: &mut Effects<'a>,
    ) -> Result<Option<Fault>, Fault> {
        let [index, delta, finish, native, error, usage, logprobs] =
            choice.pick(["index", "delta", "finish_reason", "native_finish_reason", "error", "usage", "logprobs"]);
        let index = read_index(index)?.unwrap_or(0);
        reply.see_choice(index)?;
        effects.unread[0] = logprobs;
        let has_piece = self.read_delta(index, delta, reply, effects)?;
        if reply.set_usage(usage) | !finish.is_empty() {
            effects.add(finish, None);
        }
        if !finish.body().is_empty() {
            let (mut word, native) = (finish.text(), native.text());
            if reason(&native) == Reason::Length && reason(&word) != Reason::Length {
                word = native;
            }
            reply.set_reason(index, reason(&word), &word, if has_piece { Label::Provisional } else { Label::Final });
        }
        Ok(match error.is_empty() {
            false => Some(Fault::provider(error.raw())),
            true => finish.is("error").then(|| Fault::described(None, "the provider ended the choice with an error")),
        })
    }

    /// Returns whether the delta holds part of a call.
    fn read_delta<'a>(
        &mut self,
        choice: i64,
        delta: Value<'a>,
        reply: &mut Reply,
        effects: &mut Effects<'a>,
    ) -> Result<bool, Fault> {
        let [content, refusal, reasoning_content, reasoning, reasoning_text, details, calls, legacy, executed] = delta
            .pick([
                "content",
                "refusal",
                "reasoning_content",
                "reasoning",
                "reasoning_text",
                "reasoning_details",
                "tool_calls",
                "function_call",
                "executed_tools",
            ]);
        let kept = reply.options.turn && choice == 0;
        if kept {
            message::add(delta, reply)?;
            effects.kept_fields += delta.members().filter(|&field| !message::is_idle(field)).count();
        }
        // Some servers send the same reasoning under two names.
        let spellings =
            [("reasoning_content", reasoning_content), ("reasoning", reasoning), ("reasoning_text", reasoning_text)];
        let thought = spellings.into_iter().find(|(_, value)| !value.body().is_empty());
        let texts = [
            (TextKind::Reasoning, thought),
            (TextKind::Text, Some(("content", content))),
            (TextKind::Refusal, Some(("refusal", refusal))),
        ];
        for (kind, (key, text)) in texts.into_iter().filter_map(|(kind, field)| Some((kind, field?))) {
            if !text.body().is_empty() {
                reply.add_text(kind, choice, text_piece(text), None)?;
                effects.add(text, Some(Target::Text { kind, choice, slot: kept.then_some((message::MESSAGE, key)) }));
            }
        }
        match thought {
            Some(("reasoning_content", _)) => [effects.unread[1], effects.unread[2]] = [details, reasoning],
            Some(_) => effects.unread[1] = details,
            None => {
                for [text, summary] in details.items().map(|detail| detail.pick(["text", "summary"])) {
                    reply.add_text(TextKind::Reasoning, choice, text_piece(text.or(summary)), None)?;
                    effects.add(text, None);
                }
            }
        }
        for part in content.items() {
            read_content_part(choice, part, kept, reply)?;
            effects.add(part, None);
        }
        // Groq lists a tool that it runs twice: before it has an output, and after.
        for tool in executed.items().filter(|tool| !tool.get("output").is_null()) {
            reply.add_item("executed_tool", tool.raw(), false);
            effects.add(tool, None);
        }
        if !calls.is_empty() && calls.kind() != Kind::Array {
            return Err(Fault::protocol("tool_calls is not a list"));
        }
        let legacy = Some(legacy).filter(|legacy| calls.is_empty() && !legacy.is_empty());
        let entries = calls.items().map(|entry| (entry, Value::default()));
        let mut has_piece = false;
        for (entry, function) in entries.chain(legacy.map(|function| (Value::default(), function))) {
            has_piece |= self.read_entry(choice, entry, function, reply, effects)?;
        }
        Ok(has_piece)
    }

    /// Returns whether the entry holds anything.
    fn read_entry<'a>(
        &mut self,
        choice: i64,
        entry: Value<'a>,
        legacy: Value<'a>,
        reply: &mut Reply,
        effects: &mut Effects<'a>,
    ) -> Result<bool, Fault> {
        let [index, id, function, custom] = entry.pick(["index", "id", "function", "custom"]);
        let body = function.or(custom).or(legacy);
        let [name, arguments, input] = body.pick(["name", "arguments", "input"]);
        let is_custom = function.is_empty() && !custom.is_empty();
        let arguments = if is_custom { input } else { arguments };
        let (index, piece) = (read_index(index)?, Piece::of(arguments));
        let fields = Entry { choice, index, id: id.text(), name: name.text(), piece, custom: is_custom };
        let has_piece = !piece.is_empty() || !id.is_empty() || !name.is_empty();
        if has_piece {
            reply.touch_call(choice)
        } else {
            reply.touch()
        }
        let Some(Route { call, steady }) = self.router.route(&fields, reply)? else { return Ok(false) };
        reply.keep_extra(call, 0, entry, &["index", "id", "type", "function", "custom"])?;
        reply.keep_extra(call, 1, body, &["name", "arguments", "input"])?;
        reply.add_piece(call, piece)?;
        effects.add(arguments, steady.then_some(Target::Call(call)));
        Ok(has_piece)
    }
}

/// Mistral sends content as a list of parts when its model reasons.
fn read_content_part(choice: i64, part: Value, kept: bool, reply: &mut Reply) -> Result<(), Fault> {
    let [kind, text, thinking] = part.pick(["type", "text", "thinking"]);
    match &*kind.word() {
        b"text" => {
            reply.add_text(TextKind::Text, choice, text_piece(text), kept.then_some((message::MESSAGE, "content")))?
        }
        b"thinking" => {
            for text in thinking.items().map(|inner| inner.get("text")).chain([thinking]) {
                reply.add_text(
                    TextKind::Reasoning,
                    choice,
                    text_piece(text),
                    kept.then_some((message::LISTED, "thinking")),
                )?;
            }
        }
        _ if kept => {
            reply.grow_part(message::LISTED, part.raw().len())?.member("others").list().push(Draft::of(part, 0))
        }
        _ => {}
    }
    Ok(())
}

/// Perplexity sends a `message` beside each `delta`, and a `delta` in a whole response.
#[inline]
fn is_whole_choice(choice: Value, marked_whole: bool) -> bool {
    let [message, delta] = choice.pick(["message", "delta"]);
    message.is_object() && (delta.is_null() || marked_whole)
}

/// A whole response as one chunk.
fn unfold(response: Value) -> Vec<u8> {
    let write_delta = |message: Value, delta: &mut Members| {
        let calls = message.get("tool_calls");
        if calls.kind() != Kind::Array {
            delta.copy(message, &[]);
            return;
        }
        write::array(
            delta.copy(message, &["tool_calls"]).key("tool_calls"),
            calls.items().zip(0..),
            |(call, index), out| {
                write::object(out, |entry| _ = entry.int("index", index).copy(call, &["index"]));
            },
        );
    };
    new_object(|chunk| {
        chunk.copy(response, &["object", "choices"]).string("object", "chat.completion.chunk");
        write::array(chunk.key("choices"), response.get("choices").items().zip(0..), |(choice, place), out| {
            write::object(out, |object| {
                object
                    .int("index", choice.get("index").int().unwrap_or(place))
                    .copy(choice, &["index", "message", "delta"]);
                object.object("delta", |delta| write_delta(choice.get("message"), delta));
            });
        });
    })
}

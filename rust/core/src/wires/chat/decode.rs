//! What Chat's chunks mean.

use super::routing::{Entry, Route, Router};
use super::turn::{self, LISTED, MESSAGE};
use super::unfold::unfold;
use crate::fault::Fault;
use crate::framing::{Content, DONE, Payload};
use crate::json::{Draft, Kind, Value};
use crate::model::{CallKind, CallOp, Certainty, Op, Piece, Reason, Stage, Target, TextKind};
use crate::wires::decoder::{Decoder, Read, Sink, check_for_error, read_index};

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

/// What a chunk has done, as far as the fast path needs to know.
#[derive(Default)]
struct Effects<'a> {
    count: usize,
    /// The fields that have grown the turn.
    kept_fields: usize,
    last: Option<(Value<'a>, Target)>,
    /// Values that differ from chunk to chunk, and that nothing was taken from.
    unread: [Value<'a>; 3],
}

impl<'a> Effects<'a> {
    /// A piece that the same chunk with another piece would send to the same target.
    fn add_piece(&mut self, piece: Value<'a>, target: Target) {
        self.count += 1;
        self.last = Some((piece, target));
    }

    fn add_other(&mut self) {
        self.count += 1;
        self.last = None;
    }
}

#[derive(Default)]
pub struct ChatDecoder {
    router: Router,
}

impl Decoder for ChatDecoder {
    fn read(&mut self, payload: Payload, sink: &mut Sink) -> Result<Read, Fault> {
        let [choices, id, model, usage, groq, error, created, obfuscation, padding] =
            payload.root.pick(["choices", "id", "model", "usage", "x_groq", "error", "created", "obfuscation", "p"]);
        let bare = payload.frame.content == Content::Bare;
        let marked_whole = bare && !payload.root.get("object").is("chat.completion.chunk");
        if choices.items().any(|choice| is_whole_choice(choice, marked_whole)) {
            let payloads = [unfold(payload.root, &self.router, sink)?].into_iter().chain(bare.then(|| DONE.into()));
            return Ok(Read::Unfolded(payloads.map(|payload| (Vec::new(), payload)).collect()));
        }
        sink.apply(Op::Start { id, model })?;
        let usage = sink.usage(usage.or(groq.get("usage")))?;
        let (mut effects, mut failure) = (Effects::default(), None);
        for choice in choices.items().filter(|choice| choice.is_object()) {
            let reported = self.read_choice(choice, sink, &mut effects)?;
            failure = failure.or(reported);
        }
        check_for_error(payload, error, choices).and(failure.map_or(Ok(()), Err))?;
        if let (1, Some((piece, target))) = (effects.count, effects.last)
            && effects.kept_fields <= usize::from(matches!(target, Target::Text { .. }))
        {
            sink.variables.piece(piece, target).usage(usage).ignoring([created, obfuscation, padding]);
            sink.variables.ignoring(effects.unread.into_iter().filter(|value| !value.is_empty()));
        }
        Ok(Read::Done)
    }
}

impl ChatDecoder {
    /// Returns the provider's fault, if the choice reports one.
    fn read_choice<'a>(
        &mut self,
        choice: Value<'a>,
        sink: &mut Sink,
        effects: &mut Effects<'a>,
    ) -> Result<Option<Fault>, Fault> {
        let [index, delta, finish, native, error, usage, logprobs] =
            choice.pick(["index", "delta", "finish_reason", "native_finish_reason", "error", "usage", "logprobs"]);
        let index = read_index(index)?.unwrap_or(0);
        sink.apply(Op::Choice(index))?;
        effects.unread[0] = logprobs;
        let has_part_of_a_call = self.read_delta(index, delta, sink, effects)?;
        if sink.usage(usage)?.is_some() || !finish.is_empty() {
            effects.add_other();
        }
        if !finish.body().is_empty() {
            let (mut word, native) = (finish.text(), native.text());
            if reason(&native) == Reason::Length && reason(&word) != Reason::Length {
                word = native;
            }
            let certainty = if has_part_of_a_call { Certainty::Provisional } else { Certainty::Final };
            sink.apply(Op::Reason {
                choice: index,
                reason: reason(&word),
                word: &word,
                certainty,
                place: finish.range(),
            })?;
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
        sink: &mut Sink,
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
        let kept = sink.keeps_turn() && choice == 0;
        if kept {
            turn::add(delta, sink)?;
            effects.kept_fields += delta.members().filter(|&field| !turn::is_idle(field)).count();
        }
        // Some servers send the same reasoning under two names.
        let spellings =
            [("reasoning_content", reasoning_content), ("reasoning", reasoning), ("reasoning_text", reasoning_text)];
        let thought = spellings.into_iter().find(|(_, value)| !value.body().is_empty());
        let mut add_text = |kind, key, text: Value<'a>| {
            if text.body().is_empty() {
                return Ok(());
            }
            // `turn::add` has put this piece in the turn, but the fast path has to do so itself.
            effects.add_piece(text, Target::Text { kind, choice, slot: kept.then_some((MESSAGE, key)) });
            sink.text(kind, choice, None, text).map(drop)
        };
        thought.map_or(Ok(()), |(key, text)| add_text(TextKind::Reasoning, key, text))?;
        add_text(TextKind::Text, "content", content)?;
        add_text(TextKind::Refusal, "refusal", refusal)?;
        match thought {
            Some(("reasoning_content", _)) => [effects.unread[1], effects.unread[2]] = [details, reasoning],
            Some(_) => effects.unread[1] = details,
            None => {
                for [text, summary] in details.items().map(|detail| detail.pick(["text", "summary"])) {
                    sink.text(TextKind::Reasoning, choice, None, text.or(summary))?;
                    effects.add_other();
                }
            }
        }
        for part in content.items() {
            read_content_part(choice, part, kept, sink)?;
            effects.add_other();
        }
        // Groq lists a tool that it runs twice: before it has an output, and after.
        for tool in executed.items().filter(|tool| !tool.get("output").is_null()) {
            sink.apply(Op::Item { kind: "executed_tool", json: tool.raw(), needs_result: false })?;
            effects.add_other();
        }
        if calls.is_empty() {
            return if legacy.is_empty() {
                Ok(false)
            } else {
                self.read_entry(choice, Value::default(), legacy, sink, effects)
            };
        }
        if calls.kind() != Kind::Array {
            return Err(Fault::protocol("tool_calls is not a list"));
        }
        let mut has_part = false;
        for entry in calls.items() {
            has_part |= self.read_entry(choice, entry, Value::default(), sink, effects)?;
        }
        Ok(has_part)
    }

    /// Reads an entry of `tool_calls`, or else a legacy `function_call`. Returns whether it holds anything.
    fn read_entry<'a>(
        &mut self,
        choice: i64,
        entry: Value<'a>,
        legacy: Value<'a>,
        sink: &mut Sink,
        effects: &mut Effects<'a>,
    ) -> Result<bool, Fault> {
        let [index, id, function, custom] = entry.pick(["index", "id", "function", "custom"]);
        let (kind, body) = match (legacy.is_empty(), function.is_empty() && !custom.is_empty()) {
            (false, _) => (CallKind::Legacy, legacy),
            (true, true) => (CallKind::Custom, custom),
            (true, false) => (CallKind::Function, function),
        };
        let [name, arguments, input] = body.pick(["name", "arguments", "input"]);
        let arguments = if kind == CallKind::Custom { input } else { arguments };
        let (index, piece) = (read_index(index)?, Piece::of(arguments));
        let fields = Entry { choice, index, id: id.text(), name: name.text(), piece, kind };
        sink.drop_frame()?;
        let Some(Route { call, repeatable }) = self.router.route(&fields, sink)? else { return Ok(false) };
        let holds_anything = !piece.is_empty() || !id.is_empty() || !name.is_empty();
        if holds_anything {
            sink.call_frame(call, Stage::Arguments)?;
        }
        let known = &["index", "id", "type", "function", "custom"];
        sink.call(call, CallOp::Fields { level: 0, object: entry, known })?;
        sink.call(call, CallOp::Fields { level: 1, object: body, known: &["name", "arguments", "input"] })?;
        sink.delta(Target::Call(call), piece)?;
        if repeatable {
            effects.add_piece(arguments, Target::Call(call))
        } else {
            effects.add_other()
        }
        Ok(holds_anything)
    }
}

/// Mistral sends content as a list of parts when its model reasons.
fn read_content_part(choice: i64, part: Value, kept: bool, sink: &mut Sink) -> Result<(), Fault> {
    let [kind, text, thinking] = part.pick(["type", "text", "thinking"]);
    match &*kind.word() {
        b"text" => sink.text(TextKind::Text, choice, kept.then_some((MESSAGE, "content")), text).map(drop),
        b"thinking" => thinking.items().map(|inner| inner.get("text")).chain([thinking]).try_for_each(|text| {
            sink.text(TextKind::Reasoning, choice, kept.then_some((LISTED, "thinking")), text).map(drop)
        }),
        _ if kept => sink.edit_turn(LISTED, part.raw().len(), |it| it.member("others").list().push(Draft::of(part, 0))),
        _ => Ok(()),
    }
}

/// Perplexity sends a `message` beside each `delta`, and a `delta` in a whole response.
#[inline]
fn is_whole_choice(choice: Value, marked_whole: bool) -> bool {
    let [message, delta] = choice.pick(["message", "delta"]);
    message.is_object() && (delta.is_null() || marked_whole)
}

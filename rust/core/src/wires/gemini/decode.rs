//! What Gemini's chunks mean. Its SDK reads keys in snake case too, so each is picked in both spellings.

use super::partial::Partial;
use crate::calls::{Call, State};
use crate::fault::Fault;
use crate::framing::Payload;
use crate::json::{Draft, Value};
use crate::maps::PerChoice;
use crate::model::{BlockId, Broken, CallKind, CallOp, Op, Piece, Reason, Stage, Target, TextKind, Tokens};
use crate::wires::decoder::{Decoder, Read, Sink, check_for_error, count, late_arguments, read_index};

pub const CALL_KEYS: [&str; 2] = ["functionCall", "function_call"];
const BUILT_INS: [(&str, &str); 4] = [
    ("executableCode", "executable_code"),
    ("codeExecutionResult", "code_execution_result"),
    ("toolCall", "tool_call"),
    ("toolResponse", "tool_response"),
];

fn reason(word: &str) -> Reason {
    match word {
        "STOP" => Reason::Stop,
        "MAX_TOKENS" => Reason::Length,
        "SAFETY"
        | "RECITATION"
        | "BLOCKLIST"
        | "PROHIBITED_CONTENT"
        | "SPII"
        | "MODEL_ARMOR"
        | "ESCALATION"
        | "IMAGE_SAFETY"
        | "IMAGE_PROHIBITED_CONTENT"
        | "IMAGE_RECITATION" => Reason::ContentFilter,
        "MALFORMED_FUNCTION_CALL" => Reason::Error,
        _ => Reason::Other,
    }
}

/// Whether a reason is there, and is not its enum's default.
fn is_given(reason: Value) -> bool {
    let word = reason.word();
    !word.is_empty() && !word.ends_with(b"_UNSPECIFIED")
}

pub fn finish_reason(candidate: Value) -> Value {
    candidate.pick_either(["finishReason"], ["finish_reason"])[0]
}

/// A call's `id`, `name`, `args`, `partialArgs` and `willContinue`.
pub fn call_members(function: Value) -> [Value; 5] {
    function.pick_either(
        ["id", "name", "args", "partialArgs", "willContinue"],
        ["id", "name", "args", "partial_args", "will_continue"],
    )
}

#[derive(Default)]
pub struct GeminiDecoder {
    /// For each candidate, the arguments that its latest call is getting by path.
    partials: PerChoice<Option<Partial>>,
    /// The turn's last block, while it is plain text that more can be joined to.
    open_text: Option<(TextKind, BlockId)>,
    next_block: BlockId,
}

impl Decoder for GeminiDecoder {
    fn read(&mut self, payload: Payload, sink: &mut Sink) -> Result<Read, Fault> {
        let [candidates, usage, id, model, feedback, error] = payload.root.pick_either(
            ["candidates", "usageMetadata", "responseId", "modelVersion", "promptFeedback", "error"],
            ["candidates", "usage_metadata", "response_id", "model_version", "prompt_feedback", "error"],
        );
        sink.apply(Op::Start { id, model })?;
        let usage = sink.usage(usage)?;
        let (mut effects, mut last_piece, mut failure) = (0, None, Ok(()));
        for (candidate, place) in candidates.items().zip(0..) {
            let [index, content, finish, message] = candidate.pick_either(
                ["index", "content", "finishReason", "finishMessage"],
                ["index", "content", "finish_reason", "finish_message"],
            );
            let choice = read_index(index)?.unwrap_or(place);
            sink.apply(Op::Choice(choice))?;
            for part in content.get("parts").items() {
                (effects, last_piece) = (effects + 1, self.read_part(choice, part, sink)?);
            }
            if is_given(finish) {
                (effects, last_piece) = (effects + 1, None);
                if read_reason(choice, finish, sink)? == Reason::Error {
                    failure = Err(Fault::described(Some(&finish.text()), &message.or(finish).text()));
                }
            }
        }
        check_for_error(payload, error, candidates).and(failure)?;
        let [blocked] = feedback.pick_either(["blockReason"], ["block_reason"]);
        if is_given(blocked) {
            sink.final_reason(0, Reason::ContentFilter, blocked)?;
        } else if let (1, Some((piece, target))) = (effects, last_piece) {
            sink.variables.piece(piece, target).usage(usage);
        }
        Ok(Read::Done)
    }
}

fn read_reason(choice: i64, word: Value, sink: &mut Sink) -> Result<Reason, Fault> {
    let reason = reason(&word.text());
    if word.is("CONTINUATION") {
        sink.apply(Op::Pause)?;
    }
    let was_cut = sink.reply().given_reason(choice).admits_a_cut();
    if let Some(call) = sink.calls().latest_in(choice).filter(|_| reason == Reason::Stop && !was_cut) {
        sink.call(call, CallOp::End)?;
    }
    sink.final_reason(choice, reason, word).map(|()| reason)
}

impl GeminiDecoder {
    /// Returns the part's text and where it went, if that is all there was to it.
    fn read_part<'a>(
        &mut self,
        choice: i64,
        part: Value<'a>,
        sink: &mut Sink,
    ) -> Result<Option<(Value<'a>, Target)>, Fault> {
        let [text, thought, camel_call, snake_call] = part.pick(["text", "thought", CALL_KEYS[0], CALL_KEYS[1]]);
        let kind = if thought.is_true() { TextKind::Reasoning } else { TextKind::Text };
        let function = [camel_call, snake_call].into_iter().find(|function| function.is_object());
        if let Some(before) = sink.calls().latest_in(choice).filter(|_| function.is_none() && !text.is_empty()) {
            sink.call(before, CallOp::Followed)?;
        }
        let kept = choice == 0 && sink.keeps_turn();
        if part.members().all(|member| member.key_in(&["text", "thought"])) {
            let slot =
                if kept && !text.body().is_empty() { Some((self.text_block(kind, sink)?, "text")) } else { None };
            return Ok(Some((text, sink.text(kind, choice, slot, text)?)));
        }
        // A part with a signature goes back as it came, so nothing is joined to it.
        self.open_text = self.open_text.filter(|_| choice != 0);
        if let Some(function) = function {
            return self.read_call(choice, part, function, sink).map(|()| None);
        }
        sink.text(kind, choice, None, text)?;
        if kept {
            sink.edit_turn(self.next_block.take(), part.raw().len(), |block| *block = Draft::of(part, 0))?;
        }
        for member in part.members().filter(|member| member.is_object()) {
            if let Some((kind, _)) = BUILT_INS.into_iter().find(|&(camel, snake)| member.key_in(&[camel, snake])) {
                return sink.apply(Op::Item { kind, json: part.raw(), needs_result: false }).map(|()| None);
            }
        }
        Ok(None)
    }

    /// The block of the turn that plain text of this kind is joined to.
    fn text_block(&mut self, kind: TextKind, sink: &mut Sink) -> Result<BlockId, Fault> {
        if let Some((_, block)) = self.open_text.filter(|&(open, _)| open == kind) {
            return Ok(block);
        }
        let block = self.next_block.take();
        self.open_text = Some((kind, block));
        if kind == TextKind::Reasoning {
            sink.edit_turn(block, 0, |part| *part.member("thought") = Draft::Raw(b"true".into()))?;
        }
        Ok(block)
    }

    fn read_call(&mut self, choice: i64, part: Value, function: Value, sink: &mut Sink) -> Result<(), Fault> {
        const MEMBERS: [&str; 7] =
            ["id", "name", "args", "partialArgs", "willContinue", "partial_args", "will_continue"];
        let [id, name, arguments, pieces, continues] = call_members(function);
        let (latest, has_arguments) = (sink.calls().latest_in(choice), !arguments.or(pieces).is_empty());
        let opens = !name.body().is_empty() || latest.is_none() && has_arguments;
        let call = match latest {
            _ if opens => self.open_call(choice, sink)?,
            Some(call) if !sink.calls()[call].is_settled() => call,
            _ if has_arguments => return Err(late_arguments()),
            _ => return sink.drop_frame(),
        };
        sink.call_frame(call, Stage::Arguments)?;
        sink.call(call, CallOp::Label { id: &id.text(), name: &name.text() })?;
        sink.call(call, CallOp::Fields { level: 0, object: part, known: &CALL_KEYS })?;
        sink.call(call, CallOp::Fields { level: 1, object: function, known: &MEMBERS })?;
        if opens {
            sink.call(call, CallOp::Opening(Piece::of(arguments)))?;
        } else if !arguments.is_empty() {
            sink.delta(Target::Call(call), Piece::of(arguments))?;
        }
        let partial = self.partials.get_or_default(choice);
        for entry in pieces.items() {
            add_partial(partial, call, entry, sink)?;
        }
        if continues.is_true() {
            return sink.call(call, CallOp::Continue);
        }
        let Some(partial) = partial.take() else { return sink.call(call, CallOp::Close) };
        sink.apply(Op::Release(partial.bytes))?;
        sink.delta(Target::Call(call), Piece { spelling: &partial.to_json(), escaped: false })?;
        sink.call(call, if partial.is_continuing() { CallOp::CloseInDoubt } else { CallOp::Close })
    }

    fn open_call(&mut self, choice: i64, sink: &mut Sink) -> Result<usize, Fault> {
        if let Some(abandoned) = self.partials.get_or_default(choice).take() {
            sink.apply(Op::Release(abandoned.bytes))?;
        }
        if let Some(before) = sink.calls().latest_in(choice) {
            sink.call(before, CallOp::End)?;
        }
        sink.open_call(choice, CallKind::Function)
    }
}

fn add_partial(partial: &mut Option<Partial>, call: usize, entry: Value, sink: &mut Sink) -> Result<(), Fault> {
    let (limits, Call { state, arguments, .. }) = (sink.limits(), &sink.calls()[call]);
    if matches!(state, State::Damaged(_)) {
        return Ok(());
    }
    if partial.is_none() && !arguments.wait_for_the_end {
        *partial = Partial::new(arguments.current(limits.depth));
    }
    let Some(partial) = partial else { return sink.call(call, CallOp::Damage(Broken::Ambiguous)) };
    // It stays unfinished until a part without `willContinue` closes it.
    sink.call(call, CallOp::Continue)?;
    match partial.add(entry, limits.depth, limits.buffered_bytes) {
        Ok(bytes) => {
            partial.bytes += bytes;
            sink.apply(Op::Hold(bytes))
        }
        Err(problem) => {
            sink.call(call, CallOp::Damage(problem))?;
            match problem {
                Broken::TooLarge => Err(limits.buffer_fault()),
                Broken::TooDeep => Err(limits.depth_fault()),
                _ => Ok(()),
            }
        }
    }
}

pub fn tokens(usage: Value) -> Tokens {
    let figures = usage.pick_either(
        [
            "promptTokenCount",
            "toolUsePromptTokenCount",
            "candidatesTokenCount",
            "thoughtsTokenCount",
            "cachedContentTokenCount",
        ],
        [
            "prompt_token_count",
            "tool_use_prompt_token_count",
            "candidates_token_count",
            "thoughts_token_count",
            "cached_content_token_count",
        ],
    );
    let [prompt, tool_use, answer, reasoning, cached] = figures.map(|figure| count([figure]));
    Tokens { input: prompt + tool_use, output: answer + reasoning, cached, cache_write: 0, reasoning }
}

//! Google's Gemini wire. It has no terminal event, so a reply ends with its input.

mod partial;

use partial::Partial;

use super::{Read, check_for_error, count, read_index, text_piece};
use crate::Map;
use crate::calls::{Broken, Call, Piece};
use crate::event::{Fault, Reason, TextKind, Tokens};
use crate::json::write::{self, new_object};
use crate::json::{Draft, Value, scan};
use crate::reply::{Label, Reply};
use crate::shortcut::{Target, Vouched};
use crate::stream::Payload;

const BUILT_INS: [&str; 4] = ["executableCode", "codeExecutionResult", "toolCall", "toolResponse"];

fn reason(word: &str) -> Reason {
    match word {
        "STOP" => Reason::Stop,
        "MAX_TOKENS" | "CONTINUATION" => Reason::Length,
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
pub(crate) fn is_given(reason: Value) -> bool {
    let word = reason.word();
    !word.is_empty() && !word.ends_with(b"_UNSPECIFIED")
}

struct Latest {
    call: usize,
    partial: Option<Partial>,
}

#[derive(Default)]
pub(crate) struct Decoder {
    /// For each candidate, the call that a nameless part continues.
    latest: Map<i64, Latest>,
    /// The turn's last part, while it is plain text that more can be joined to.
    open_text: Option<(TextKind, usize)>,
}

impl Decoder {
    pub fn read(&mut self, payload: Payload, reply: &mut Reply, vouched: &mut Vouched) -> Result<Read, Fault> {
        let [candidates, usage, id, model, feedback, error] =
            payload.root.pick(["candidates", "usageMetadata", "responseId", "modelVersion", "promptFeedback", "error"]);
        reply.identify(id, model);
        reply.set_usage(usage);
        let (mut effects, mut last, mut failure) = (0, None, Ok(()));
        for (candidate, place) in candidates.items().zip(0..) {
            let [index, content, finish, message] =
                candidate.pick(["index", "content", "finishReason", "finishMessage"]);
            let choice = read_index(index)?.unwrap_or(place);
            reply.see_choice(choice)?;
            for part in content.get("parts").items() {
                (effects, last) = (effects + 1, self.read_part(choice, part, reply)?);
            }
            if is_given(finish) {
                let word = finish.text();
                last = None;
                effects += 1;
                reply.set_reason(choice, reason(&word), &word, Label::Final);
                if reason(&word) == Reason::Error {
                    failure = Err(Fault::described(Some(&word), &message.or(finish).text()));
                }
            }
        }
        check_for_error(payload, error, candidates).and(failure)?;
        let blocked = feedback.get("blockReason");
        if is_given(blocked) {
            reply.set_reason(0, Reason::ContentFilter, &blocked.text(), Label::Final);
        } else if let (1, Some((piece, target))) = (effects, last) {
            vouched.piece(piece, target).usage(usage);
        }
        Ok(Read::Done)
    }

    /// Returns the part's text and where it went, if that is all there was to it.
    fn read_part<'a>(
        &mut self,
        choice: i64,
        part: Value<'a>,
        reply: &mut Reply,
    ) -> Result<Option<(Value<'a>, Target)>, Fault> {
        let [text, thought, function] = part.pick(["text", "thought", "functionCall"]);
        let kind = if thought.is_true() { TextKind::Reasoning } else { TextKind::Text };
        if part.members().all(|member| member.key_in(&["text", "thought"])) {
            if choice == 0 && !text.body().is_empty() && self.open_text.is_none_or(|(open, _)| open != kind) {
                self.open_text = reply.keep_part(0, Value::default())?.map(|part| (kind, part));
                if let Some((TextKind::Reasoning, part)) = self.open_text {
                    *reply.grow_part(part, 0)?.member("thought") = Draft::Raw(b"true".into());
                }
            }
            let slot = self.open_text.filter(|_| choice == 0).map(|(_, part)| (part, "text"));
            reply.add_text(kind, choice, text_piece(text), slot)?;
            return Ok(Some((text, Target::Text { kind, choice, slot })));
        }
        // A part with a signature goes back as it came, so nothing is joined to it.
        self.open_text = self.open_text.filter(|_| choice != 0);
        reply.add_text(kind, choice, text_piece(text), None)?;
        if function.is_object() {
            self.read_call(choice, part, function, reply)?;
        } else {
            reply.keep_part(choice, part)?;
            if let Some(built_in) = part.members().find(|member| member.key_in(&BUILT_INS) && member.is_object()) {
                reply.add_item(&built_in.key_text(), part.raw(), false);
            }
        }
        Ok(None)
    }

    fn read_call(&mut self, choice: i64, part: Value, function: Value, reply: &mut Reply) -> Result<(), Fault> {
        const FIELDS: [&str; 5] = ["id", "name", "args", "partialArgs", "willContinue"];
        let [id, name, arguments, pieces, continues] = function.pick(FIELDS);
        let opens = !name.body().is_empty() || !self.latest.contains_key(&choice) && !arguments.or(pieces).is_empty();
        if opens {
            let call = reply.open_call(choice, None, false)?;
            reply.keep_call(call);
            self.latest.insert(choice, Latest { call, partial: None });
        }
        reply.touch();
        let Some(latest) = self.latest.get_mut(&choice) else { return Ok(()) };
        let call = latest.call;
        if !reply.calls[call].is_open() {
            let late = Fault::protocol("arguments arrived for a call that had already ended");
            return if arguments.or(pieces).is_empty() { Ok(()) } else { Err(late) };
        }
        reply.touch_call(choice);
        reply.label_call(call, &id.text(), &name.text())?;
        reply.keep_extra(call, 0, part, &["functionCall", "text"])?;
        reply.keep_extra(call, 1, function, &FIELDS)?;
        if opens {
            reply.open_arguments(call, arguments)?;
        } else if !arguments.is_empty() {
            reply.add_piece(call, Piece::of(arguments))?;
        }
        for entry in pieces.items() {
            add_partial(latest, entry, reply)?;
        }
        let damage = &mut reply.calls[call].damage;
        if continues.is_true() {
            *damage = damage.or(Some(Broken::CutOff));
            return Ok(());
        }
        *damage = damage.filter(|&damage| damage != Broken::CutOff);
        if let Some(partial) = latest.partial.take() {
            reply.calls[call].needs_clean_end |= partial.is_continuing();
            reply.budget.release(partial.bytes);
            reply.add_piece(call, Piece { spelling: &partial.to_json(), escaped: false })?;
        }
        reply.close_call(call);
        Ok(())
    }
}

fn add_partial(latest: &mut Latest, entry: Value, reply: &mut Reply) -> Result<(), Fault> {
    let (limits, call) = (reply.budget.limits, &mut reply.calls[latest.call]);
    if call.arguments.wait_for_the_end {
        call.damage = Some(Broken::Ambiguous);
        return Ok(());
    }
    // It stays broken until a part without `willContinue` closes it.
    call.damage = call.damage.or(Some(Broken::CutOff));
    let partial = latest.partial.get_or_insert_with(|| Partial::new(call.arguments.current(limits.depth)));
    match partial.add(entry, limits.depth, limits.buffered_bytes) {
        Ok(bytes) => {
            partial.bytes += bytes;
            reply.budget.charge(bytes)
        }
        Err(problem) => {
            call.damage = Some(problem);
            match problem {
                Broken::TooLarge => Err(limits.buffer_fault()),
                Broken::TooDeep => Err(limits.depth_fault()),
                _ => Ok(()),
            }
        }
    }
}

pub(super) fn tokens(usage: Value) -> Tokens {
    let figures = usage.pick([
        "promptTokenCount",
        "toolUsePromptTokenCount",
        "candidatesTokenCount",
        "thoughtsTokenCount",
        "cachedContentTokenCount",
    ]);
    let [prompt, tool_use, answer, reasoning, cached] = figures.map(|figure| count([figure]));
    Tokens { input: prompt + tool_use, output: answer + reasoning, cached, cache_write: 0, reasoning }
}

/// A call as a part. A made-up ID is left out: Gemini needs none, and Vertex has refused them.
pub(crate) fn write_call(call: &Call) -> Vec<u8> {
    new_object(|part| {
        part.object("functionCall", |function| {
            if !call.made_up_id {
                function.string("id", &call.id);
            }
            call.extra[1].write_members(
                function.string("name", &call.name).raw("args", scan::trim(call.arguments.settled())),
                &[],
            );
        });
        call.extra[0].write_members(part, &[]);
    })
}

pub(super) fn turn(reply: &Reply) -> Vec<u8> {
    let parts = reply.write_parts(&reply.turn, write_call);
    let content = new_object(|content| _ = content.string("role", "model").raw("parts", write::new_array(&parts)));
    write::new_array(parts.first().map(|_| content))
}

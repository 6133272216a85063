//! Finds a history's shape from its content, so that the wrong shape is never a silent no-op.

use super::outline::Outline;
use super::reader::{Form, Reader};
use super::shape::Shape;
use super::targets::Target;

/// Whether a history that was read in a guessed shape must be looked at again.
pub fn is_in_doubt<V>(outline: &Outline<V>) -> bool {
    // Both flat shapes have a `function_call`, so finding a call settles nothing there.
    outline.suggests_other_shape && (outline.marks.is_empty() || outline.shape.history_key() == "input")
}

/// The shape of the first call or result in `history`. Failing that, one that other parts suggest and `target` has.
pub fn shape_of<R: Reader>(reader: &R, history: &R::Value, target: Option<&Target>) -> Result<Option<Shape>, R::Error> {
    let mut evidence = Evidence { target, certain: None, likely: None };
    if reader.form(history) == Form::List {
        reader
            .at(history)
            .items(|reader| if evidence.certain.is_some() { reader.skip() } else { evidence.message(reader) })?;
    }
    Ok(evidence.certain.or(evidence.likely))
}

/// Whether only Interactions has a step of this `type`. On Responses, results end in `_output`.
#[inline]
pub fn is_interactions_step(kind: &[u8]) -> bool {
    matches!(kind, b"user_input" | b"system_input" | b"model_output" | b"thought") || kind.ends_with(b"_result")
}

struct Evidence<'a> {
    target: Option<&'a Target>,
    certain: Option<Shape>,
    likely: Option<Shape>,
}

impl Evidence<'_> {
    fn proves(&mut self, shape: Shape) {
        self.certain.get_or_insert(shape);
    }

    fn suggests(&mut self, shape: Shape) {
        if self.target.is_none_or(|target| target.has(shape)) {
            self.likely.get_or_insert(shape);
        }
    }

    fn message<R: Reader>(&mut self, reader: &mut R) -> Result<(), R::Error> {
        let message = reader.value()?;
        let [kind, role, calls, call_id, parts, content] =
            reader.pick(&message, ["type", "role", "tool_calls", "call_id", "parts", "content"])?;
        match &*reader.word(&kind) {
            kind if is_interactions_step(kind) => self.proves(Shape::Interactions),
            b"function_call_output" | b"reasoning" | b"item_reference" => self.proves(Shape::Responses),
            _ if reader.is_given(&call_id) => self.proves(Shape::Responses),
            _ if reader.form(&calls) == Form::List || reader.is(&role, "tool") => self.proves(Shape::Chat),
            _ if reader.is_given(&parts) => self.proves(Shape::Gemini),
            b"function_call" => {
                self.suggests(Shape::Responses);
                self.suggests(Shape::Interactions);
            }
            _ if reader.form(&content) == Form::List => {
                reader.at(&content).items(|reader| self.block(reader))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn block<R: Reader>(&mut self, reader: &mut R) -> Result<(), R::Error> {
        let block = reader.value()?;
        let [kind, call, result, text] = reader.pick(&block, ["type", "toolUse", "toolResult", "text"])?;
        match &*reader.word(&kind) {
            kind if kind.ends_with(b"tool_use") || kind.ends_with(b"tool_result") => self.proves(Shape::Anthropic),
            _ if reader.is_given(&call) || reader.is_given(&result) => self.proves(Shape::Converse),
            b"thinking" | b"redacted_thinking" => self.suggests(Shape::Anthropic),
            b"" if reader.is_given(&text) => self.suggests(Shape::Converse),
            _ => {}
        }
        Ok(())
    }
}

//! The top-level members of a request that matter: which holds the history, and the settings that the rules read.

use super::detect;
use super::outline::Settings;
use super::reader::{Form, Reader};
use super::shape::Shape;
use super::targets::Target;

#[derive(Default)]
pub struct Envelope<V> {
    pub root: V,
    pub model: V,
    pub stream: V,
    messages: V,
    input: V,
    contents: V,
    /// Each of these names turns that the server holds.
    previous_response: V,
    conversation: V,
    previous_interaction: V,
    cached_content: V,
    thread: V,
    /// A prompt that the server holds, on Responses and on Converse.
    prompt: V,
    prompt_variables: V,
    resumption: V,
    continuation_token: V,
    store: V,
    thinking: V,
    pub tool_config: V,
}

impl<V: Clone + Default> Envelope<V> {
    /// Reads `request` for its settings, where the history is given apart from it.
    pub fn read<R: Reader<Value = V>>(reader: &R, request: &V) -> Result<Self, R::Error> {
        let mut envelope = Self::default();
        reader.at(request).members([], |reader, _, key| reader.value().map(|value| envelope.set(key, value)))?;
        Ok(envelope)
    }

    /// Does nothing for a key that does not matter.
    #[inline(always)]
    pub fn set(&mut self, key: &[u8], value: V) {
        let field = match key {
            b"model" => &mut self.model,
            b"stream" => &mut self.stream,
            b"messages" => &mut self.messages,
            b"input" => &mut self.input,
            b"contents" => &mut self.contents,
            b"previous_response_id" => &mut self.previous_response,
            b"conversation" => &mut self.conversation,
            b"previous_interaction_id" => &mut self.previous_interaction,
            b"cachedContent" | b"cached_content" => &mut self.cached_content,
            b"thread" => &mut self.thread,
            b"prompt" => &mut self.prompt,
            b"promptVariables" => &mut self.prompt_variables,
            b"resumption" => &mut self.resumption,
            b"continuation_token" => &mut self.continuation_token,
            b"store" => &mut self.store,
            b"thinking" => &mut self.thinking,
            b"toolConfig" => &mut self.tool_config,
            _ => return,
        };
        *field = value;
    }

    pub fn history(&self, shape: Shape) -> &V {
        match shape {
            Shape::Anthropic | Shape::Converse | Shape::Chat => &self.messages,
            Shape::Responses | Shape::Interactions => &self.input,
            Shape::Gemini => &self.contents,
        }
    }

    pub fn settings<R: Reader<Value = V>>(&self, reader: &R, shape: Shape) -> Result<Settings, R::Error> {
        let names_one = |value| matches!(reader.form(value), Form::Text | Form::Object) && !reader.is_empty(value);
        let member = |object, key| reader.pick(object, [key]).map(|[value]| value);
        let mut settings = Settings::default();
        match shape {
            Shape::Anthropic => {
                settings.stored = reader.is(&member(&self.thread, "type")?, "continue");
                settings.resumes = !reader.is_empty(&member(&self.resumption, "token")?);
            }
            // Bedrock refuses a `toolConfig` beside a prompt that it holds.
            Shape::Converse => {
                settings.lacks_tools = !reader.is_given(&self.tool_config) && !reader.is_given(&self.prompt_variables);
            }
            Shape::Chat => {
                let [kind, keep] = reader.pick(&self.thinking, ["type", "keep"])?;
                settings.keeps_thinking = reader.is(&keep, "all");
                settings.thinking = reader.is_given(&kind).then(|| !reader.is(&kind, "disabled"));
            }
            Shape::Responses => {
                settings.stored = names_one(&self.previous_response) || names_one(&self.conversation);
                settings.stateless = reader.form(&self.store) == Form::False;
            }
            Shape::Gemini => settings.stored = names_one(&self.cached_content),
            Shape::Interactions => {
                settings.stored = names_one(&self.previous_interaction) || names_one(&self.cached_content);
                settings.resumes = names_one(&self.continuation_token);
            }
        }
        Ok(settings)
    }

    /// Whether it is a request of that shape at all.
    pub fn has_shape<R: Reader<Value = V>>(&self, reader: &R, shape: Shape) -> bool {
        let history = reader.form(self.history(shape));
        let any_of = |values: &[&V]| values.iter().any(|value| reader.is_given(value));
        match shape {
            Shape::Anthropic | Shape::Chat => history == Form::List,
            Shape::Converse => history == Form::List || any_of(&[&self.prompt_variables]),
            Shape::Responses => any_of(&[&self.input, &self.previous_response, &self.conversation, &self.prompt]),
            Shape::Gemini => any_of(&[&self.contents, &self.cached_content]),
            Shape::Interactions => any_of(&[&self.input, &self.previous_interaction, &self.continuation_token]),
        }
    }

    /// The shape that the history shows; else the first of the target's that has its key; else that key's usual one.
    pub fn find_shape<R: Reader<Value = V>>(
        &self,
        reader: &R,
        target: Option<&Target>,
    ) -> Result<Option<Shape>, R::Error> {
        for usual in [Shape::Chat, Shape::Responses, Shape::Gemini] {
            let history = self.history(usual);
            if reader.form(history) != Form::List {
                continue;
            }
            let has_key = |shape: &Shape| shape.history_key() == usual.history_key();
            let shown = detect::shape_of(reader, history, target)?.filter(has_key);
            let of_target = target.and_then(|target| target.shapes.iter().copied().find(has_key));
            // Three shapes have `messages`, and none of them is the usual one.
            return Ok(shown.or(of_target).or((usual != Shape::Chat).then_some(usual)));
        }
        Ok(None)
    }
}

//! One decoder for each wire. A decoder only says what a frame means; `Reply` decides what follows from it.

pub mod anthropic;
pub mod chat;
pub mod gemini;
pub mod responses;

use crate::calls::Piece;
use crate::event::{Fault, Tokens};
use crate::json::Value;
use crate::json::write::{Members, new_object};
use crate::limits::Limits;
use crate::reply::Reply;
use crate::shortcut::Vouched;
use crate::sse::blocks::Content;
use crate::stream::Payload;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Responses,
    Chat,
    Anthropic,
    Gemini,
}

impl Wire {
    pub const NAMES: [(&str, Self); 4] = [
        ("responses", Self::Responses),
        ("chat", Self::Chat),
        ("anthropic", Self::Anthropic),
        ("gemini", Self::Gemini),
    ];

    pub fn tokens(self, usage: Value) -> Tokens {
        match self {
            Self::Responses | Self::Chat => openai_tokens(usage),
            Self::Anthropic => anthropic::tokens(usage),
            Self::Gemini => gemini::tokens(usage),
        }
    }

    /// The turn as a JSON array.
    pub fn turn(self, reply: &Reply) -> Vec<u8> {
        match self {
            Self::Responses => responses::turn(reply),
            Self::Chat => chat::turn(reply),
            Self::Anthropic => anthropic::turn(reply),
            Self::Gemini => gemini::turn(reply),
        }
    }
}

pub(crate) enum Read {
    Done,
    /// It was the wire's last event.
    Terminal,
    /// It was a whole response, to be read as these payloads of a stream.
    Unfolded(Vec<Vec<u8>>),
}

/// The payloads that a whole response is unfolded into. They can be many times its size, and are all held at once.
struct Unfolding {
    payloads: Vec<Vec<u8>>,
    bytes: usize,
    limits: Limits,
}

impl Unfolding {
    fn new(limits: Limits) -> Self {
        Self { payloads: Vec::new(), bytes: 0, limits }
    }

    fn add(&mut self, fill: impl FnOnce(&mut Members)) {
        if self.bytes <= self.limits.buffered_bytes {
            let mut payload = new_object(fill);
            payload.shrink_to_fit();
            self.bytes += payload.len();
            self.payloads.push(payload);
        }
    }

    fn finish(self) -> Result<Read, Fault> {
        let fits = self.bytes <= self.limits.buffered_bytes;
        if fits { Ok(Read::Unfolded(self.payloads)) } else { Err(self.limits.buffer_fault()) }
    }
}

pub(crate) enum Decoder {
    Responses(responses::Decoder),
    Chat(chat::Decoder),
    Anthropic(anthropic::Decoder),
    Gemini(gemini::Decoder),
}

impl Decoder {
    pub fn new(wire: Wire) -> Self {
        match wire {
            Wire::Responses => Self::Responses(Default::default()),
            Wire::Chat => Self::Chat(Default::default()),
            Wire::Anthropic => Self::Anthropic(Default::default()),
            Wire::Gemini => Self::Gemini(Default::default()),
        }
    }

    #[inline]
    pub fn read(&mut self, payload: Payload, reply: &mut Reply, vouched: &mut Vouched) -> Result<Read, Fault> {
        match self {
            Self::Responses(decoder) => decoder.read(payload, reply, vouched),
            Self::Chat(decoder) => decoder.read(payload, reply, vouched),
            Self::Anthropic(decoder) => decoder.read(payload, reply, vouched),
            Self::Gemini(decoder) => decoder.read(payload, reply, vouched),
        }
    }

    pub fn add_server_input(&mut self, block: i64, piece: Piece, reply: &mut Reply) -> Result<(), Fault> {
        if let Self::Anthropic(decoder) = self { decoder.add_input(block, piece, reply).map(drop) } else { Ok(()) }
    }
}

/// Fails if a payload is an error. `error` is its member of that name; `body` is the member that marks it as its wire's.
#[inline]
fn check_for_error(payload: Payload, error: Value, body: Value) -> Result<(), Fault> {
    if !error.is_empty() {
        return Err(Fault::provider(error.raw()));
    }
    let marked = payload.block.content == Content::Error || payload.block.event == b"error" || body.is("error");
    if marked || body.is_null() && is_plain_error(payload) { Err(Fault::provider(payload.root.raw())) } else { Ok(()) }
}

/// The errors of vLLM and Mistral, and those that web frameworks and proxies answer with.
fn is_plain_error(payload: Payload) -> bool {
    let [object, kind, message, detail] = payload.root.pick(["object", "type", "message", "detail"]);
    let bare = payload.block.content == Content::Bare;
    object.is("error") || kind.is("error") || bare && (message.is_string() || !detail.is_empty())
}

/// A frame's position for something. One that can't be read is a fault, since taking it as missing could cross calls.
#[inline]
pub(crate) fn read_index(index: Value) -> Result<Option<i64>, Fault> {
    match index.int() {
        None if !index.is_null() => Err(Fault::protocol("an index is not a whole number of at most 18 digits")),
        index => Ok(index),
    }
}

/// The text of a string, and nothing for any other value.
#[inline]
fn text_piece(value: Value) -> Piece {
    Piece { spelling: value.body(), escaped: value.has_escapes() }
}

/// The first of these figures that is above zero.
fn count<const N: usize>(figures: [Value; N]) -> i64 {
    figures.iter().filter_map(|figure| figure.int()).find(|&figure| figure > 0).unwrap_or(0)
}

/// Chat and Responses count alike, and bridges between them mix the names.
fn openai_tokens(usage: Value) -> Tokens {
    let [prompt, input, completion, output, total] =
        usage.pick(["prompt_tokens", "input_tokens", "completion_tokens", "output_tokens", "total_tokens"]);
    let [prompt_details, input_details, completion_details, output_details] = usage.pick([
        "prompt_tokens_details",
        "input_tokens_details",
        "completion_tokens_details",
        "output_tokens_details",
    ]);
    let [flat_cached, cache_hit, cache_read, cache_creation, flat_reasoning] = usage.pick([
        "cached_tokens",
        "prompt_cache_hit_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
        "reasoning_tokens",
    ]);
    let [cached, cache_write] = prompt_details.or(input_details).pick(["cached_tokens", "cache_write_tokens"]);
    let mut tokens = Tokens {
        input: count([prompt, input]),
        output: count([completion, output]),
        cached: count([cached, flat_cached, cache_hit, cache_read]),
        cache_write: count([cache_write, cache_creation]),
        reasoning: count([completion_details.or(output_details).get("reasoning_tokens"), flat_reasoning]),
    };
    // The total shows what a provider has counted on the side: xAI its reasoning, some Claude bridges the cache.
    match count([total]) - tokens.input - tokens.output {
        left_out if left_out == tokens.reasoning => tokens.output += left_out,
        left_out if left_out == tokens.cached + tokens.cache_write => tokens.input += left_out,
        _ => {}
    }
    tokens
}

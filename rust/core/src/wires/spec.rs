//! All that the rest of the core knows of a wire.

use super::decoder::Decoder;
use super::encoder::{Encoder, Style};
use crate::calls::Call;
use crate::framing::Framing;
use crate::json::Value;
use crate::model::Tokens;
use crate::turn::Turn;

pub struct Spec {
    pub name: &'static str,
    pub new_decoder: fn() -> Box<dyn Decoder>,
    pub new_encoder: fn() -> Box<dyn Encoder>,
    pub style: Style,
    /// How its payloads stand in AWS's binary framing, if Bedrock serves it.
    pub binary: Option<Framing>,
    pub tokens: fn(Value) -> Tokens,
    /// Writes the turn as a JSON array.
    pub turn: fn(&Turn, &[Call]) -> Vec<u8>,
    /// If a value is one stored item or message: the JSON before and after it that makes it a whole reply.
    pub reply_around: fn(Value) -> Option<[&'static str; 2]>,
}

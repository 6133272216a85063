//! Reads each shape of history into an outline. Keys may come in any order, and of a repeated key the last counts.

/// Reads an object, and yields it. The arguments after the reader are:
///
/// - `[b"id", b"name"]`: the keys that are common in it, as a hint for speed
/// - `b"id" => id, ...`: keys whose value goes into a variable
/// - `; b"function" => code ...`: keys with code that reads their value
/// - `, else |key| code`: code for all other keys, whose values are otherwise skipped
macro_rules! read_members {
    (
        $reader:ident, [$($common:literal),*], $($key:literal => $variable:ident),*
        $(; $nested:literal => $read:expr)* $(, else |$other:pat_param| $fallback:expr)?
    ) => {
        $reader.members(
            [$(&$common[..]),*],
            #[inline(always)]
            |$reader, key| {
                #[allow(unreachable_patterns)]
                let variable = match key {
                    $($key => &mut $variable,)*
                    $($nested => return $read,)*
                    $($other => return $fallback,)?
                    _ => return $reader.skip(),
                };
                *variable = $reader.value()?;
                Ok(())
            },
        )
    };
}

mod blocks;
mod caller;
mod chat;
mod gemini;
mod items;

use super::outline::Outline;
use super::reader::Reader;
use super::shape::Shape;

/// Reads the list of messages before which `reader` stands into an empty outline, and returns that list.
pub fn read_history<R: Reader>(reader: &mut R, outline: &mut Outline<R::Value>) -> Result<R::Value, R::Error> {
    match outline.shape {
        Shape::Anthropic => blocks::messages(reader, outline, blocks::anthropic_block),
        Shape::Converse => blocks::messages(reader, outline, blocks::converse_block),
        Shape::Chat => chat::messages(reader, outline),
        Shape::Responses => items::responses_items(reader, outline),
        Shape::Gemini => gemini::contents(reader, outline),
        Shape::Interactions => items::interactions_steps(reader, outline),
    }
}

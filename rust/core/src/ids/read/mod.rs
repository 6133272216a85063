//! Reads each shape of history into an outline. Keys may come in any order, and of a repeated key the last counts.

/// Reads an object's members under the given keys into variables, and yields the object. After `;` come keys with code
/// that reads their value, and after `else` code for all other keys. The keys in brackets are common ones to skip.
macro_rules! read_members {
    (
        $reader:ident, [$($common:literal),*], $($key:literal => $variable:ident),*
        $(; $nested:literal => $read:expr)* $(, else |$other:pat_param| $fallback:expr)?
    ) => {
        $reader.members(
            [$(&$key[..],)* $(&$nested[..],)* $(&$common[..],)*],
            #[inline(always)]
            |$reader, key| {
                #[allow(unreachable_patterns)]
                let slot = match key {
                    $($key => &mut $variable,)*
                    $($nested => return $read,)*
                    $($common => return $reader.skip(),)*
                    $($other => return $fallback,)?
                    _ => return $reader.skip(),
                };
                *slot = $reader.value()?;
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

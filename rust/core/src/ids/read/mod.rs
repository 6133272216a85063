//! Reads each shape of history into an outline. Keys may come in any order, and of a repeated key the last counts.

/// Reads an object, and yields it. After the reader come its keys, the common ones first, in three groups:
///
/// - `b"id" => id, ...`: keys whose value goes into a variable
/// - `; b"function" => code ...`: keys with code that reads their value
/// - `, else |key| code`: code for all other keys, whose values are otherwise skipped
///
/// A common key is worth naming even if its value is unused, since a key that is named is passed more quickly.
macro_rules! read_members {
    (
        $reader:ident, $($key:literal => $variable:ident),*
        $(; $nested:literal => $read:expr)* $(, else |$other:pat_param| $fallback:expr)?
    ) => {
        $reader.members(
            [$(&$key[..],)* $(&$nested[..],)*],
            #[inline(always)]
            |$reader, guess, key| {
                let mut positions = 0..;
                let variable = $(if $crate::ids::read::is_key($key, positions.next(), guess, key) {
                    &mut $variable
                } else)* $(if $crate::ids::read::is_key($nested, positions.next(), guess, key) {
                    return $read;
                } else)* {
                    return match key {
                        $($other => $fallback,)?
                        #[allow(unreachable_patterns)]
                        _ => $reader.skip(),
                    };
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

/// Whether a member's `key` is `wanted`, which stands at `position` among the likely keys. A guess saves comparing them.
#[inline(always)]
fn is_key<const N: usize>(wanted: &[u8; N], position: Option<usize>, guess: Option<usize>, key: &[u8]) -> bool {
    if guess.is_some() { guess == position } else { key == wanted }
}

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

//! From an outline to all that changes.

use super::detect;
use super::edits::Edits;
use super::envelope::Envelope;
use super::outline::{Outline, Settings};
use super::pairing::pair;
use super::read::read_history;
use super::reader::Reader;
use super::report::Report;
use super::rules;
use super::shape::Shape;
use super::targets::Options;

/// Decides the new IDs, which go into the outline's marks, and with repair the other edits.
#[inline]
pub fn plan<R: Reader>(
    reader: &R,
    outline: &mut Outline<R::Value>,
    options: Option<Options>,
    settings: Settings,
    model: &[u8],
) -> Result<(Report, Edits<R::Value>), R::Error> {
    let (mut edits, mut notes) = (Edits::default(), Vec::new());
    if let Some(Options { target, repair }) = options {
        pair(outline, target, settings);
        if repair {
            outline.find_turn_ends();
            (edits, notes) = rules::run(reader, outline, target, settings, model)?;
        }
    }
    let (marks, symbols) = (std::mem::take(&mut outline.marks), std::mem::take(&mut outline.symbols));
    let target = options.map_or("", |options| options.target.name);
    Ok((Report { shape: outline.shape, target, marks, symbols, notes }, edits))
}

/// A list of messages that is given apart from its request.
pub struct Messages<V> {
    pub list: V,
    /// The request's other members. It may be absent.
    pub request: V,
    /// The server holds the earlier turns, whatever `request` says.
    pub stored: bool,
}

pub fn plan_messages<R: Reader>(
    reader: &R,
    Messages { list, request, stored }: &Messages<R::Value>,
    shape: Option<Shape>,
    options: Options,
    model: &[u8],
) -> Result<(Report, Edits<R::Value>), R::Error> {
    let read = |shape| {
        let mut outline = Outline::new(shape);
        read_history(&mut reader.at(list), &mut outline).map(|_| outline)
    };
    let mut outline = read(shape.unwrap_or(options.target.shapes[0]))?;
    // A list has no key to show its shape, so one without calls is always in doubt.
    if shape.is_none() && (outline.marks.is_empty() || detect::is_in_doubt(&outline)) {
        let found = detect::shape_of(reader, list, Some(options.target))?;
        if let Some(found) = found.filter(|&found| found != outline.shape) {
            outline = read(found)?;
        }
    }
    let mut settings = Envelope::read(reader, request)?.settings(reader, outline.shape)?;
    settings.stored |= stored;
    // Only the list is returned, so there is no place for a `toolConfig`.
    settings.lacks_tools = false;
    plan(reader, &mut outline, Some(options), settings, model)
}

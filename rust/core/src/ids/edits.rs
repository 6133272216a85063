//! What repair decides, as data that the JSON writer and the bindings each carry out.

use std::borrow::Cow;

use super::marks::Location;

/// A value of the output, made of pieces of the input and of new ones.
pub enum Built<V> {
    /// A message or a part of the input, by position, with its new IDs and other edits.
    Message(u32),
    Part(u32, u32),
    /// Such a message with another list of parts.
    WithParts(u32, Vec<Self>),
    /// A value of the input as it is spelled.
    Kept(V),
    Text(Cow<'static, str>),
    /// A value that is spelled as JSON.
    Json(Cow<'static, str>),
    List(Vec<Self>),
    Object(Vec<(&'static str, Self)>),
}

impl<V> Built<V> {
    pub fn text(text: impl Into<Cow<'static, str>>) -> Self {
        Self::Text(text.into())
    }

    pub fn json(json: impl Into<Cow<'static, str>>) -> Self {
        Self::Json(json.into())
    }
}

/// Sets or removes one member.
pub struct Edit<V> {
    pub at: Location,
    /// The object that has the member, and the member's value there, which may be absent.
    pub holder: V,
    pub old: V,
    /// `None` removes it.
    pub new: Option<Built<V>>,
}

pub struct Edits<V> {
    pub members: Vec<Edit<V>>,
    /// The whole new history, if messages or parts come, go or move.
    pub history: Option<Vec<Built<V>>>,
    /// A `toolConfig` for the request, as JSON.
    pub tool_config: Option<&'static str>,
}

impl<V> Default for Edits<V> {
    fn default() -> Self {
        Self { members: Vec::new(), history: None, tool_config: None }
    }
}

/// One step of repair, for its notice.
pub struct Note {
    pub code: &'static str,
    pub subject: Subject,
    pub words: &'static str,
}

pub enum Subject {
    /// A call or a result, by its position among the marks.
    Mark(u32),
    At(Location),
    Request,
}

//! What the rules need from a request, be it JSON or Python objects.

use std::borrow::Cow;

use crate::json::{scan, string};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Absent,
    Null,
    Text,
    /// A whole number.
    Digits,
    True,
    False,
    List,
    Object,
    Other,
}

/// Stands before a value, which `skip`, `value`, `items` and `members` each consume.
pub trait Reader: Sized {
    type Error;
    /// A handle to a value that was read. The default is an absent one.
    type Value: Clone + Default;

    fn skip(&mut self) -> Result<(), Self::Error>;
    fn value(&mut self) -> Result<Self::Value, Self::Error>;
    /// Calls `each` before every element of a list, which it must consume. A value of another type is passed over.
    fn items(&mut self, each: impl FnMut(&mut Self) -> Result<(), Self::Error>) -> Result<Self::Value, Self::Error>;
    /// The same for the members of an object. `each` gets the key, and perhaps first its position in `likely`.
    fn members<const N: usize>(
        &mut self,
        likely: [&[u8]; N],
        each: impl FnMut(&mut Self, Option<usize>, &[u8]) -> Result<(), Self::Error>,
    ) -> Result<Self::Value, Self::Error>;
    fn is_at_object(&mut self) -> bool;

    /// A reader that stands before `value` again.
    fn at(&self, value: &Self::Value) -> Self;
    fn form(&self, value: &Self::Value) -> Form;
    /// Whether the value is absent, null, `""` or `[]`.
    fn is_empty(&self, value: &Self::Value) -> bool;
    /// A string as WTF-8, or a whole number's digits, or nothing.
    fn text<'a>(&'a self, value: &'a Self::Value) -> Cow<'a, [u8]>;
    /// A string or nothing, for comparing with an ASCII word. Its encoding is not checked.
    fn word<'a>(&'a self, value: &'a Self::Value) -> Cow<'a, [u8]>;
    /// JSON text with no white space between its tokens.
    fn json(&self, value: &Self::Value) -> Result<String, Self::Error>;
    /// The value's range of bytes, where there are bytes.
    fn span(&self, _value: &Self::Value) -> (u32, u32) {
        (0, 0)
    }
    /// The error for a request that passes a limit here.
    fn refusal(&self, message: &'static str) -> Self::Error;

    #[inline(always)]
    fn is_given(&self, value: &Self::Value) -> bool {
        !matches!(self.form(value), Form::Absent | Form::Null)
    }

    #[inline(always)]
    fn is(&self, value: &Self::Value, word: &str) -> bool {
        *self.word(value) == *word.as_bytes()
    }

    /// [`Self::text`] with U+FFFD for each lone surrogate.
    fn string(&self, value: &Self::Value) -> String {
        let mut text = self.text(value).into_owned();
        string::replace_surrogates(&mut text);
        String::from_utf8(text).unwrap_or_default()
    }

    /// Whether a string's text is one JSON object.
    fn holds_object(&self, string: &Self::Value) -> bool {
        is_json_object(&self.word(string))
    }

    /// The members of `object` under these keys. This reads the object again.
    fn pick<const N: usize>(&self, object: &Self::Value, keys: [&str; N]) -> Result<[Self::Value; N], Self::Error> {
        let mut found = std::array::from_fn(|_| Self::Value::default());
        if self.form(object) == Form::Object {
            self.at(object).members([], |reader, _, key| {
                match keys.iter().position(|wanted| wanted.as_bytes() == key) {
                    Some(at) => reader.value().map(|value| found[at] = value),
                    None => reader.skip(),
                }
            })?;
        }
        Ok(found)
    }
}

pub fn is_json_object(text: &[u8]) -> bool {
    let text = scan::trim(text);
    text.starts_with(b"{") && scan::skip_value(text, 0, usize::MAX).is_ok_and(|end| end == text.len())
}

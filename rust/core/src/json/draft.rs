//! JSON that is put together from pieces: a turn's blocks, and arguments that arrive by path.

use std::borrow::Cow;

use super::string;
use super::syntax::Kind;
use super::value::Value;
use super::write::{self, Members};
use crate::OrderedMap;

#[derive(Clone, Default)]
pub enum Draft {
    #[default]
    Unset,
    /// A finished value, as it is spelled.
    Raw(Vec<u8>),
    /// A string's body. Bodies are joined with their escapes, so a split surrogate pair mends itself.
    Text(Vec<u8>),
    List(Vec<Draft>),
    Object(Box<OrderedMap<String, Draft>>),
}

impl Draft {
    /// A copy of `value` that can be added to, `levels` containers deep.
    pub fn of(value: Value, levels: usize) -> Self {
        match value.kind() {
            Kind::String => Self::Text(value.body().to_vec()),
            Kind::Array if levels > 0 => Self::List(value.items().map(|item| Self::of(item, levels - 1)).collect()),
            Kind::Object if levels > 0 => {
                let members = value.members().map(|member| (member.key_text().into(), Self::of(member, levels - 1)));
                Self::Object(Box::new(members.collect()))
            }
            _ if value.raw().is_empty() => Self::Unset,
            _ => Self::Raw(value.raw().to_vec()),
        }
    }

    /// The member under `key`. Like `list` and `append`, this replaces a draft of another kind.
    pub fn member(&mut self, key: &str) -> &mut Self {
        let Self::Object(members) = self else {
            *self = Self::Object(Box::default());
            return self.member(key);
        };
        let position = members.get_index_of(key).unwrap_or_else(|| members.insert_full(key.into(), Self::Unset).0);
        &mut members[position]
    }

    pub fn list(&mut self) -> &mut Vec<Self> {
        let Self::List(items) = self else {
            *self = Self::List(Vec::new());
            return self.list();
        };
        items
    }

    pub fn append(&mut self, body: &[u8]) {
        match self {
            Self::Text(text) => text.extend_from_slice(body),
            _ => *self = Self::Text(body.to_vec()),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        if let Self::Object(members) = self { members.get(key) } else { None }
    }

    pub fn count_members(&self) -> usize {
        if let Self::Object(members) = self { members.len() } else { 0 }
    }

    pub fn members(&self) -> impl Iterator<Item = (&String, &Self)> {
        if let Self::Object(members) = self { Some(members.iter()) } else { None }.into_iter().flatten()
    }

    /// The spelling of the scalar under `key`, without a string's quotes. It is empty if there is none.
    pub fn spelling(&self, key: &str) -> &[u8] {
        match self.get(key) {
            Some(Self::Raw(bytes) | Self::Text(bytes)) => bytes,
            _ => &[],
        }
    }

    /// The text of the string under `key`.
    pub fn text(&self, key: &str) -> Cow<'_, str> {
        if let Some(Self::Text(body)) = self.get(key) { string::text(body, true) } else { "".into() }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Unset => out.extend_from_slice(b"null"),
            Self::Raw(json) => out.extend_from_slice(json),
            Self::Text(body) => [b"\"", &body[..], b"\""].iter().for_each(|part| out.extend_from_slice(part)),
            Self::List(items) => write::array(out, items, Self::write),
            Self::Object(_) => write::object(out, |object| self.write_members(object, &[])),
        }
    }

    pub fn write_members(&self, object: &mut Members, except: &[&str]) {
        for (key, member) in self.members().filter(|(key, _)| !except.contains(&key.as_str())) {
            member.write(object.text_key(key));
        }
    }

    pub fn to_json(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.write(&mut out);
        out
    }
}

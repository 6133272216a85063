//! `rewrite_messages`: carries out the core's edits on Python objects, copying only what they touch.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};
use toolwire_core::ids::{self, Built, Location, Messages, Options};

use super::objects::{Any, Walker, as_list, fields, helpers};
use super::report::{id_string, result};
use super::table::{shape_named, target_named};

/// A member's new value, or `None` to remove it.
type Change<'py> = (Location, Option<Any<'py>>);

struct Editor<'py> {
    py: Python<'py>,
    parts_key: &'static str,
    /// The history with the changes so far.
    messages: Bound<'py, PyList>,
    /// Each key is made once.
    keys: Vec<(&'static str, Bound<'py, PyString>)>,
}

impl<'py> Editor<'py> {
    fn key(&mut self, key: &'static str) -> Bound<'py, PyString> {
        if let Some((_, known)) = self.keys.iter().find(|(name, _)| *name == key) {
            return known.clone();
        }
        let made = PyString::intern(self.py, key);
        self.keys.push((key, made.clone()));
        made
    }

    fn get(&mut self, object: &Any<'py>, key: &'static str) -> PyResult<Any<'py>> {
        let found = fields(object)?.map(|dict| dict.get_item(self.key(key))).transpose()?;
        Ok(found.flatten().unwrap_or_else(|| self.py.None().into_bound(self.py)))
    }

    /// Gemini takes one part in place of a list.
    fn parts(&mut self, message: &Any<'py>) -> PyResult<Bound<'py, PyList>> {
        let parts = self.get(message, self.parts_key)?;
        as_list(&parts).map_or_else(|| PyList::new(self.py, [parts]), Ok)
    }

    /// A copy of `object` with `value` under `within` and `key`, or without that member.
    fn with(
        &mut self,
        object: &Any<'py>,
        within: &[&'static str],
        key: &'static str,
        value: Option<Any<'py>>,
    ) -> PyResult<Any<'py>> {
        if let [outer, rest @ ..] = within {
            let inner = self.get(object, outer)?;
            let inner = self.with(&inner, rest, key, value)?;
            return self.with(object, &[], outer, Some(inner));
        }
        let key = self.key(key);
        let Ok(dict) = object.cast_exact::<PyDict>() else {
            return helpers(self.py)?.call_method1("changed", (object, key, value));
        };
        let copy = dict.copy()?;
        value.map_or_else(|| copy.del_item(&key), |value| copy.set_item(&key, value))?;
        Ok(copy.into_any())
    }

    /// Makes changes that all lie in one message.
    fn change_message(&mut self, changes: &mut [Change<'py>]) -> PyResult<()> {
        let position = changes[0].0.message as usize;
        let mut message = self.messages.get_item(position)?;
        if changes.iter().any(|(at, _)| at.part.is_some()) {
            let old = self.get(&message, self.parts_key)?;
            let parts = as_list(&old).map(|list| list.get_slice(0, list.len()));
            let is_single = parts.is_none();
            let parts = parts.map_or_else(|| PyList::new(self.py, [old]), Ok)?;
            for (at, value) in changes.iter_mut() {
                if let Some(part) = at.part.map(|part| part as usize) {
                    parts.set_item(part, self.with(&parts.get_item(part)?, at.within, at.key, value.take())?)?;
                }
            }
            let new = if is_single { parts.get_item(0)? } else { parts.into_any() };
            message = self.with(&message, &[], self.parts_key, Some(new))?;
        }
        for (at, value) in changes.iter_mut().filter(|(at, _)| at.part.is_none()) {
            message = self.with(&message, at.within, at.key, value.take())?;
        }
        self.messages.set_item(position, message)
    }

    fn list(&mut self, items: Vec<Built<Option<Any<'py>>>>) -> PyResult<Any<'py>> {
        let (list, mut source) = (PyList::empty(self.py), None);
        for item in items {
            let Built::Part(message, part) = item else {
                list.append(self.build(item)?)?;
                continue;
            };
            // A tuple of parts is copied to be read, so parts in a row share one reading.
            let (_, parts) = match source.take().filter(|&(known, _)| known == message) {
                Some(known) => source.insert(known),
                None => source.insert((message, self.parts(&self.messages.get_item(message as usize)?)?)),
            };
            list.append(parts.get_item(part as usize)?)?;
        }
        Ok(list.into_any())
    }

    fn build(&mut self, built: Built<Option<Any<'py>>>) -> PyResult<Any<'py>> {
        let py = self.py;
        match built {
            Built::Message(message) => self.messages.get_item(message as usize),
            Built::Part(..) => self.list(vec![built])?.get_item(0),
            Built::WithParts(message, parts) => {
                let parts = self.list(parts)?;
                self.with(&self.messages.get_item(message as usize)?, &[], self.parts_key, Some(parts))
            }
            Built::Kept(value) => Ok(value.unwrap_or_else(|| py.None().into_bound(py))),
            Built::Text(text) => Ok(PyString::new(py, &text).into_any()),
            Built::Json(json) => py.import("json")?.call_method1("loads", (json,)),
            Built::List(items) => self.list(items),
            Built::Object(members) => {
                let dict = PyDict::new(py);
                members.into_iter().try_for_each(|(key, value)| dict.set_item(self.key(key), self.build(value)?))?;
                Ok(dict.into_any())
            }
        }
    }
}

/// `rewrite_ids` for a list of messages. The input is never changed, and what needs no change is shared with it.
///
/// `request` holds the request's other members, of which some rules read `store`, `thinking` and the like. `stored`
/// says that the server holds the earlier turns, as a `previous_response_id` there would.
#[pyfunction]
#[pyo3(signature = (
    messages, target = "anthropic", *, wire = None, repair = false, stored = false, model = None, request = None
))]
pub fn rewrite_messages<'py>(
    messages: &Any<'py>,
    target: &str,
    wire: Option<&str>,
    repair: bool,
    stored: bool,
    model: Option<&str>,
    request: Option<Any<'py>>,
) -> PyResult<Any<'py>> {
    let (py, options) = (messages.py(), Options { target: target_named(target)?, repair });
    let shape = wire.map(shape_named).transpose()?;
    let list: Bound<PyList> = match messages.cast() {
        Ok(list) => list.clone(),
        Err(_) => helpers(py)?.call_method1("listed", (messages,))?.cast_into()?,
    };
    let (walker, model) = (Walker(list.clone().into_any()), model.unwrap_or_default().as_bytes());
    let given = Messages { list: Some(walker.0.clone()), request, stored };
    let (report, edits) = ids::plan_messages(&walker, &given, shape, options, model)?;
    if report.changes().next().is_none() && edits.members.is_empty() && edits.history.is_none() {
        return result(&list, report);
    }
    let messages = list.get_slice(0, list.len());
    let mut editor = Editor { py, parts_key: report.shape.parts_key(), messages, keys: Vec::new() };
    let mut changes: Vec<Change> = Vec::with_capacity(16);
    for change in report.changes() {
        changes.push((change.at, change.new.map(|id| id_string(py, id)).transpose()?.map(Bound::into_any)));
    }
    for edit in edits.members {
        changes.push((edit.at, edit.new.map(|new| editor.build(new)).transpose()?));
    }
    changes.sort_by_key(|(at, _)| at.message);
    for changes in changes.chunk_by_mut(|one, next| one.0.message == next.0.message) {
        editor.change_message(changes)?;
    }
    match edits.history {
        Some(history) => result(&editor.list(history)?, report),
        None => result(&editor.messages, report),
    }
}

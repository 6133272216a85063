//! `rewrite_messages`: Python objects behind the core's `Reader` and `Node`.

use std::borrow::Cow;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyInt, PyList, PyModule, PyString, PyTuple};
use toolwire_core::ids::{self, Built, Form, Mark, Node, Plan, Reader};

use crate::ids::{id_string, options, result};

type Any<'py> = Bound<'py, PyAny>;

/// What both backends do with anything but a plain dict or list.
fn helpers(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    MODULE.get_or_try_init(py, || py.import("toolwire._objects").map(Bound::unbind)).map(|module| module.bind(py))
}

#[inline(always)]
fn fields<'py>(value: &Any<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
    match value.cast::<PyDict>() {
        Ok(dict) => Ok(Some(dict.clone())),
        Err(_) if value.is_none() => Ok(None),
        Err(_) => Ok(helpers(value.py())?.call_method1("fields", (value,))?.cast_into().ok()),
    }
}

#[inline(always)]
fn as_list<'py>(value: &Any<'py>) -> Option<Bound<'py, PyList>> {
    value.cast::<PyList>().cloned().ok().or_else(|| value.cast::<PyTuple>().ok().map(|tuple| tuple.to_list()))
}

/// A string as it is stored, if that is one byte for each character. Asking for UTF-8 costs a call for every key.
#[inline(always)]
fn latin1<'a>(value: &'a Any) -> Option<&'a [u8]> {
    let text = value.is_instance_of::<PyString>().then(|| value.as_ptr())?;
    // SAFETY: `text` is a string, which stays alive and unchanged while `value` refers to it. In the one-byte kind its
    // data is as many bytes as it has characters.
    unsafe {
        (ffi::PyUnicode_KIND(text) == ffi::PyUnicode_1BYTE_KIND).then(|| {
            std::slice::from_raw_parts(ffi::PyUnicode_DATA(text).cast(), ffi::PyUnicode_GET_LENGTH(text) as usize)
        })
    }
}

/// Stands before this value.
struct Walker<'py>(Any<'py>);

impl<'py> Reader for Walker<'py> {
    type Error = PyErr;
    type Field = Option<Any<'py>>;

    #[inline(always)]
    fn skip(&mut self) -> PyResult<()> {
        Ok(())
    }

    #[inline(always)]
    fn field(&mut self) -> PyResult<Self::Field> {
        Ok(Some(self.0.clone()))
    }

    #[inline(always)]
    fn items(&mut self, mut each: impl FnMut(&mut Self) -> PyResult<()>) -> PyResult<()> {
        let Some(list) = as_list(&self.0) else { return Ok(()) };
        for item in list {
            each(&mut Self(item))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn members<const N: usize>(
        &mut self,
        _: [&[u8]; N],
        mut each: impl FnMut(&mut Self, &[u8]) -> PyResult<()>,
    ) -> PyResult<Option<u32>> {
        let Some(dict) = fields(&self.0)? else { return Ok(None) };
        for (key, value) in dict {
            if let Some(key) = latin1(&key) {
                each(&mut Self(value), key)?;
            }
        }
        Ok(Some(0))
    }

    #[inline(always)]
    fn form(&self, field: &Self::Field) -> Form {
        match field {
            None => Form::Absent,
            Some(value) if value.is_instance_of::<PyString>() => Form::Text,
            Some(value) if value.is_none() => Form::Null,
            Some(value) if value.is_instance_of::<PyInt>() && !value.is_instance_of::<PyBool>() => Form::Digits,
            Some(_) => Form::Other,
        }
    }

    #[inline(always)]
    fn text<'a>(&'a self, field: &'a Self::Field) -> Cow<'a, [u8]> {
        #[cold]
        fn spelled(value: &Any) -> Option<Vec<u8>> {
            let bytes = helpers(value.py()).ok()?.call_method1("spelled", (value,)).ok()?;
            Some(bytes.cast::<PyBytes>().ok()?.as_bytes().to_vec())
        }
        let Some(value) = field.as_ref().filter(|value| !value.is_none()) else { return Cow::Borrowed(&[]) };
        let ascii = latin1(value).filter(|bytes| bytes.is_ascii());
        ascii.map_or_else(|| Cow::Owned(spelled(value).unwrap_or_default()), Cow::Borrowed)
    }

    #[inline(always)]
    fn word<'a>(&'a self, field: &'a Self::Field) -> Cow<'a, [u8]> {
        match field.as_ref().and_then(latin1) {
            Some(bytes) => Cow::Borrowed(bytes),
            None if self.form(field) == Form::Text => self.text(field),
            None => Cow::Borrowed(&[]),
        }
    }
}

#[derive(Clone)]
struct Object<'py>(Any<'py>);

impl Node for Object<'_> {
    type Error = PyErr;

    fn member(&self, key: &str) -> PyResult<Option<Self>> {
        let Some(dict) = fields(&self.0)? else { return Ok(None) };
        Ok(dict.get_item(key)?.filter(|value| !value.is_none()).map(Self))
    }

    fn elements(&self) -> Option<Vec<Self>> {
        as_list(&self.0).map(|list| list.iter().map(Self).collect())
    }

    fn string(&self) -> Option<Cow<'_, str>> {
        self.0.cast::<PyString>().ok().map(|text| text.to_string_lossy())
    }

    fn json(&self) -> PyResult<String> {
        helpers(self.0.py())?.call_method1("as_json", (&self.0,))?.extract()
    }
}

/// Copies the objects on the way to each ID that changes.
struct Editor<'py> {
    py: Python<'py>,
    keys: Vec<(&'static str, Bound<'py, PyString>)>,
}

impl<'py> Editor<'py> {
    fn key(&mut self, key: &'static str) -> Bound<'py, PyString> {
        if let Some((_, known)) = self.keys.iter().find(|(name, _)| std::ptr::eq(*name, key)) {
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

    /// A copy of `object` with `value` under `key`, or without the key.
    fn with(&mut self, object: &Any<'py>, key: &'static str, value: Option<Any<'py>>) -> PyResult<Any<'py>> {
        let key = self.key(key);
        let Ok(dict) = object.cast_exact::<PyDict>() else {
            return helpers(self.py)?.call_method1("changed", (object, key, value));
        };
        let copy = dict.copy()?;
        value.map_or_else(|| copy.del_item(&key), |value| copy.set_item(&key, value))?;
        Ok(copy.into_any())
    }

    fn with_id(&mut self, holder: &Any<'py>, mark: &Mark, plan: &Plan) -> PyResult<Any<'py>> {
        let id = plan.new_id(mark).map(|id| id_string(self.py, id)).transpose()?.map(Bound::into_any);
        let Some(within) = mark.place.within else { return self.with(holder, mark.place.key, id) };
        let inner = self.get(holder, within)?;
        let inner = self.with(&inner, mark.place.key, id)?;
        self.with(holder, within, Some(inner))
    }

    fn renamed(&mut self, messages: &Bound<'py, PyList>, plan: &Plan) -> PyResult<Bound<'py, PyList>> {
        let out = messages.get_slice(0, messages.len());
        for marks in plan.marks.chunk_by(|one, next| one.message == next.message) {
            let mut changing = marks.iter().filter(|mark| mark.changes()).peekable();
            let Some(first) = changing.peek().copied() else { continue };
            let mut message = out.get_item(first.message as usize)?;
            if let Some(key) = first.place.list {
                let blocks = as_list(&self.get(&message, key)?).unwrap_or_else(|| PyList::empty(self.py));
                let blocks = blocks.get_slice(0, blocks.len());
                for mark in changing {
                    let at = mark.block as usize;
                    blocks.set_item(at, self.with_id(&blocks.get_item(at)?, mark, plan)?)?;
                }
                message = self.with(&message, key, Some(blocks.into_any()))?;
            } else {
                message = changing.try_fold(message, |message, mark| self.with_id(&message, mark, plan))?;
            }
            out.set_item(first.message as usize, message)?;
        }
        Ok(out)
    }

    fn build(&mut self, built: Built<Object<'py>>) -> PyResult<Any<'py>> {
        let py = self.py;
        Ok(match built {
            Built::Kept(object) => object.0,
            Built::Text(text) => PyString::new(py, &text).into_any(),
            Built::Literal(literal) => py.import("json")?.call_method1("loads", (literal,))?,
            Built::List(items) => {
                let items = items.into_iter().map(|item| self.build(item)).collect::<PyResult<Vec<_>>>()?;
                PyList::new(py, items)?.into_any()
            }
            Built::Object(members) => {
                let dict = PyDict::new(py);
                members.into_iter().try_for_each(|(key, value)| dict.set_item(key, self.build(value)?))?;
                dict.into_any()
            }
            Built::WithContent(message, blocks) => {
                let blocks = self.build(Built::List(blocks))?;
                self.with(&message.0, "content", Some(blocks))?
            }
        })
    }
}

/// `rewrite_ids` for a list of messages. The input is never changed, and what needs no change is shared with it.
///
/// `stored` says that the server holds the earlier turns, as with `previous_response_id`.
#[pyfunction]
#[pyo3(signature = (messages, target = "anthropic", *, wire = None, repair = false, stored = false))]
pub fn rewrite_messages<'py>(
    messages: &Any<'py>,
    target: &str,
    wire: Option<&str>,
    repair: bool,
    stored: bool,
) -> PyResult<Any<'py>> {
    let (py, options) = (messages.py(), options(target, wire, repair)?);
    let mut list: Bound<PyList> = match messages.cast() {
        Ok(list) => list.clone(),
        Err(_) => helpers(py)?.call_method1("listed", (messages,))?.cast_into()?,
    };
    let plan = Plan::new(ids::read_messages(&mut Walker(list.clone().into_any()), options)?, options, stored);
    let mut editor = Editor { py, keys: Vec::new() };
    if plan.marks.iter().any(Mark::changes) {
        list = editor.renamed(&list, &plan)?;
    }
    if plan.needs_mending() {
        let mended = ids::mend(&Object(list.into_any()), &plan)?;
        return result(&editor.build(Built::List(mended))?, plan);
    }
    result(&list, plan)
}

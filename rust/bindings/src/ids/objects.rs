//! Python objects behind the core's `Reader`.

use std::borrow::Cow;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyModule, PyString, PyTuple};
use toolwire_core::ids::{Form, Reader};

pub type Any<'py> = Bound<'py, PyAny>;

/// What both backends do with anything but a plain dict or list.
pub fn helpers(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    MODULE.get_or_try_init(py, || py.import("toolwire._objects").map(Bound::unbind)).map(|module| module.bind(py))
}

/// The members of `value`, if it is any kind of object.
#[inline(always)]
pub fn fields<'py>(value: &Any<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
    match value.cast_exact::<PyDict>() {
        Ok(dict) => Ok(Some(dict.clone())),
        Err(_) if value.is_none() => Ok(None),
        Err(_) => Ok(helpers(value.py())?.call_method1("fields", (value,))?.cast_into().ok()),
    }
}

#[inline(always)]
pub fn as_list<'py>(value: &Any<'py>) -> Option<Bound<'py, PyList>> {
    value.cast::<PyList>().cloned().ok().or_else(|| value.cast::<PyTuple>().ok().map(|tuple| tuple.to_list()))
}

/// A string as UTF-8, unless it has a lone surrogate.
#[inline(always)]
fn utf8<'a>(value: &'a Any) -> Option<&'a [u8]> {
    let text = value.cast_exact::<PyString>().or_else(|_| value.cast()).ok()?;
    text.to_str().ok().map(str::as_bytes)
}

/// Stands before this value.
pub struct Walker<'py>(pub Any<'py>);

impl<'py> Reader for Walker<'py> {
    type Error = PyErr;
    type Value = Option<Any<'py>>;

    #[inline(always)]
    fn skip(&mut self) -> PyResult<()> {
        Ok(())
    }

    #[inline(always)]
    fn value(&mut self) -> PyResult<Self::Value> {
        Ok(Some(self.0.clone()))
    }

    #[inline(always)]
    fn items(&mut self, mut each: impl FnMut(&mut Self) -> PyResult<()>) -> PyResult<Self::Value> {
        for item in as_list(&self.0).into_iter().flatten() {
            each(&mut Self(item))?;
        }
        self.value()
    }

    #[inline(always)]
    fn members<const N: usize>(
        &mut self,
        _: [&[u8]; N],
        mut each: impl FnMut(&mut Self, Option<usize>, &[u8]) -> PyResult<()>,
    ) -> PyResult<Self::Value> {
        if let Some(dict) = fields(&self.0)? {
            for (key, value) in dict {
                if let Some(key) = utf8(&key) {
                    each(&mut Self(value), None, key)?;
                }
            }
        }
        self.value()
    }

    fn is_at_object(&mut self) -> bool {
        self.form(&Some(self.0.clone())) == Form::Object
    }

    fn at(&self, value: &Self::Value) -> Self {
        Self(value.clone().unwrap_or_else(|| self.0.py().None().into_bound(self.0.py())))
    }

    #[inline(always)]
    fn form(&self, value: &Self::Value) -> Form {
        fn rare_form(value: &Any) -> Form {
            match value.cast::<PyBool>() {
                Ok(flag) if flag.is_true() => Form::True,
                Ok(_) => Form::False,
                _ if value.is_instance_of::<PyString>() => Form::Text,
                _ if value.is_instance_of::<PyInt>() => Form::Digits,
                _ if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() => Form::List,
                _ if !value.is_instance_of::<PyFloat>() && matches!(fields(value), Ok(Some(_))) => Form::Object,
                _ => Form::Other,
            }
        }
        match value {
            None => Form::Absent,
            Some(value) if value.is_exact_instance_of::<PyString>() => Form::Text,
            Some(value) if value.is_exact_instance_of::<PyDict>() => Form::Object,
            Some(value) if value.is_none() => Form::Null,
            Some(value) => rare_form(value),
        }
    }

    #[inline(always)]
    fn is_given(&self, value: &Self::Value) -> bool {
        value.as_ref().is_some_and(|value| !value.is_none())
    }

    #[inline(always)]
    fn is_empty(&self, value: &Self::Value) -> bool {
        match (self.form(value), value) {
            (Form::Text | Form::List, Some(value)) => value.is_empty().unwrap_or(false),
            (form, _) => matches!(form, Form::Absent | Form::Null),
        }
    }

    #[inline(always)]
    fn text<'a>(&'a self, value: &'a Self::Value) -> Cow<'a, [u8]> {
        #[cold]
        fn spelled(value: &Any) -> Option<Vec<u8>> {
            let bytes = helpers(value.py()).ok()?.call_method1("spelled", (value,)).ok()?;
            Some(bytes.cast::<PyBytes>().ok()?.as_bytes().to_vec())
        }
        let Some(value) = value.as_ref().filter(|value| !value.is_none()) else { return Cow::Borrowed(&[]) };
        utf8(value).map_or_else(|| Cow::Owned(spelled(value).unwrap_or_default()), Cow::Borrowed)
    }

    #[inline(always)]
    fn word<'a>(&'a self, value: &'a Self::Value) -> Cow<'a, [u8]> {
        match value.as_ref().and_then(utf8) {
            Some(bytes) => Cow::Borrowed(bytes),
            None if self.form(value) == Form::Text => self.text(value),
            None => Cow::Borrowed(&[]),
        }
    }

    fn json(&self, value: &Self::Value) -> PyResult<String> {
        helpers(self.0.py())?.call_method1("as_json", (value,))?.extract()
    }

    fn refusal(&self, message: &'static str) -> PyErr {
        PyValueError::new_err(message)
    }
}

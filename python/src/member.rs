//! Members of a class that is written in C, called as the interpreter would call them once it had found them.
//!
//! A call asks each tensor several questions, and looking each up by name takes longer than its answer.

use std::ffi::c_int;
use std::mem::transmute;
use std::ptr::null_mut;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyDict, PyString, PyTuple, PyType};

/// An attribute or a method.
#[derive(Debug)]
pub struct Member {
    name: Py<PyString>,
    /// Classes whose instances `way` is right for. An instance of any other may override it.
    classes: [Py<PyType>; 2],
    way: Way,
}

#[derive(Debug)]
enum Way {
    Attribute(Py<PyAny>, ffi::descrgetfunc),
    NoArguments(ffi::PyCFunction),
    Arguments(ffi::PyCFunctionWithKeywords),
    /// A method that is only called by its name.
    Unknown,
}

impl Member {
    /// `sample` is an instance of the first class, and the second inherits the member from where that one does.
    pub fn new(name: &str, sample: &Bound<'_, PyAny>, classes: [&Py<PyType>; 2]) -> PyResult<Self> {
        const WITH_KEYWORDS: c_int = ffi::METH_VARARGS | ffi::METH_KEYWORDS;
        let py = sample.py();
        let (descriptor, found) = (classes[0].getattr(py, name)?, sample.getattr(name)?);
        // SAFETY: the pointers are live objects of the types that these take. The slot and the flags give the signatures.
        let way = unsafe {
            let get = ffi::PyType_GetSlot(descriptor.bind(py).get_type_ptr(), ffi::Py_tp_descr_get);
            let is_in_c = found.is_instance_of::<PyCFunction>()
                && ffi::PyCFunction_GetSelf(found.as_ptr()) == sample.as_ptr();
            let function = is_in_c
                .then(|| ffi::PyCFunction_GetFunction(found.as_ptr()))
                .flatten();
            match function.map(|function| (function, ffi::PyCFunction_GetFlags(found.as_ptr()))) {
                Some((function, ffi::METH_NOARGS)) => Way::NoArguments(function),
                Some((function, WITH_KEYWORDS)) => Way::Arguments(transmute::<
                    ffi::PyCFunction,
                    ffi::PyCFunctionWithKeywords,
                >(function)),
                _ if found.is_callable() || get.is_null() => Way::Unknown,
                _ => Way::Attribute(descriptor, transmute::<*mut _, ffi::descrgetfunc>(get)),
            }
        };
        Ok(Self {
            name: PyString::intern(py, name).unbind(),
            classes: classes.map(|class| class.clone_ref(py)),
            way,
        })
    }

    #[inline]
    fn knows(&self, object: &Bound<'_, PyAny>) -> bool {
        (self.classes.iter()).any(|known| known.as_ptr() == object.get_type_ptr().cast())
    }

    /// The attribute of `object`, or the result of its method with no arguments.
    #[inline]
    pub fn of<'py>(&self, object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (pointer, class) = (object.as_ptr(), object.get_type_ptr().cast());
        // SAFETY: the object is of a class that has this descriptor or function. Each gives a new reference, or raises.
        unsafe {
            let result = match (&self.way, self.knows(object)) {
                (Way::Attribute(descriptor, get), true) => get(descriptor.as_ptr(), pointer, class),
                (Way::NoArguments(function), true) => function(pointer, null_mut()),
                (Way::Attribute(..), false) => return object.getattr(&self.name),
                _ => return object.call_method0(&self.name),
            };
            Bound::from_owned_ptr_or_err(object.py(), result)
        }
    }

    #[inline]
    pub fn call<'py>(
        &self,
        object: &Bound<'py, PyAny>,
        arguments: Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (Way::Arguments(function), true) = (&self.way, self.knows(object)) else {
            return object.call_method(&self.name, arguments, keywords);
        };
        let keywords = keywords.map_or(null_mut(), Bound::as_ptr);
        // SAFETY: the object is of a class that has this function, which gives a new reference, or raises.
        unsafe {
            Bound::from_owned_ptr_or_err(
                object.py(),
                function(object.as_ptr(), arguments.as_ptr(), keywords),
            )
        }
    }
}

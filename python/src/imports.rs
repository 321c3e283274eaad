//! The Python objects that calls use, looked up when the package is imported.
//!
//! Nothing is left for the first call to look up. A lazy cell is locked while it is filled, and a process that forks
//! meanwhile has a child that waits for ever. So this crate uses neither `intern!` nor `PyOnceLock`.

use std::sync::OnceLock;

use pyo3::call::PyCallArgs;
use pyo3::panic::PanicException;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::ndarray::NumPy;

#[derive(Debug)]
pub struct Imports {
    pub numpy: NumPy,
    /// `sys.modules`.
    modules: Py<PyDict>,
    pub dlpack: Py<PyString>,
    pub dlpack_device: Py<PyString>,
}

static IMPORTS: OnceLock<Imports> = OnceLock::new();

pub fn load(py: Python<'_>) -> PyResult<()> {
    // pyo3 keeps these in lazy cells.
    py.get_type::<PanicException>().name()?;
    let imports = Imports {
        numpy: NumPy::load(py)?,
        modules: py.import("sys")?.getattr("modules")?.extract()?,
        dlpack: PyString::intern(py, "__dlpack__").unbind(),
        dlpack_device: PyString::intern(py, "__dlpack_device__").unbind(),
    };
    IMPORTS.get_or_init(|| imports);
    Ok(())
}

#[inline]
pub fn imports() -> &'static Imports {
    IMPORTS.get().expect("importing the module loads them")
}

/// Whether `object` is of a library's class. It does not import the library.
pub fn is_instance(object: &Bound<'_, PyAny>, module: &str, class: &str) -> PyResult<bool> {
    let Some(module) = imports().modules.bind(object.py()).get_item(module)? else {
        return Ok(false);
    };
    (module.getattr_opt(class)?).map_or(Ok(false), |class| object.is_instance(&class))
}

/// Calls a function of the Python half, such as `"_convert.value"`.
#[cold]
pub fn python<'py>(
    py: Python<'py>,
    function: &str,
    arguments: impl PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let (module, name) = function.split_once('.').expect("it names its module");
    (py.import(format!("setitem.{module}"))?).call_method1(name, arguments)
}
